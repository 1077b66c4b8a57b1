//! The files of an issue, which are resources.

use mcpfn::Base64;
use mcpfn::prelude::*;
use rusqlite::OptionalExtension;

use crate::db::Db;
use crate::error::{Result, TrackerError};

#[mcp(scopes = ["issues"], open_world = false)]
impl Db {
    /// Attach a file to an issue, and get a link to it.
    #[tool(destructive = false)]
    fn attach(
        &self,
        caller: Caller,
        #[arg(min = 1)] id: i64,
        /// The file's name, without a folder.
        #[arg(max_len = 200, pattern = r"^[^./\\][^/\\]*$")]
        name: &str,
        #[arg(default = "application/octet-stream")] mime_type: &str,
        #[arg(max_len = 4_000_000)] file: Base64,
    ) -> Result<Content> {
        self.get(caller, id)?;
        let sql = "INSERT OR IGNORE INTO attachments VALUES (?1, ?2, ?3, ?4)";
        match self.lock().execute(sql, (id, name, mime_type, file.0))? {
            0 => Err(TrackerError::NameTaken(id, name.to_owned())),
            _ => Ok(Content::link(uri!(Db::attachment, id, name), name)),
        }
    }

    /// List the files of an issue.
    #[tool(read_only)]
    fn files(&self, caller: Caller, #[arg(min = 1)] id: i64) -> Result<Vec<Content>> {
        self.get(caller, id)?;
        let db = self.lock();
        let mut names =
            db.prepare("SELECT name FROM attachments WHERE issue = ?1 ORDER BY name")?;
        let links = names.query_map([id], |row| {
            let name: String = row.get(0)?;
            Ok(Content::link(uri!(Db::attachment, id, name), name))
        })?;
        Ok(links.collect::<rusqlite::Result<_>>()?)
    }

    /// A file that is attached to one of your issues.
    #[resource("issues://{id}/files/{name}")]
    fn attachment(&self, caller: Caller, id: i64, name: &str) -> Result<Option<Blob>> {
        self.get(caller, id)?;
        let sql = "SELECT bytes, mime_type FROM attachments WHERE issue = ?1 AND name = ?2";
        let found = self.lock().query_row(sql, (id, name), |row| row.try_into()).optional()?;
        Ok(found.map(|(bytes, mime_type): (Vec<u8>, String)| Blob::new(bytes, mime_type)))
    }
}
