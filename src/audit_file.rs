//! A file for an audit trail.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use mcpfn_core::{Error, Result};

/// For how long lines may still go to a file that has been rotated.
const RECHECK_AFTER: Duration = Duration::from_millis(10);

/// A file for [`Builder::audit`](crate::Builder::audit), which only its owner can read.
///
/// It may be rotated, by moving or emptying it, with no signal to the server. On Linux it keeps room on the
/// disk for the lines to come, so that a full disk is noticed before a call runs.
///
/// ```no_run
/// use mcpfn::prelude::*;
///
/// fn main() -> Result<ExitCode> {
///     Ok(server!().audit(mcpfn::AuditFile::open("audit.jsonl")?).run())
/// }
/// ```
pub struct AuditFile {
    path: PathBuf,
    file: File,
    checked: Option<Instant>,
}

impl AuditFile {
    /// Makes the file if there is none. Lines are added at its end.
    pub fn open(path: impl AsRef<Path>) -> Result<AuditFile> {
        let path = std::path::absolute(path)?;
        let file = open(&path)
            .map_err(|error| Error::msg(format!("cannot open {}: {error}", path.display())))?;
        Ok(AuditFile { path, file, checked: None })
    }

    fn check(&mut self) -> io::Result<()> {
        let own = self.file.metadata()?;
        if !self.path.metadata().is_ok_and(|there| is_same_file(&own, &there)) {
            self.file = open(&self.path)?;
        }
        keep_room(&self.file)?;
        self.file.write(&[]).map(drop)
    }
}

impl Write for AuditFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.checked.is_none_or(|time| time.elapsed() > RECHECK_AFTER) {
            let checked = self.check();
            self.checked = checked.is_ok().then(Instant::now);
            // The line of a call that has run goes wherever it still can.
            if bytes.is_empty() {
                checked?;
            }
        }
        if bytes.is_empty() { Ok(0) } else { self.file.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

#[cfg(unix)]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

#[cfg(not(unix))]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    one.len() == other.len()
}

#[cfg(target_os = "linux")]
fn keep_room(file: &File) -> io::Result<()> {
    use rustix::fs::{FallocateFlags, fallocate};
    use rustix::io::Errno;

    const ROOM: u64 = 1 << 20;
    // In whole steps, so that it is nearly always there already.
    let start = file.metadata()?.len() / ROOM * ROOM;
    match fallocate(file, FallocateFlags::KEEP_SIZE, start, 2 * ROOM) {
        Err(error @ (Errno::NOSPC | Errno::DQUOT)) => Err(error.into()),
        // A pipe cannot do this, nor can every file system.
        _ => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
fn keep_room(_: &File) -> io::Result<()> {
    Ok(())
}
