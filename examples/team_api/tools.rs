//! The tools. The model reads a line for each project or issue, and programs get all the fields.

use std::fmt;

use mcpfn::prelude::*;
use mcpfn::{SessionState, Structured};

use super::api::Account;

#[data]
struct Project {
    name: String,
    archived: bool,
}

#[data]
struct Issue {
    number: u64,
    title: String,
    author: String,
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "#{} {} (by {})", self.number, self.title, self.author)
    }
}

/// It belongs to the session and not to the caller, as one user may have several conversations.
#[data]
#[derive(Default)]
struct Current {
    project: Option<String>,
}

/// The project that a call names, or else the current one. A stateless client has no session.
async fn choose(named: Option<String>, current: Option<SessionState<Current>>) -> Result<String> {
    match (named, current) {
        (Some(project), _) => Ok(project),
        (None, Some(current)) => {
            let project = current.get().await?.project;
            project.ok_or(Error::msg("Pass `project`, or call use_project first."))
        }
        (None, None) => bail!("Pass `project`."),
    }
}

/// List the projects that you can see.
#[tool(read_only)]
async fn list_projects(account: Account) -> Result<Structured<Vec<Project>>> {
    let projects: Vec<Project> = account.get(&["projects"], &[]).await?;
    let text = lines(projects.iter().map(|project| &project.name), "You have no projects.");
    Ok(Structured::new(projects).text(text))
}

/// Make a project the current one, for the rest of this conversation.
#[tool(destructive = false, idempotent)]
async fn use_project(
    account: Account,
    current: Option<SessionState<Current>>,
    project: String,
) -> Result<Structured<Project>> {
    let Some(current) = current else {
        bail!("This client has no session to keep a project in. Pass `project` in each call.");
    };
    let project: Project = account.get(&["projects", &project], &[]).await?;
    current.set(Current { project: Some(project.name.clone()) }).await?;
    let text = format!("The current project is {}.", project.name);
    Ok(Structured::new(project).text(text))
}

/// Find a project's issues by their title.
#[tool(read_only)]
async fn search_issues(
    account: Account,
    current: Option<SessionState<Current>>,
    /// Text to look for. Leave it out to list every issue.
    #[arg(default = "")]
    query: &str,
    /// Leave it out for the current project.
    project: Option<String>,
) -> Result<Structured<Vec<Issue>>> {
    let project = choose(project, current).await?;
    let path = ["projects", &project, "issues"];
    let issues: Vec<Issue> = account.get(&path, &[("q", query)]).await?;
    let text = lines(&issues, "No issues match.");
    Ok(Structured::new(issues).text(text))
}

/// File an issue in your own name.
#[tool(destructive = false)]
async fn create_issue(
    account: Account,
    current: Option<SessionState<Current>>,
    /// One line.
    #[arg(min_len = 1, max_len = 200)]
    title: String,
    /// Leave it out for the current project.
    project: Option<String>,
) -> Result<Structured<Issue>> {
    let project = choose(project, current).await?;
    let path = ["projects", &project, "issues"];
    let issue: Issue = account.post(&path, &json!({"title": title})).await?;
    let text = format!("Filed in {project}: {issue}");
    Ok(Structured::new(issue).text(text))
}

/// Archive a project, for the whole team.
#[tool(destructive, idempotent)]
async fn admin_archive_project(account: Account, project: String) -> Result<Project> {
    account.post(&["projects", &project, "archive"], &json!({})).await
}

fn lines(items: impl IntoIterator<Item: ToString>, if_none: &str) -> String {
    let lines: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if lines.is_empty() { if_none.to_owned() } else { lines.join("\n") }
}
