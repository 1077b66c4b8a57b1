//! The four lists, a page at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::push_string;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{Cache, ResultType, RpcResponse};
use mcpfn_wire::{cursor, listed};

use super::callback;
use crate::model::item_info::ItemInfo;
use crate::model::request::Request;
use crate::model::resolve::is_visible;

/// Lists tools, prompts or templates.
pub fn list(request: &Request) -> Result<RpcResponse, RpcError> {
    let after = cursor::last_key(&request.envelope)?;
    let catalog = request.server.catalog();
    let (member, list) = match request.method() {
        Method::ListTools => ("tools", &catalog.tools),
        Method::ListPrompts => ("prompts", &catalog.prompts),
        _ => ("resourceTemplates", &catalog.templates),
    };
    let visible = list.after(after.as_deref()).filter(|info| is_visible(request, info));
    Ok(page(request, member, visible.map(|info| (info.key(), info.listing())), true))
}

/// Merges the fixed resources with those that templates list.
pub async fn resources(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    let after = cursor::last_key(&request.envelope)?;
    let mut merged = fixed_resources(request, after.as_deref());
    let templates = listing_templates(request);
    for template in &templates {
        let Some(lister) = &template.item().signature.lister else { continue };
        for resource in callback::run(request, Some(template), &**lister).await? {
            let uri = listed::uri(&resource);
            if after.as_deref().is_none_or(|after| uri > after) {
                merged.entry(uri.to_owned()).or_insert_with(|| listed::listing(&resource));
            }
        }
    }
    let listings = merged.iter().map(|(uri, listing)| (uri.as_str(), listing.as_str()));
    Ok(page(request, "resources", listings, templates.is_empty()))
}

/// The listings of a page of them, by URI. One more shows whether another page follows.
fn fixed_resources(request: &Request, after: Option<&str>) -> BTreeMap<String, String> {
    let catalog = request.server.catalog();
    let visible = catalog.resources.after(after).filter(|info| is_visible(request, info));
    let page = visible.take(request.server.limits().page_size + 1);
    page.map(|info| (info.key().to_owned(), info.listing().to_owned())).collect()
}

/// What a template lists is as private as what it serves.
fn listing_templates(request: &Request) -> Vec<Arc<ItemInfo>> {
    let catalog = request.server.catalog();
    let allowed = catalog.templates.iter().filter(|info| info.allows(request.caller()));
    allowed.filter(|info| info.item().signature.lister.is_some()).cloned().collect()
}

/// Joins listings that are already JSON text. Each comes with its name or URI. `is_fixed` says
/// that no function of the user's had a part in them.
fn page<'a>(
    request: &Request,
    member: &str,
    mut listings: impl Iterator<Item = (&'a str, &'a str)>,
    is_fixed: bool,
) -> RpcResponse {
    let settings = request.server.settings();
    let page: Vec<_> = listings.by_ref().take(settings.limits.page_size).collect();
    let has_more = listings.next().is_some();
    let mut writer = request.writer();
    let out = writer.member(member);
    out.reserve(page.iter().map(|(_, listing)| listing.len() + 1).sum::<usize>() + 256);
    out.push('[');
    for (index, (_, listing)) in page.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        out.push_str(listing);
    }
    out.push(']');
    if has_more && let Some((last, _)) = page.last() {
        push_string(writer.member("nextCursor"), &cursor::after(last));
    }
    let public = is_fixed && request.caller().is_none() && !settings.hide_forbidden;
    request.finish(writer, ResultType::Cacheable(Cache { ttl: settings.list_ttl, public }))
}
