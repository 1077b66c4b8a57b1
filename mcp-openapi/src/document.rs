//! A document, the files that it refers to, and the references between them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use mcpfn_web::http::{Body, is_web};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde_json::Value;

use crate::fault::{Fault, SendError};
use crate::http::Http;
use crate::subtypes::Subtypes;
use crate::syntax::{self, MAX_FILE_SIZE};

const MAX_FILES: usize = 10_000;
/// The most references that may lead straight to another.
const MAX_HOPS: usize = 32;

pub(crate) struct Document {
    pub root: Value,
    pub location: Option<Url>,
    pub subtypes: Subtypes,
    /// By URL. One that cannot be read spoils only the operations that need it.
    others: BTreeMap<String, Result<Value, Fault>>,
    unread: BTreeSet<Url>,
}

impl Document {
    pub(crate) fn new(mut root: Value, location: Option<Url>) -> Result<Document, Fault> {
        let version = syntax::scalar(root.get("openapi").unwrap_or(&root["swagger"]));
        match version {
            Some(version) if version.starts_with(['2', '3']) => {}
            Some(version) => return Err(Fault::Version { version }),
            None => return Err(Fault::NoVersion),
        }
        let mut document = Document {
            root: Value::Null,
            location: location.clone(),
            subtypes: Subtypes::default(),
            others: BTreeMap::new(),
            unread: BTreeSet::new(),
        };
        document.make_references_absolute(&mut root, location.as_ref());
        document.subtypes = Subtypes::of(&root);
        document.root = root;
        Ok(document)
    }

    pub(crate) fn from_file(path: &Path) -> Result<Document, Fault> {
        let absolute = std::path::absolute(path).map_err(Fault::unreadable)?;
        // Parsing takes out any `..`, as joining a reference to it will.
        let location = Url::from_file_path(absolute).ok().and_then(|url| url.as_str().parse().ok());
        let mut document = Document::new(read_file(path)?, location)?;
        while let Some(url) = document.next_unread(|url| url.scheme() == "file") {
            let content = match url.to_file_path() {
                Ok(path) if path.is_file() => read_file(&path),
                _ => Err(Fault::NoSuchFile),
            };
            document.add(&url, content);
        }
        Ok(document)
    }

    pub(crate) async fn fetch(url: Url) -> Result<Document, Fault> {
        let (root, location) = download(&Http::default(), url).await?;
        Document::new(root, Some(location))
    }

    pub(crate) async fn fetch_references(&mut self) {
        let http = Http::default();
        while let Some(url) = self.next_unread(is_web) {
            let content = download(&http, url.clone()).await;
            self.add(&url, content.map(|(content, _)| content));
        }
    }

    pub(crate) fn has_raw_parts(&self) -> bool {
        syntax::scalar(&self.root["openapi"]).is_some_and(|version| version.as_str() >= "3.1")
    }

    pub(crate) fn is_swagger(&self) -> bool {
        self.root.get("openapi").is_none()
    }

    /// What `value` stands for: itself, or whatever its `$ref` leads to in the end.
    pub(crate) fn follow<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, Fault> {
        for _ in 0..MAX_HOPS {
            match value["$ref"].as_str() {
                Some(reference) => value = self.resolve(reference)?,
                None => return Ok(value),
            }
        }
        Err(Fault::EndlessReference { reference: value["$ref"].to_string() })
    }

    pub(crate) fn resolve(&self, reference: &str) -> Result<&Value, Fault> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let fault = |why: &str| Fault::Reference {
            reference: without_secrets(reference),
            why: why.to_owned(),
        };
        let content = match self.others.get(file) {
            _ if file.is_empty() => &self.root,
            Some(Ok(content)) => content,
            Some(Err(why)) => return Err(fault(&format!("cannot be read: {why}"))),
            None if self.others.len() >= MAX_FILES => {
                return Err(fault(&format!("is past the limit of {MAX_FILES} files")));
            }
            None if file.starts_with("http:") || file.starts_with("https:") => {
                return Err(fault(
                    "is remote; allow that with `fetch_references` (`--fetch-references`)",
                ));
            }
            None => return Err(fault("is to a file, which only a local document may refer to")),
        };
        let decoded = percent_decode_str(pointer).decode_utf8_lossy();
        let target = content.pointer(&decoded).or_else(|| content.pointer(pointer));
        target.ok_or_else(|| fault("leads nowhere"))
    }

    fn next_unread(&mut self, is_wanted: impl Fn(&Url) -> bool) -> Option<Url> {
        let url = self.unread.iter().find(|url| is_wanted(url))?.clone();
        self.unread.take(&url).filter(|_| self.others.len() < MAX_FILES)
    }

    fn add(&mut self, url: &Url, mut content: Result<Value, Fault>) {
        if let Ok(content) = &mut content {
            self.make_references_absolute(content, Some(url));
        }
        self.unread.remove(url);
        self.others.insert(url.to_string(), content);
    }

    /// Afterwards a reference that starts with `#` is into the root, whichever file holds it.
    fn make_references_absolute(&mut self, value: &mut Value, file: Option<&Url>) {
        match value {
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.make_references_absolute(item, file));
            }
            Value::Object(members) => {
                for (key, member) in members {
                    match member {
                        Value::String(reference) if key == "$ref" => self.rewrite(reference, file),
                        _ => self.make_references_absolute(member, file),
                    }
                }
            }
            _ => {}
        }
    }

    fn rewrite(&mut self, reference: &mut String, file: Option<&Url>) {
        if reference.starts_with('#') && file == self.location.as_ref() {
            return;
        }
        let (path, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let Ok(target) = Url::options().base_url(file).parse(path) else { return };
        let is_from_disk = file.is_some_and(|file| file.scheme() == "file");
        if Some(&target) == self.location.as_ref() {
            *reference = format!("#{pointer}");
        } else if is_web(&target) || is_from_disk {
            *reference = format!("{target}#{pointer}");
            if !self.others.contains_key(target.as_str()) {
                self.unread.insert(target);
            }
        }
    }
}

fn read_file(path: &Path) -> Result<Value, Fault> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut bytes))
        .map_err(Fault::unreadable)?;
    if bytes.len() > MAX_FILE_SIZE {
        return Err(too_large());
    }
    syntax::parse_bytes(&bytes)
}

/// Also gives the URL that any redirects led to.
async fn download(http: &Http, url: Url) -> Result<(Value, Url), Fault> {
    let response = http.get(url).await?;
    if !response.status().is_success() {
        return Err(Fault::Refused { status: response.status() });
    }
    let location = response.url().clone();
    let body = Body::read(response, MAX_FILE_SIZE).await.map_err(SendError::from)?;
    Ok((syntax::parse_bytes(&body.whole().ok_or_else(too_large)?)?, location))
}

fn too_large() -> Fault {
    Fault::TooLarge { mebibytes: MAX_FILE_SIZE >> 20 }
}

/// A URL's password and query may hold a key.
pub(crate) fn without_secrets(reference: &str) -> String {
    let Ok(mut url) = Url::parse(reference) else { return reference.to_owned() };
    url.set_query(None);
    // These fail only for a URL that can have neither.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.into()
}
