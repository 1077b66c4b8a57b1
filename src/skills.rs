//! Makes resources of the files of skills.

use std::borrow::Cow;
use std::future::ready;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use mcpfn_core::catalog::{ItemSetup, Signature, SkillFile, new_item};
use mcpfn_core::{Blob, Content, Error, Item, Kind, Result};
use mcpfn_skills::{Document, SKILL_FILE, SkillError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::builder::Builder;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A folder of skills, for [`Builder::skills`]. A skill is a `SKILL.md` file of instructions for
/// the model, with any files that it refers to.
///
/// [`skills!`](crate::skills) embeds a folder in the program, and [`Skills::from_dir`] reads one as
/// the program runs.
///
/// ```no_run
/// use mcpfn::Skills;
/// use mcpfn::prelude::*;
///
/// fn main() -> Result<ExitCode> {
///     let skills = Skills::from_dir("/etc/billing/skills")?;
///     Ok(server!().skills(skills).run())
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Skills {
    files: Vec<Arc<File>>,
    scopes: Vec<String>,
}

struct File {
    uri: String,
    /// Its own name, without its folders.
    name: String,
    bytes: Cow<'static, [u8]>,
    digest: String,
    /// Set for a SKILL.md.
    front_matter: Option<Value>,
}

impl Skills {
    /// Reads every skill in `folder`, once. An error names the file at fault.
    ///
    /// ```no_run
    /// let skills = mcpfn::Skills::from_dir("/etc/billing/skills")?;
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn from_dir(folder: impl AsRef<Path>) -> Result<Skills> {
        let mut files = Vec::new();
        for found in mcpfn_skills::find(folder.as_ref()).map_err(Error::msg)? {
            let bytes = std::fs::read(&found.source)
                .map_err(|error| SkillError::Unreadable { cause: error.to_string() });
            let file = bytes.and_then(|bytes| File::new(&found.path, bytes.into()));
            files.push(
                file.map_err(|why| Error::msg(format!("{}: {why}", found.source.display())))?,
            );
        }
        Ok(Skills { files, scopes: Vec::new() })
    }

    /// Sets the scopes that a caller needs for any of these skills.
    ///
    /// ```no_run
    /// let skills = mcpfn::Skills::from_dir("skills/staff")?.scopes(["staff"]);
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Skills {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// `file` as a resource, which knows the skills that it lies in.
    fn resource(&self, file: &Arc<File>, entry: Option<Value>, by: &'static Location) -> Item {
        let around = self.files.iter().filter(|head| head.holds(file) && head.uri != file.uri);
        let head =
            around.max_by_key(|head| head.uri.len()).map(|head| self.resource(head, None, by));
        let served = file.clone();
        let read = Arc::new(move |_| Box::pin(ready(Ok(served.content().into()))) as _);
        let item = new_item(Kind::Resource, &file.uri, Signature::default(), read)
            .defined_at(by)
            .mime_type(file.mime_type())
            .size(file.bytes.len() as u64)
            .scopes(&self.scopes)
            .skill_file(SkillFile { entry, head });
        match &file.front_matter {
            Some(fields) => {
                let text = |key: &str| fields[key].as_str().unwrap_or_default();
                item.name(text("name")).description(text("description"))
            }
            None => item.name(&file.name),
        }
    }

    /// What `skills/list` says of the skill whose SKILL.md is `head`.
    fn entry(&self, head: &File) -> Option<Value> {
        let front_matter = head.front_matter.as_ref()?;
        let files = self.files.iter().filter(|file| head.holds(file));
        let files = files
            .map(|file| json!({"uri": file.uri, "digest": file.digest, "size": file.bytes.len()}));
        Some(
            json!({"uri": head.uri, "frontmatter": front_matter, "resources": Value::from_iter(files)}),
        )
    }
}

impl File {
    fn new(path: &str, mut bytes: Cow<'static, [u8]>) -> Result<Arc<File>, SkillError> {
        let mut parts = path.rsplit('/');
        let name = parts.next().unwrap_or_default().to_owned();
        let mut front_matter = None;
        if name == SKILL_FILE {
            let document = Document::parse(&bytes, parts.next().unwrap_or_default())?;
            bytes = document.text.into_bytes().into();
            front_matter = Some(document.front_matter);
        }
        let uri = format!("skill://{}", utf8_percent_encode(path, ESCAPED));
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(&bytes)));
        Ok(Arc::new(File { uri, name, bytes, digest, front_matter }))
    }

    /// Whether it is the SKILL.md of a skill that `other` lies in.
    fn holds(&self, other: &File) -> bool {
        self.front_matter.is_some() && other.uri.starts_with(self.uri.trim_end_matches(SKILL_FILE))
    }

    fn text(&self) -> Option<&str> {
        str::from_utf8(&self.bytes).ok().filter(|text| !text.contains('\0'))
    }

    fn mime_type(&self) -> &'static str {
        let guess = mime_guess::from_path(&self.name).first_raw();
        match self.text() {
            // By its extension alone, TypeScript would be a video.
            Some(_) => guess
                .filter(|guess| {
                    guess.starts_with("text/") || guess.ends_with("json") || guess.ends_with("xml")
                })
                .unwrap_or("text/plain"),
            None => guess.unwrap_or("application/octet-stream"),
        }
    }

    fn content(&self) -> Content {
        self.text().map_or_else(|| Blob::new(&*self.bytes, self.mime_type()).into(), Content::text)
    }
}

impl std::fmt::Debug for Skills {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_list().entries(self.files.iter().map(|file| &file.uri)).finish()
    }
}

impl Builder {
    /// Serves skills: instructions that a host gives its model when they are needed.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let skills = mcpfn::skills!("examples/conformance/skills");
    /// let server = mcpfn::Builder::new("billing", "1.0").skills(skills).build()?;
    /// assert!(!Client::connect(&server).await.skills().await?.is_empty());
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn skills(self, skills: Skills) -> Self {
        let by = Location::caller();
        self.items(skills.files.iter().map(|file| skills.resource(file, skills.entry(file), by)))
    }
}

/// The skills that `skills!` has checked and embedded.
pub fn embedded_skills(files: &[(&str, &'static [u8])]) -> Skills {
    let files = files.iter().map(|&(path, bytes)| {
        File::new(path, bytes.into()).expect("it was checked when it was embedded")
    });
    Skills { files: files.collect(), scopes: Vec::new() }
}
