//! The files that a build depends on.
//!
//! They are looked at, and not watched: a call that comes just after a save must see it, and a
//! notification might come later than the call.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

/// What changes when a file does.
pub(crate) type Stamp = (SystemTime, u64);

pub(crate) fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

#[derive(Clone, Default)]
pub(crate) struct Sources {
    /// Those of the local packages. The Rust and TOML files in them count, even if the last build
    /// did not get to them.
    pub folders: BTreeSet<PathBuf>,
    /// What else the compiler has read, or could not find.
    pub files: BTreeSet<PathBuf>,
}

#[derive(Default, PartialEq)]
pub(crate) struct Snapshot(BTreeMap<PathBuf, Stamp>);

impl Sources {
    pub(crate) fn snapshot(&self) -> Snapshot {
        // Each package is looked through once, from its own folder.
        let is_entered = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_apart = || {
                ["CACHEDIR.TAG", "Cargo.toml", "pyvenv.cfg"]
                    .iter()
                    .any(|mark| entry.path().join(mark).exists())
            };
            // Cargo tags its folder only if it was the one to make it.
            let is_output = name == "node_modules" || (name == "target" && entry.depth() == 1);
            let is_hidden = name.starts_with('.') && name != ".cargo";
            entry.depth() == 0
                || !(is_hidden || is_output || entry.file_type().is_dir() && is_apart())
        };
        let is_source =
            |path: &PathBuf| path.extension().is_some_and(|one| one == "rs" || one == "toml");
        let found = self
            .folders
            .iter()
            .flat_map(|folder| WalkDir::new(folder).into_iter().filter_entry(is_entered));
        let found = found.flatten().map(DirEntry::into_path).filter(is_source);
        let all = BTreeSet::from_iter(found.chain(self.files.iter().cloned()));
        Snapshot(
            all.into_iter().filter_map(|path| stamp(&path).map(|stamp| (path, stamp))).collect(),
        )
    }

    /// Adds the files that cargo lists beside a program, in the syntax of a makefile.
    pub(crate) fn add_those_of(&mut self, program: &Path) {
        let text = fs::read_to_string(program.with_extension("d")).unwrap_or_default();
        let list = text.split_once(": ").unwrap_or_default().1.trim().replace("\\ ", "\0");
        self.files.extend(list.split(' ').map(|path| PathBuf::from(path.replace('\0', " "))));
    }
}

impl Snapshot {
    /// Whether nothing has changed since `before` was taken, at `time`. That may have covered fewer files.
    pub(crate) fn is_unchanged_since(&self, before: &Snapshot, time: SystemTime) -> bool {
        before.0.iter().all(|(path, stamp)| self.0.get(path) == Some(stamp))
            && self.0.iter().all(|(path, stamp)| before.0.contains_key(path) || stamp.0 < time)
    }

    /// Cargo overlooks a file that is older than the last build, as a restored copy is. This gives
    /// each such file today's time.
    pub(crate) fn touch_restored(&mut self, built: &Snapshot, built_at: SystemTime) {
        for (path, now) in &mut self.0 {
            if now.0 < built_at && built.0.get(path).is_some_and(|before| before != now) {
                let _ = File::options()
                    .append(true)
                    .open(path)
                    .and_then(|file| file.set_modified(SystemTime::now()));
                *now = stamp(path).unwrap_or(*now);
            }
        }
    }
}
