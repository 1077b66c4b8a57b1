//! Finds, makes and opens the file.
//!
//! Format 1 is the tables below, with `user_version` 1 and the `application_id` "mcpf".

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use mcpfn_store::backend::StoreError;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::failure;

const VERSION: i32 = 1;
const APPLICATION: i32 = i32::from_be_bytes(*b"mcpf");
/// How long another process may keep the file to itself.
const LOCK_WAIT: Duration = Duration::from_secs(4);
const PAGE_SIZE: usize = 4096;

/// A record's name is `SERVER:TABLE:KEY`, with the server's name in hex. Times are in microseconds since
/// 1970. `expires` has no index, which would double the pages that each write touches.
const TABLES: &str = "
    CREATE TABLE records (name TEXT PRIMARY KEY, expires INTEGER NOT NULL, fields INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE fields (record TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, UNIQUE (record, name));
    CREATE TABLE events (id INTEGER PRIMARY KEY, server TEXT NOT NULL, time INTEGER NOT NULL, text TEXT NOT NULL);";

enum Unusable {
    Sqlite(rusqlite::Error),
    Foreign,
    Later { version: i32 },
}

impl From<rusqlite::Error> for Unusable {
    fn from(error: rusqlite::Error) -> Unusable {
        Unusable::Sqlite(error)
    }
}

pub(crate) fn usual_path(server: &str) -> Result<PathBuf, StoreError> {
    let homeless =
        || StoreError::setup("there is no home folder for the SQLite file; set MCPFN_SQLITE_PATH");
    let plain = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    let name = String::from_iter(server.bytes().map(plain));
    Ok(dirs::data_local_dir()
        .ok_or_else(homeless)?
        .join("mcpfn")
        .join("stores")
        .join(format!("{name}.sqlite")))
}

pub(crate) fn open(path: &Path, max_size: usize) -> Result<Connection, StoreError> {
    let refusal = |why: String| {
        let path = path.display();
        StoreError::setup(format!(
            "the SQLite file {path} {why}. MCPFN_SQLITE_PATH chooses another place"
        ))
    };
    create(path).map_err(|error| refusal(format!("cannot be made: {error}")))?;
    let start = Instant::now();
    loop {
        let why = match prepare(path, max_size) {
            Ok(database) => return Ok(database),
            // SQLite does not wait when two processes both turn on the write-ahead log.
            Err(Unusable::Sqlite(error))
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && start.elapsed() < LOCK_WAIT =>
            {
                std::thread::sleep(Duration::from_millis(5));
                continue;
            }
            Err(Unusable::Sqlite(error)) => failure::cause(&error).to_owned(),
            Err(Unusable::Foreign) => "holds another program's tables".to_owned(),
            Err(Unusable::Later { version }) => {
                format!(
                    "is in format {version}, from a later release of mcpfn, and this one reads format {VERSION}"
                )
            }
        };
        return Err(refusal(why));
    }
}

/// SQLite would let anyone read the file, but it gives its log the permissions that it finds.
fn create(path: &Path) -> io::Result<()> {
    let (mut folders, mut options) = (DirBuilder::new(), File::options());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    path.parent().map_or(Ok(()), |folder| folders.recursive(true).create(folder))?;
    // One that exists is not opened, since closing it would drop this process's locks on it.
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_dir() => {
            Err(ErrorKind::IsADirectory.into())
        }
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn prepare(path: &Path, max_size: usize) -> Result<Connection, Unusable> {
    // To SQLite, a relative name such as `:memory:` is no file.
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut database = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    database.busy_timeout(LOCK_WAIT)?;
    database.set_prepared_statement_cache_capacity(32);
    // A file that is not ours is refused before anything in it is changed.
    is_new(&database)?;
    database.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8000;
         PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -16000",
    )?;
    let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if is_new(&transaction)? {
        transaction.execute_batch(TABLES)?;
        transaction.pragma_update(None, "application_id", APPLICATION)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    // This changes nothing, but fails if the file is read-only.
    transaction.execute("DELETE FROM events WHERE id < 0", [])?;
    transaction.commit()?;
    database.pragma_update(
        None,
        "max_page_count",
        u32::try_from(max_size / PAGE_SIZE).unwrap_or(u32::MAX - 1).max(1),
    )?;
    Ok(database)
}

fn is_new(database: &Connection) -> Result<bool, Unusable> {
    let marks = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    match database.query_row(marks, [], |row| <(i32, i32, i64)>::try_from(row))? {
        (0, 0, 0) => Ok(true),
        (APPLICATION, VERSION, _) => Ok(false),
        (APPLICATION, version, _) => Err(Unusable::Later { version }),
        _ => Err(Unusable::Foreign),
    }
}
