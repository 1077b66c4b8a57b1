//! Keeps each login in a file that only the user can read.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::settings::TokenStore;

/// Longer than the requests of one refresh can take.
const LOCK_WAIT: Duration = Duration::from_secs(120);

/// The logins of `mcpfn login`, which are in `mcpfn/logins` in the user's data folder.
///
/// ```
/// use mcpfn::client::{OAuth, SavedLogins};
///
/// let oauth = OAuth::new().store(SavedLogins);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SavedLogins;

fn folder() -> io::Result<PathBuf> {
    let data = dirs::data_local_dir().ok_or_else(|| io::Error::other("there is no home folder"))?;
    Ok(data.join("mcpfn").join("logins"))
}

fn file(key: &str, extension: &str) -> io::Result<PathBuf> {
    Ok(folder()?.join(format!("{}.{extension}", hex::encode(Sha256::digest(key)))))
}

impl TokenStore for SavedLogins {
    /// A file that cannot be read only costs a new login.
    fn load(&self, key: &str) -> io::Result<Option<String>> {
        Ok(file(key, "json").and_then(fs::read_to_string).ok())
    }

    fn save(&self, key: &str, login: &str) -> io::Result<()> {
        fs::create_dir_all(folder()?)?;
        let mut new = tempfile::NamedTempFile::new_in(folder()?)?;
        new.write_all(login.as_bytes())?;
        new.persist(file(key, "json")?)?;
        Ok(())
    }

    fn forget(&self, key: &str) -> io::Result<()> {
        match fs::remove_file(file(key, "json")?) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    /// The login's own file is replaced when it is saved, so the lock is on one beside it.
    fn lock(&self, key: &str) -> io::Result<Box<dyn Send + Sync>> {
        let lock = File::create(file(key, "lock")?)?;
        let start = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Box::new(lock)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_WAIT => {
                    return Err(io::Error::other(
                        "another program has been refreshing it for minutes",
                    ));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }
}
