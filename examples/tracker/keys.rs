//! API keys. Only their hashes are stored.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcpfn::prelude::*;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use rusqlite::OptionalExtension;

use crate::db::Db;

fn hash(key: &str) -> Vec<u8> {
    digest(&SHA256, key.as_bytes()).as_ref().to_vec()
}

/// Whose key this is, if anyone's.
pub fn owner(db: State<Db>, key: String) -> Result<Option<Caller>> {
    let sql = "SELECT user FROM keys WHERE hash = ?1";
    let user: Option<String> =
        db.lock().query_row(sql, [hash(&key)], |row| row.get(0)).optional()?;
    Ok(user.map(|user| Caller::new(user).with_scopes(["issues"])))
}

#[mcp(scopes = ["admin"], tags = ["keys"])]
impl Db {
    /// Make an API key for a user. It is shown only this once.
    #[tool(destructive = false)]
    fn create_key(&self, #[arg(min_len = 1)] user: &str) -> Result<String> {
        let random = generate::<[u8; 32]>(&SystemRandom::new());
        let key =
            BASE64_URL_SAFE_NO_PAD.encode(random.or(Err(Error::msg("No randomness.")))?.expose());
        self.lock().execute("INSERT INTO keys VALUES (?1, ?2)", (hash(&key), user))?;
        Ok(key)
    }

    /// Revoke all of a user's keys, and say how many there were.
    #[tool(destructive, idempotent)]
    fn revoke_keys(&self, user: &str) -> Result<usize> {
        Ok(self.lock().execute("DELETE FROM keys WHERE user = ?1", [user])?)
    }
}
