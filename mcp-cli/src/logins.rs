//! Keeps each login in a file that only the user can read, so that they log in once.

use std::io::{self, Write};
use std::path::PathBuf;

use mcpfn::client::TokenStore;
use sha2::{Digest, Sha256};

pub(crate) struct Logins;

fn folder() -> Option<PathBuf> {
    Some(dirs::data_local_dir()?.join("mcpfn").join("logins"))
}

fn file_name(key: &str) -> String {
    format!("{}.json", hex::encode(Sha256::digest(key)))
}

impl TokenStore for Logins {
    /// A file that cannot be read only costs a new login.
    fn load(&self, key: &str) -> io::Result<Option<String>> {
        Ok(folder().and_then(|folder| std::fs::read_to_string(folder.join(file_name(key))).ok()))
    }

    fn save(&self, key: &str, login: &str) -> io::Result<()> {
        let folder = folder().ok_or_else(|| io::Error::other("there is no home folder"))?;
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(login.as_bytes())?;
        file.persist(folder.join(file_name(key)))?;
        Ok(())
    }
}
