//! Opening, finding, changing and closing issues.

use chrono::NaiveDate;
use mcpfn::prelude::*;
use rusqlite::{OptionalExtension, Row};

use crate::db::Db;
use crate::error::{Result, TrackerError};

#[data]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Low,
    /// It should be done this month.
    #[default]
    Medium,
    High,
}

#[data]
#[derive(Debug)]
pub struct Issue {
    pub id: i64,
    pub title: String,
    pub priority: Priority,
    pub assignee: Option<String>,
    pub due: Option<NaiveDate>,
    pub is_open: bool,
}

impl Issue {
    fn from_row(row: &Row) -> rusqlite::Result<Issue> {
        Ok(Issue {
            id: row.get("id")?,
            title: row.get("title")?,
            priority: match row.get("priority")? {
                0 => Priority::Low,
                1 => Priority::Medium,
                _ => Priority::High,
            },
            assignee: row.get("assignee")?,
            due: row.get("due")?,
            is_open: row.get("is_open")?,
        })
    }
}

#[mcp(scopes = ["issues"], open_world = false)]
impl Db {
    /// Open an issue.
    ///
    /// # Arguments
    ///
    /// * `title` - One line that says what is wrong.
    /// * `assignee` - Who will work on it.
    #[tool(name = "open", destructive = false)]
    fn open_issue(
        &self,
        caller: Caller,
        #[arg(min_len = 1, max_len = 200)] title: &str,
        #[arg(default)] priority: Priority,
        assignee: Option<&str>,
        #[arg(example = "2027-03-31")] due: Option<NaiveDate>,
    ) -> Result<Issue> {
        let sql = "INSERT INTO issues (owner, title, priority, assignee, due)
                   VALUES (?1, ?2, ?3, ?4, ?5) RETURNING *";
        let values = (caller.subject(), title, priority as u8, assignee, due);
        Ok(self.lock().query_row(sql, values, Issue::from_row)?)
    }

    /// Get one of your issues.
    #[tool(read_only)]
    pub fn get(&self, caller: Caller, #[arg(min = 1)] id: i64) -> Result<Issue> {
        let sql = "SELECT * FROM issues WHERE id = ?1 AND owner = ?2";
        let found = self.lock().query_row(sql, (id, caller.subject()), Issue::from_row);
        found.optional()?.ok_or(TrackerError::NoIssue(id))
    }

    /// Find your open issues, the most urgent first.
    #[tool(read_only)]
    fn search(
        &self,
        caller: Caller,
        /// Text in the title. Leave it out to list them all.
        #[arg(default = "")]
        query: &str,
        #[arg(default = 20, min = 1, max = 100)] limit: u32,
    ) -> Result<Vec<Issue>> {
        let db = self.lock();
        let mut found = db.prepare(
            "SELECT * FROM issues WHERE owner = ?1 AND is_open AND instr(lower(title), lower(?2))
             ORDER BY priority DESC, id LIMIT ?3",
        )?;
        let rows = found.query_map((caller.subject(), query, limit), Issue::from_row)?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// Change an issue. What you leave out stays as it is.
    #[tool(idempotent)]
    fn edit(
        &self,
        caller: Caller,
        #[arg(min = 1)] id: i64,
        #[arg(min_len = 1, max_len = 200)] title: Option<&str>,
        priority: Option<Priority>,
        assignee: Option<Option<&str>>,
        due: Option<Option<NaiveDate>>,
    ) -> Result<Issue> {
        let sql =
            "UPDATE issues SET title = coalesce(?3, title), priority = coalesce(?4, priority),
                       assignee = iif(?5, ?6, assignee), due = iif(?7, ?8, due)
                   WHERE id = ?1 AND owner = ?2 RETURNING *";
        let priority = priority.map(|priority| priority as u8);
        let (has_assignee, has_due) = (assignee.is_some(), due.is_some());
        let values = (id, caller.subject(), title, priority, has_assignee, assignee, has_due, due);
        let changed = self.lock().query_row(sql, values, Issue::from_row);
        changed.optional()?.ok_or(TrackerError::NoIssue(id))
    }

    /// Close several issues, once the user agrees, and say how many were closed.
    #[tool(destructive, idempotent)]
    fn close(
        &self,
        ctx: Ctx,
        caller: Caller,
        #[arg(min_len = 1, max_len = 100, each(min = 1))] ids: &[i64],
    ) -> Result<usize> {
        // As a step, the titles stay the same while the user is deciding.
        let titles = ctx.try_step_blocking("titles", || {
            let title = |id: &i64| Ok(self.get(caller.clone(), *id)?.title);
            ids.iter().map(title).collect::<Result<Vec<_>>>()
        })?;
        if !ctx.confirm_blocking("sure", format!("Close these issues? {}", titles.join("; ")))? {
            return Ok(0);
        }
        let sql = "UPDATE issues SET is_open = 0
                   WHERE owner = ?1 AND is_open AND id IN (SELECT value FROM json_each(?2))";
        Ok(self.lock().execute(sql, (caller.subject(), json!(ids).to_string()))?)
    }
}
