//! The sealing key of a server that was given none.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use mcpfn_store::backend::StoreError;

pub(crate) fn beside(database: &Path) -> Result<String, StoreError> {
    let mut path = database.as_os_str().to_owned();
    path.push(".key");
    let path = PathBuf::from(path);
    let refusal = |why: String| StoreError::setup(format!("the key file {} {why}", path.display()));
    if !path.exists() {
        make(&path).map_err(|error| refusal(format!("cannot be made: {error}")))?;
    }
    let text = std::fs::read_to_string(&path)
        .map_err(|error| refusal(format!("cannot be read: {error}")))?;
    match hex::decode(text.trim()) {
        Ok(bytes) if bytes.len() == 32 => Ok(text.trim().to_owned()),
        _ => Err(refusal(
            "is damaged: it should be 64 hex digits. Restore it, or set MCPFN_KEY".to_owned(),
        )),
    }
}

/// It appears whole or not at all, and of two processes that make it at once, one wins.
fn make(path: &Path) -> io::Result<()> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
    let mut new =
        tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    writeln!(new, "{}", hex::encode(key))?;
    new.as_file().sync_all()?;
    match new.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}
