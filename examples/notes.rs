//! Personal notes in SQLite, to deploy behind an OAuth issuer. Each user sees only their own.
//!
//! `NOTES_DB` names the database (default: `notes.db`) and `NOTES_ISSUER` the issuer:
//!
//! ```sh
//! NOTES_ISSUER=https://login.example.com cargo run --example notes --features oauth -- \
//!     --http 0.0.0.0:8000 --public-url https://notes.example.com/mcp
//! ```
//!
//! Over stdio there is no issuer to ask, and the notes are those of the user `local`.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mcpfn::http::{Auth, Options};
use mcpfn::prelude::*;
use rusqlite::{Connection, OptionalExtension};

#[data(output)]
struct Note {
    id: i64,
    /// One line, shown in lists.
    title: String,
}

struct Notes(Mutex<Connection>);

impl Notes {
    fn open(path: &str) -> Result<Notes> {
        let db = Connection::open(path)?;
        // AUTOINCREMENT never reuses an id, so a confirmation cannot outlive its note.
        db.execute_batch(
            "CREATE TABLE IF NOT EXISTS notes (
                 id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, title TEXT NOT NULL, body TEXT NOT NULL);
             CREATE INDEX IF NOT EXISTS notes_by_owner ON notes (owner);",
        )?;
        Ok(Notes(Mutex::new(db)))
    }

    fn db(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A note's title and body.
    fn get(&self, caller: &Caller, id: i64) -> Result<Option<(String, String)>> {
        let sql = "SELECT title, body FROM notes WHERE id = ?1 AND owner = ?2";
        Ok(self.db().query_row(sql, (id, caller.subject()), |row| row.try_into()).optional()?)
    }
}

#[mcp]
impl Notes {
    /// Save a new note.
    #[tool(destructive = false, scopes = ["notes:write"])]
    fn add(
        &self,
        caller: Caller,
        /// One line.
        #[arg(min_len = 1, max_len = 200)]
        title: String,
        /// Markdown.
        #[arg(default = "", max_len = 100_000)]
        body: &str,
    ) -> Result<Note> {
        let sql = "INSERT INTO notes (owner, title, body) VALUES (?1, ?2, ?3) RETURNING id";
        let id = self.db().query_row(sql, (caller.subject(), &title, body), |row| row.get(0))?;
        Ok(Note { id, title })
    }

    /// Find your notes by words in their title or body, newest first.
    #[tool(read_only, scopes = ["notes:read"])]
    fn search(
        &self,
        caller: Caller,
        /// Text to look for. Leave it out to list every note.
        #[arg(default = "")]
        query: &str,
        /// How many to return.
        #[arg(default = 10, min = 1, max = 100)]
        limit: u32,
    ) -> Result<Vec<Note>> {
        let db = self.db();
        let mut statement = db.prepare_cached(
            "SELECT id, title FROM notes WHERE owner = ?1 AND instr(lower(title || ' ' || body), lower(?2))
             ORDER BY id DESC LIMIT ?3",
        )?;
        let rows = statement.query_map((caller.subject(), query, limit), |row| {
            Ok(Note { id: row.get(0)?, title: row.get(1)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Delete a note, once the user agrees.
    #[tool(destructive, scopes = ["notes:write"])]
    async fn delete(&self, ctx: Ctx, caller: Caller, id: i64) -> Result<&'static str> {
        let Some((title, _)) = self.get(&caller, id)? else {
            bail!("You have no note {id}.");
        };
        if !ctx.confirm("sure", format!("Delete {title:?}?")).await? {
            return Ok("Kept.");
        }
        self.db()
            .execute("DELETE FROM notes WHERE id = ?1 AND owner = ?2", (id, caller.subject()))?;
        Ok("Deleted.")
    }

    /// One of your notes.
    #[resource("notes://{id}", mime_type = "text/markdown", scopes = ["notes:read"])]
    fn note(&self, caller: Caller, id: i64) -> Result<Option<String>> {
        Ok(self.get(&caller, id)?.map(|(title, body)| format!("# {title}\n\n{body}")))
    }
}

fn main() -> Result<ExitCode> {
    let notes = Notes::open(&std::env::var("NOTES_DB").unwrap_or("notes.db".into()))?;
    let mut http = Options::new();
    if let Ok(issuer) = std::env::var("NOTES_ISSUER") {
        http = http.auth(Auth::oauth(issuer).implies("notes:write", ["notes:read"]));
    }
    Ok(server!()
        .name("notes")
        .instructions("The user's personal notes. Search them, then read one at notes://ID.")
        .state(notes)
        .http(http)
        .rate_limit(600, Duration::from_secs(60))
        .run())
}
