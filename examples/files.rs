//! A live folder: its files are resources, and subscribers hear when they change.

use std::path::{Path, PathBuf};

use clap::Parser;
use mcpfn::prelude::*;
use mcpfn::{Kind, Listed, Notifier, RelativePath, Server};
use notify::event::{EventKind, ModifyKind};
use notify::{RecursiveMode, Watcher};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use walkdir::WalkDir;

/// Serves the files of a folder over MCP.
#[derive(Parser)]
struct Cli {
    /// The folder to serve.
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
    #[command(flatten)]
    mcp: mcpfn::Args,
}

const LARGEST_FILE: u64 = 8 << 20;

#[derive(Clone)]
struct Folder(PathBuf);

impl Folder {
    /// `path` below the root, with `/` between its parts.
    fn relative(&self, path: &Path) -> Option<String> {
        let parts = path.strip_prefix(&self.0).ok()?.iter().map(|part| part.to_str());
        Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
    }

    fn paths(&self) -> impl Iterator<Item = String> {
        let entries = WalkDir::new(&self.0).sort_by_file_name().into_iter().flatten();
        entries
            .filter(|entry| entry.file_type().is_file())
            .filter_map(|file| self.relative(file.path()))
    }

    fn announce(&self, event: &notify::Event, notifier: &Notifier) {
        match event.kind {
            EventKind::Access(_) => return,
            EventKind::Create(_)
            | EventKind::Remove(_)
            | EventKind::Modify(ModifyKind::Name(_)) => {
                notifier.list_changed(Kind::Resource);
            }
            _ => {}
        }
        // Many editors save by renaming a new file over the old, so that is an update too.
        for path in event.paths.iter().filter_map(|path| self.relative(path)) {
            notifier.resource_updated(uri(&path));
        }
    }
}

fn uri(path: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    format!("file:///{}", utf8_percent_encode(path, ESCAPED))
}

/// A file in the folder.
#[resource("file:///{path}", list = files)]
fn file(
    folder: State<Folder>,
    #[arg(complete = paths)] path: RelativePath,
) -> Result<Option<Content>> {
    // `RelativePath` has refused `..`, but a link can lead outside too.
    let real = folder.0.join(&path).canonicalize().ok();
    let Some(real) = real.filter(|real| real.starts_with(&folder.0) && real.is_file()) else {
        return Ok(None);
    };
    if real.metadata()?.len() > LARGEST_FILE {
        bail!("{path} is over {LARGEST_FILE} bytes.");
    }
    Ok(Some(match String::from_utf8(std::fs::read(real)?) {
        Ok(text) if !text.contains('\0') => text.into(),
        Ok(text) => Blob::new(text, "application/octet-stream").into(),
        Err(error) => Blob::new(error.into_bytes(), "application/octet-stream").into(),
    }))
}

fn files(folder: State<Folder>) -> Vec<Listed> {
    folder.paths().map(|path| Listed::new(uri(&path), path)).collect()
}

fn paths(folder: State<Folder>, typed: Completion) -> Vec<String> {
    typed.matching(folder.paths())
}

/// Ask for a review of some code.
#[prompt(name = "code-review")]
fn code_review(
    /// The code to review.
    code: &str,
) -> String {
    format!("Review this code for bugs and for clarity:\n\n{code}")
}

async fn watch(server: Server) -> Result<()> {
    let folder = server.state::<Folder>()?;
    let notifier = server.notifier();
    let root = folder.0.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<_>| match event {
        Ok(event) => folder.announce(&event, &notifier),
        Err(error) => eprintln!("cannot watch: {error}"),
    })?;
    watcher.watch(&root, RecursiveMode::Recursive)?;
    // It watches for as long as the program runs.
    std::mem::forget(watcher);
    Ok(())
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let Some(root) = cli.root.canonicalize().ok().filter(|root| root.is_dir()) else {
        eprintln!("error: {} is not a folder", cli.root.display());
        return ExitCode::FAILURE;
    };
    server!().name("files").state(Folder(root)).on_start(watch).run_with(cli.mcp)
}
