//! The four lists, a page at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::push_string;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{Cache, ResultType, RpcResponse};
use mcpfn_wire::{cursor, listed};
use serde_json::Value;

use super::callback;
use crate::base::report::Report;
use crate::model::hiding::rpc_error;
use crate::model::item_info::{ItemDetails, ItemInfo};
use crate::model::request::Request;
use crate::model::resolve::{is_hidden_uri, is_visible};
use crate::model::server::Runtime;

/// Lists tools, prompts or templates, on a server that has no hooks to wait for.
pub(super) fn list(request: &Request) -> Result<RpcResponse, RpcError> {
    with_page(request, |page| respond(request, &page, true))
}

pub(super) async fn list_with_hooks(request: &Request) -> Result<RpcResponse, RpcError> {
    let page = with_page(request, |page| page.parsed())?;
    respond_after_hooks(request, page).await
}

/// Some items of a list, as JSON text or as values.
pub(super) struct ListPage<T> {
    definitions: Vec<T>,
    next_cursor: Option<String>,
}

impl<'a> ListPage<&'a str> {
    /// Takes the first of `listings`, each of which comes with its name or URI.
    pub(super) fn take(
        mut listings: impl Iterator<Item = (&'a str, &'a str)>,
        size: usize,
    ) -> Self {
        let mut definitions = Vec::new();
        let mut last_key = "";
        for (key, listing) in listings.by_ref().take(size) {
            definitions.push(listing);
            last_key = key;
        }
        ListPage { definitions, next_cursor: listings.next().map(|_| cursor::after(last_key)) }
    }

    fn parsed(self) -> ListPage<Value> {
        let definitions = self
            .definitions
            .iter()
            .filter_map(|text| mcpfn_wire::json::decode::<Value>(text).ok())
            .collect();
        ListPage { definitions, next_cursor: self.next_cursor }
    }
}

/// Lends the page that is wanted, for as long as the catalog is locked.
fn with_page<T>(
    request: &Request,
    use_page: impl FnOnce(ListPage<&str>) -> T,
) -> Result<T, RpcError> {
    let after = cursor::last_key(&request.envelope)?;
    let catalog = request.server.catalog();
    let list = match request.method() {
        Method::ListTools => &catalog.tools,
        Method::ListPrompts => &catalog.prompts,
        _ => &catalog.templates,
    };
    let pinned = request.server.settings().pinned_tools.as_deref();
    if let Some(pinned) = pinned.filter(|_| request.method() == Method::ListTools) {
        // A proxy has no tools to check them against until now.
        request.server.settings().pins_checked.get_or_init(|| {
            for name in pinned.iter().filter(|name| !list.iter().any(|info| is_named(info, name))) {
                tracing::warn!(target: "mcpfn", "there is no tool `{name}` to pin; a name includes its prefix");
            }
        });
    }
    let listed = list
        .after(after.as_deref())
        .filter(|info| pinned.is_none_or(|pinned| is_listed(info, pinned)));
    let visible = listed.filter(|info| is_listed_to(request, info));
    let size = request.server.limits().page_size;
    if request.server.sources().is_empty() {
        return Ok(use_page(ListPage::take(
            visible.map(|info| (info.key(), info.listing())),
            size,
        )));
    }
    let own = visible.take(size + 1).map(|info| (info.key(), info.listing_for(request.caller())));
    let own: Vec<_> = own.collect();
    Ok(use_page(ListPage::take(own.iter().map(|(key, listing)| (*key, &**listing)), size)))
}

/// With tool search, the other tools are only found.
fn is_listed(info: &ItemInfo, pinned: &[String]) -> bool {
    info.kind() != Kind::Tool
        || info.is_built_in()
        || info.is_app_tool()
        || pinned.iter().any(|name| is_named(info, name))
}

fn is_named(info: &ItemInfo, name: &str) -> bool {
    name == info.name() || info.foreign().is_some_and(|foreign| foreign.has_alias(name))
}

/// An upstream's resources are its data, as are those that a template lists, so their names need
/// its scopes.
fn is_listed_to(request: &Request, info: &ItemInfo) -> bool {
    let is_data = info.kind() == Kind::Resource && info.foreign().is_some();
    (!is_data || info.allows(request.caller())) && is_visible(request, info)
}

