//! The four lists. A cursor is the last name or URI of its page, so it stays valid on any
//! replica and across changes to the catalog.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::request::Request;
use super::run;
use crate::ItemInfo;
use crate::wire::envelope::{Field, Method};
use crate::wire::json::push_string;
use crate::wire::reply::{Cache, Reply, ResultType, RpcError};

const CURSOR_FORMAT: &str = "1:";

pub fn cursor(request: &Request) -> Result<Option<String>, RpcError> {
    // Some clients send an empty cursor for the first page.
    if matches!(request.message.raw(Field::Cursor), None | Some(r#""""#)) {
        return Ok(None);
    }
    let bytes = BASE64_URL_SAFE_NO_PAD
        .decode(&*request.message.require(Field::Cursor)?)
        .unwrap_or_default();
    let key = str::from_utf8(&bytes).ok().and_then(|text| text.strip_prefix(CURSOR_FORMAT));
    key.map(|key| Some(key.to_owned()))
        .ok_or_else(|| RpcError::invalid_params("This `cursor` is not one that the server gave."))
}

/// Whether the caller may know that the item exists.
pub fn is_visible(request: &Request, entry: &ItemInfo) -> bool {
    !request.server.0.settings.hide_forbidden || entry.allows(request.link.caller.as_ref())
}

pub fn list(request: &Request) -> Result<Reply, RpcError> {
    let (after, catalog) = (cursor(request)?, request.server.catalog());
    let (member, shelf) = match request.method() {
        Method::ListTools => ("tools", &catalog.tools),
        Method::ListPrompts => ("prompts", &catalog.prompts),
        _ => ("resourceTemplates", &catalog.templates),
    };
    let visible = shelf.after(after.as_deref()).filter(|entry| is_visible(request, entry));
    Ok(page(request, member, visible.map(|entry| (entry.key(), entry.listing())), true))
}

/// Merges the fixed resources with those that templates list.
pub async fn resources(request: &Arc<Request>) -> Result<Reply, RpcError> {
    let (after, size) = (cursor(request)?, request.server.limits().page_size);
    let (fixed, templates): (Vec<_>, Vec<_>) = {
        let catalog = request.server.catalog();
        let fixed =
            catalog.resources.after(after.as_deref()).filter(|entry| is_visible(request, entry));
        // What a template lists is as private as what it serves.
        let templates =
            catalog.templates.iter().filter(|entry| entry.allows(request.link.caller.as_ref()));
        (
            fixed.take(size + 1).cloned().collect(),
            templates
                .filter(|entry| entry.prepared.item.signature.lister.is_some())
                .cloned()
                .collect(),
        )
    };
    let mut merged = BTreeMap::new();
    merged.extend(fixed.iter().map(|entry| (entry.key().to_owned(), entry.listing().to_owned())));
    for template in &templates {
        let Some(lister) = &template.prepared.item.signature.lister else { continue };
        let listed = run::callback(request, template, lister).await?;
        for listed in listed
            .into_iter()
            .filter(|listed| after.as_ref().is_none_or(|after| listed.uri > *after))
        {
            merged.entry(listed.uri).or_insert_with(|| listed.fields.to_string());
        }
    }
    Ok(page(
        request,
        "resources",
        merged.iter().map(|(uri, listing)| (&**uri, &**listing)),
        templates.is_empty(),
    ))
}

/// Joins listings that are already JSON text.
fn page<'a>(
    request: &Request,
    member: &str,
    mut listings: impl Iterator<Item = (&'a str, &'a str)>,
    is_fixed: bool,
) -> Reply {
    let settings = &request.server.0.settings;
    let page: Vec<_> = listings.by_ref().take(settings.limits.page_size).collect();
    let mut writer = request.writer();
    let out = writer.member(member);
    out.reserve(page.iter().map(|(_, listing)| listing.len() + 1).sum::<usize>() + 256);
    out.push('[');
    for (index, (_, listing)) in page.iter().enumerate() {
        out.extend([if index > 0 { "," } else { "" }, listing]);
    }
    out.push(']');
    if let (Some((last, _)), Some(_)) = (page.last(), listings.next()) {
        push_string(
            writer.member("nextCursor"),
            &BASE64_URL_SAFE_NO_PAD.encode([CURSOR_FORMAT, last].concat()),
        );
    }
    let public = is_fixed && request.link.caller.is_none() && !settings.hide_forbidden;
    request.finish(writer, ResultType::Cacheable(Cache { ttl: settings.list_ttl, public }))
}
