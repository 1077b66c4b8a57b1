//! Finds the skills in a folder, and their files.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::SkillError;
use crate::front_matter::{Document, SKILL_FILE};

/// These two are the extension's limits for one skill.
const MOST_FILES: usize = 512;
const LARGEST_SKILL: u64 = 16 << 20;

/// A file of a skill.
pub struct Found {
    /// With `/` between its parts. The part before `SKILL.md` is a skill's name.
    pub path: String,
    /// Where it is on disk.
    pub source: PathBuf,
    size: u64,
}

/// The files of the skills in `folder`, which may itself be one. An error names the file at fault.
pub fn find(folder: &Path) -> Result<Vec<Found>, SkillError> {
    let root = folder.canonicalize().map_err(|error| fault(folder, error))?;
    // Behind a link, the folder's own name may be anything.
    let name = folder.file_name().or(root.file_name()).unwrap_or_default();
    let start = Path::new(if root.join(SKILL_FILE).exists() { name } else { "".as_ref() });
    let mut files = Vec::new();
    let walk = WalkDir::new(&root).follow_links(true).min_depth(1).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| !is_clutter(entry)) {
        let entry = entry.map_err(|error| fault(folder, error))?;
        let inner = entry.path().strip_prefix(&root).unwrap_or(entry.path());
        let source = folder.join(inner);
        let is_in_skill =
            inner.ancestors().skip(1).any(|above| root.join(above).join(SKILL_FILE).exists());
        let is_file = entry.file_type().is_file();
        if is_file
            && entry.file_name() != SKILL_FILE
            && entry.file_name().eq_ignore_ascii_case(SKILL_FILE)
            && !is_in_skill
        {
            return Err(fault(&source, format!("it must be named {SKILL_FILE}")));
        } else if is_file && !is_in_skill {
            continue;
        } else if !entry.path().canonicalize().is_ok_and(|target| target.starts_with(&root)) {
            return Err(fault(
                &source,
                "it is a link that leads out of the folder; put a copy there",
            ));
        } else if is_file {
            let path = start.join(inner);
            let parts: Option<Vec<_>> = path.iter().map(|part| part.to_str()).collect();
            let path = parts.ok_or_else(|| fault(&source, "its name is not UTF-8"))?.join("/");
            let size = entry.metadata().map_err(|error| fault(&source, error))?.len();
            files.push(Found { path, source, size });
        }
    }
    let heads: Vec<_> =
        files.iter().filter(|file| file.path.ends_with(&format!("/{SKILL_FILE}"))).collect();
    if heads.is_empty() {
        return Err(fault(
            folder,
            format!("there is no {SKILL_FILE} in it, or in any folder below it"),
        ));
    }
    for head in heads {
        check_skill(head, &files).map_err(|why| fault(&head.source, why))?;
    }
    Ok(files)
}

/// What version control, editors and Python leave behind, and such secrets as `.env`.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    entry.depth() > 0 && (name.starts_with(b".") || name == b"__pycache__")
}

fn check_skill(head: &Found, all: &[Found]) -> Result<(), SkillError> {
    let folder = head.path.trim_end_matches(SKILL_FILE);
    let files: Vec<_> = all.iter().filter(|file| file.path.starts_with(folder)).collect();
    let size: u64 = files.iter().map(|file| file.size).sum();
    if files.len() > MOST_FILES {
        return Err(SkillError::TooManyFiles { count: files.len(), most: MOST_FILES });
    } else if size > LARGEST_SKILL {
        return Err(SkillError::TooLarge { size, most: LARGEST_SKILL });
    }
    let bytes = fs::read(&head.source)
        .map_err(|error| SkillError::Unreadable { cause: error.to_string() })?;
    Document::parse(&bytes, folder.rsplit('/').nth(1).unwrap_or_default()).map(drop)
}

fn fault(path: &Path, why: impl Display) -> SkillError {
    SkillError::At { path: path.display().to_string(), why: why.to_string() }
}
