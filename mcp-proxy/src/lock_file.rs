//! Keeps what upstreams said of themselves when they were first seen. A model reads all of it, so a change
//! could give it new orders.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use mcpfn_core::{Error, Result};
use mcpfn_wire::json::{excerpt, shorten};
use mcpfn_wire::shared::lock;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const VERSION: u32 = 1;
/// The characters of a definition that a line of the log has. A check shows it whole.
const LONGEST_LOGGED: usize = 8000;
/// Of the changes that one list holds back, only so many are described.
const MOST_DESCRIBED: usize = 1000;

/// By name.
pub(crate) type Definitions = BTreeMap<String, Value>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Contents {
    version: u32,
    /// By the upstream's name, and then by `tools`, `prompts`, `templates` or `server`.
    upstreams: BTreeMap<String, BTreeMap<String, Definitions>>,
}

pub(crate) struct LockFile {
    path: PathBuf,
    contents: Mutex<Contents>,
    /// It grows whenever a verdict may have changed.
    generation: AtomicU64,
    /// For a check, all that has been held back.
    pub changes: Option<Mutex<Vec<Change>>>,
}

/// A definition that is not the one in the file.
#[derive(Clone, PartialEq)]
pub(crate) struct Change {
    pub upstream: String,
    section: &'static str,
    pub name: String,
    old: Option<Value>,
    new: Value,
}

impl Change {
    /// `longest` bounds each definition.
    pub(crate) fn text(&self, longest: usize) -> String {
        let shown = |definition: &Value| shorten(&definition.to_string(), longest);
        let what = format!("`{}` of its {}", excerpt(&self.name), self.section);
        match &self.old {
            Some(old) => {
                format!("{what} has changed.\n  old: {}\n  new: {}", shown(old), shown(&self.new))
            }
            None => format!("{what} is new.\n  new: {}", shown(&self.new)),
        }
    }
}

impl LockFile {
    pub(crate) fn open(path: &Path, is_for_check: bool) -> Result<LockFile> {
        let contents = read(path).map_err(|error| unusable(path, &error))?.unwrap_or_default();
        let changes = is_for_check.then(Mutex::default);
        Ok(LockFile {
            path: path.to_owned(),
            contents: Mutex::new(contents),
            generation: 0.into(),
            changes,
        })
    }

    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(SeqCst)
    }

    /// Returns whether it has changed. If the file has gone, what was in it still holds.
    pub(crate) fn read_again(&self) -> Result<bool> {
        let mut contents = lock(&self.contents);
        let new = read(&self.path).map_err(|error| unusable(&self.path, &error))?;
        let Some(new) = new.filter(|new| *new != *contents) else { return Ok(false) };
        *contents = new;
        self.generation.fetch_add(1, SeqCst);
        Ok(true)
    }

    /// The names of those of `listed` that must not be served. Each reason goes to `report`.
    pub(crate) fn held_back(
        &self,
        upstream: &str,
        section: &'static str,
        listed: Definitions,
        report: impl Fn(String),
    ) -> Vec<String> {
        let is_known = |contents: &Contents| {
            contents.upstreams.get(upstream).is_some_and(|known| known.contains_key(section))
        };
        let mut contents = lock(&self.contents);
        if !is_known(&contents) {
            let recorded = self.edit(&mut contents, |contents| {
                let known = contents.upstreams.entry(upstream.to_owned()).or_default();
                known.entry(section.to_owned()).or_insert_with(|| listed.clone());
            });
            if let Err(error) = recorded {
                report(format!(
                    "its {section} are held back, since they cannot be recorded: {error}"
                ));
                return listed.into_keys().collect();
            }
        }
        let known = contents.upstreams.get(upstream).and_then(|known| known.get(section));
        let mut held = Vec::new();
        for (name, new) in listed {
            let old = known.and_then(|known| known.get(&name));
            if old == Some(&new) {
                continue;
            }
            held.push(name.clone());
            let change =
                Change { upstream: upstream.to_owned(), section, name, old: old.cloned(), new };
            match self.changes.as_ref().map(lock) {
                Some(mut changes) if !changes.contains(&change) => changes.push(change),
                None if held.len() <= MOST_DESCRIBED => report(format!(
                    "held back until `--check --lock FILE --accept`: {}",
                    change.text(LONGEST_LOGGED)
                )),
                _ => {}
            }
        }
        held
    }

    pub(crate) fn accept(&self, changes: &[Change]) -> Result<()> {
        self.edit(&mut lock(&self.contents), |contents| {
            for Change { upstream, section, name, new, .. } in changes.iter().cloned() {
                let known = contents.upstreams.entry(upstream).or_default();
                known.entry(section.to_owned()).or_default().insert(name, new);
            }
        })
    }

    /// Another process may have written to the file meanwhile.
    fn edit(&self, contents: &mut Contents, change: impl FnOnce(&mut Contents)) -> Result<()> {
        let edit = || {
            let path = fs::canonicalize(&self.path).or_else(|_| std::path::absolute(&self.path))?;
            // The file itself is replaced, so it is its folder that is locked, where a system can do that.
            let _turn = path
                .parent()
                .and_then(|folder| File::open(folder).ok())
                .filter(|folder| folder.lock().is_ok());
            let mut new = read(&path)?.unwrap_or_else(|| contents.clone());
            if new != *contents {
                self.generation.fetch_add(1, SeqCst);
            }
            new.version = VERSION;
            change(&mut new);
            let draft = path.with_extension(format!("{}.new", std::process::id()));
            let written = File::create(&draft).and_then(|mut file| {
                file.write_all((serde_json::to_string_pretty(&new)? + "\n").as_bytes())?;
                file.sync_all()
            });
            written
                .and_then(|()| fs::rename(&draft, &path))
                .inspect_err(|_| drop(fs::remove_file(&draft)))?;
            Ok(new)
        };
        *contents = edit().map_err(|error| unusable(&self.path, &error))?;
        Ok(())
    }
}

fn read(path: &Path) -> io::Result<Option<Contents>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    if !path.try_exists()? {
        return Ok(None);
    }
    let text = crate::text_file::read(path).map_err(|why| io::Error::other(why.to_string()))?;
    if text.trim().is_empty() {
        return Ok(None);
    } else if serde_json::from_str::<Versioned>(&text)?.version != VERSION {
        return Err(io::Error::other("it was written by a later version of mcpfn"));
    }
    Ok(Some(serde_json::from_str(&text)?))
}

fn unusable(path: &Path, error: &io::Error) -> Error {
    Error::msg(format!("the lock file {} cannot be used: {error}", path.display()))
}