/// Merges the fixed resources with those that templates list.
pub(super) async fn resources(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    let after = cursor::last_key(&request.envelope)?;
    let mut merged = fixed_resources(request, after.as_deref());
    let templates = listing_templates(request);
    for template in &templates {
        let Some(lister) = &template.item().signature.lister else { continue };
        match callback::pass_guards(request, template).await?.map_err(|error| Report::of(&error)) {
            Ok(()) => {}
            // A check that could not be made has not said that there is nothing to list.
            Err(failure) if failure.has_hidden_part => return Err(rpc_error(request, failure)),
            Err(_) => continue,
        }
        for resource in callback::run(request, Some(template), &**lister).await? {
            let uri = listed::uri(&resource);
            if after.as_deref().is_none_or(|after| uri > after) {
                merged.entry(uri.to_owned()).or_insert_with(|| listed::listing(&resource));
            }
        }
    }
    let listings = merged.iter().map(|(uri, listing)| (uri.as_str(), listing.as_str()));
    let size = request.server.limits().page_size;
    let mut page = ListPage::take(listings, size);
    if !templates.is_empty() {
        // Only now, as a template that gives one page at a time would seem to have ended.
        let shown = merged.iter().take(size).filter(|(uri, _)| !is_hidden_uri(request, uri));
        page.definitions = shown.map(|(_, listing)| listing.as_str()).collect();
    }
    if request.server.settings().list_hooks.is_empty() {
        return Ok(respond(request, &page, templates.is_empty()));
    }
    respond_after_hooks(request, page.parsed()).await
}

/// The listings of a page of them, by URI. One more shows whether another page follows.
fn fixed_resources(request: &Request, after: Option<&str>) -> BTreeMap<String, String> {
    let catalog = request.server.catalog();
    let visible = catalog.resources.after(after).filter(|info| is_listed_to(request, info));
    let page = visible.take(request.server.limits().page_size + 1);
    page.map(|info| (info.key().to_owned(), info.listing_for(request.caller()).into_owned()))
        .collect()
}

/// What a template lists is as private as what it serves.
fn listing_templates(request: &Request) -> Vec<Arc<ItemInfo>> {
    let catalog = request.server.catalog();
    let listing = catalog.templates.iter().filter(|info| info.item().signature.lister.is_some());
    listing
        .filter(|info| info.allows(request.caller()) && is_visible(request, info))
        .cloned()
        .collect()
}

async fn respond_after_hooks(
    request: &Request,
    page: ListPage<Value>,
) -> Result<RpcResponse, RpcError> {
    let kind = match request.method() {
        Method::ListTools => Kind::Tool,
        Method::ListPrompts => Kind::Prompt,
        _ => Kind::Resource,
    };
    let mut definitions = page.definitions;
    for hook in &request.server.settings().list_hooks {
        definitions = callback::run(request, None, |ctx| hook(ctx, kind, definitions)).await?;
    }
    let texts: Vec<_> = definitions.iter().map(Value::to_string).collect();
    let definitions = texts.iter().map(String::as_str).collect();
    Ok(respond(request, &ListPage { definitions, next_cursor: page.next_cursor }, false))
}

/// `is_fixed` says that no function of the user's had a part in the page.
fn respond(request: &Request, page: &ListPage<&str>, is_fixed: bool) -> RpcResponse {
    let member = match request.method() {
        Method::ListTools => "tools",
        Method::ListPrompts => "prompts",
        Method::ListTemplates => "resourceTemplates",
        _ => "resources",
    };
    respond_under(member, request, page, is_fixed)
}

pub(super) fn respond_under(
    member: &str,
    request: &Request,
    page: &ListPage<&str>,
    is_fixed: bool,
) -> RpcResponse {
    let mut writer = request.writer();
    let out = writer.member(member);
    out.reserve(page.definitions.iter().map(|listing| listing.len() + 1).sum::<usize>() + 256);
    out.push('[');
    for (index, listing) in page.definitions.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        out.push_str(listing);
    }
    out.push(']');
    if let Some(cursor) = &page.next_cursor {
        push_string(writer.member("nextCursor"), cursor);
    }
    request.finish(writer, cacheable(request, is_fixed))
}

pub(super) fn cacheable(request: &Request, is_fixed: bool) -> ResultType {
    let settings = request.server.settings();
    let public = is_fixed && request.caller().is_none() && !settings.varies_by_caller;
    ResultType::Cacheable(Cache { ttl: settings.list_ttl, public })
}
