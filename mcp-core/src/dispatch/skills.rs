//! `skills/list`, `skills/get` and `resources/directory/read`.
//!
//! They are looked for after a server's own methods, so a program that serves them itself still does.

use std::collections::{BTreeMap, HashSet};

use mcpfn_wire::cursor;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::extension::{GET_SKILL, LIST_SKILLS, READ_DIRECTORY, files_of};
use mcpfn_wire::field::Field;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::response::RpcResponse;
use mcpfn_wire::syntax::to_ascii;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::lists::{self, ListPage};
use crate::model::catalog::Catalog;
use crate::model::item_info::{ItemDetails, ItemInfo};
use crate::model::request::Request;
use crate::model::resolve::{is_visible, require_scopes};

type Answer = fn(&Request) -> Result<RpcResponse, RpcError>;

/// The function that answers `request`, if it is one of these and the server has skills.
pub(super) fn find(request: &Request) -> Option<Answer> {
    match &*request.envelope.text(Field::Method)? {
        _ if !request.server.capabilities().has_skills() => None,
        LIST_SKILLS => Some(list),
        GET_SKILL => Some(get),
        READ_DIRECTORY => Some(read_directory),
        _ => None,
    }
}

fn list(request: &Request) -> Result<RpcResponse, RpcError> {
    let after = cursor::last_key(&request.envelope)?;
    let size = request.server.limits().page_size;
    let catalog = request.server.catalog();
    // An entry is a part of what the skill says, so it needs the skill's scopes.
    let allowed =
        catalog.resources.after(after.as_deref()).filter(|info| info.allows(request.caller()));
    let entries =
        allowed.filter_map(|info| Some((info.key(), entry(request, &catalog, info)?.to_string())));
    let entries: Vec<_> = entries.take(size + 1).collect();
    let page = ListPage::take(entries.iter().map(|(uri, entry)| (*uri, entry.as_str())), size);
    Ok(lists::respond_under("skills", request, &page, true))
}

fn get(request: &Request) -> Result<RpcResponse, RpcError> {
    let uri = request.envelope.require(Field::Uri)?;
    let catalog = request.server.catalog();
    let found = catalog.resources.get(&to_ascii(&uri));
    let Some((info, skill)) = found.and_then(|info| Some((info, entry(request, &catalog, info)?)))
    else {
        let why =
            format!("Unknown skill: `{}`. A skill's URI is that of its SKILL.md.", excerpt(&uri));
        return Err(RpcError::invalid_params(why));
    };
    require_scopes(request, info.scopes(), || format!("The skill `{}`", info.key()))?;
    Ok(request.result(&json!({"skill": skill}), lists::cacheable(request, true)))
}

/// The entry of the skill whose SKILL.md is `info`, less any files that the caller cannot know of.
fn entry(request: &Request, catalog: &Catalog, info: &ItemInfo) -> Option<Value> {
    let mut entry = info.skill(request.caller()).filter(|_| is_visible(request, info))?.clone();
    if let Some(files) = entry.get_mut("resources").and_then(Value::as_array_mut) {
        files.retain(|file| served(request, catalog, file).is_some());
    }
    Some(entry)
}

fn served<'a>(request: &Request, catalog: &'a Catalog, file: &Value) -> Option<&'a ItemInfo> {
    let info = catalog.resources.get(&to_ascii(file["uri"].as_str()?))?;
    is_visible(request, info).then_some(info)
}

fn read_directory(request: &Request) -> Result<RpcResponse, RpcError> {
    let uri = request.envelope.require(Field::Uri)?;
    let after = cursor::last_key(&request.envelope)?;
    let folder = format!("{}/", to_ascii(uri.strip_suffix('/').unwrap_or(&uri)));
    let catalog = request.server.catalog();
    let mut children = BTreeMap::new();
    let mut refusal = None;
    for file in files_under(&folder, request, &catalog) {
        if let Err(error) = require_scopes(request, file.scopes(), || "This skill".to_owned()) {
            refusal = Some(error);
        } else if let Some((name, _)) = file.key()[folder.len()..].split_once('/') {
            let uri = format!("{folder}{name}");
            let name = percent_decode_str(name).decode_utf8_lossy();
            let listing = json!({"uri": uri, "name": name, "mimeType": "inode/directory"});
            children.insert(uri, listing.to_string());
        } else {
            children.insert(file.key().to_owned(), file.listing_for(request.caller()).into_owned());
        }
    }
    if children.is_empty() {
        let why = format!("`{}` is not a directory of a skill.", excerpt(&uri));
        return Err(refusal.unwrap_or_else(|| RpcError::invalid_params(why)));
    }
    let wanted = children.iter().filter(|(uri, _)| after.as_ref().is_none_or(|after| *uri > after));
    let listings = wanted.map(|(uri, listing)| (uri.as_str(), listing.as_str()));
    let page = ListPage::take(listings, request.server.limits().page_size);
    Ok(lists::respond_under("resources", request, &page, true))
}

/// The files of skills, at any depth in `folder`, that the caller may know of.
fn files_under<'a>(folder: &str, request: &Request, catalog: &'a Catalog) -> Vec<&'a ItemInfo> {
    let skills = catalog.resources.iter().filter_map(|info| info.skill(request.caller()));
    let mut seen = HashSet::new();
    let files = skills.flat_map(files_of).filter_map(|file| served(request, catalog, file));
    // A file of a skill inside another is named by both.
    files
        .filter(|file| {
            folder.contains("://") && file.key().starts_with(folder) && seen.insert(file.key())
        })
        .collect()
}
