//! The Events extension.

mod reading;
mod replicas;
mod webhooks;

use std::sync::Mutex;

use mcpfn::prelude::*;
use mcpfn::testing::{Watch, Watched};
use mcpfn::{Builder, History, Since};

use crate::support::TIMEOUT;

#[data]
#[derive(Clone)]
struct Comment {
    project: String,
    text: String,
}

#[derive(Default)]
struct Board {
    banned: Mutex<Vec<String>>,
    is_down: Mutex<bool>,
    history: Mutex<Vec<Comment>>,
}

/// A comment was added.
#[event]
fn comment_added(
    comment: &Comment,
    #[arg(header)] project: &str,
    caller: Option<Caller>,
    board: State<Board>,
) -> Result<bool> {
    if caller.is_some_and(|caller| {
        board.banned.lock().unwrap().iter().any(|one| one == caller.subject())
    }) {
        bail!("You are banned.");
    } else if *board.is_down.lock().unwrap() {
        return Err(std::io::Error::other("hunter2").into());
    }
    assert_ne!(comment.text, "poison");
    Ok(comment.project == project)
}

#[mcp]
impl Board {
    #[event(scopes = ["admin"])]
    async fn any_comment(&self, _comment: &Comment) -> bool {
        true
    }

    #[event(history, poll_interval = "100ms")]
    fn archived(&self, since: Since) -> Result<History<Comment>> {
        let all = self.history.lock().unwrap();
        let seen = since.cursor().map_or(Ok(all.len()), str::parse)?;
        let mut history = History::at(seen);
        all.iter()
            .enumerate()
            .skip(seen)
            .for_each(|(index, comment)| history.push(index + 1, comment));
        Ok(if seen > all.len() { History::at(all.len()).truncated() } else { history })
    }
}

#[tool]
async fn comment(ctx: Ctx, project: String, text: String) -> Result<()> {
    ctx.emit(&Comment { project, text }).await
}

fn board() -> Builder {
    server!(comment_added, comment, Board).name("board").state(Board::default())
}

fn on_site(text: &str) -> Comment {
    Comment { project: "site".to_owned(), text: text.to_owned() }
}

fn site() -> Value {
    json!({"project": "site"})
}

/// The text of the next event, `gap`, or the error.
async fn next(watch: &mut Watch) -> String {
    match tokio::time::timeout(TIMEOUT, watch.next()).await.unwrap() {
        Ok(Watched::Event(event)) => event.data["text"].as_str().unwrap().to_owned(),
        Ok(Watched::Gap) => "gap".to_owned(),
        Err(error) => format!("{:?} {error}", error.code()),
    }
}
