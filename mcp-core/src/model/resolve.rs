//! Finds the item that a request names, if its caller may know of it and use it.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mcpfn_schema::fault::suggestion;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::response::Status;
use mcpfn_wire::syntax::to_ascii;

use super::catalog::{Catalog, Found};
use super::item_info::{ItemDetails, ItemInfo};
use super::request::Request;
use super::server::Server;
use crate::base::caller::Caller;

/// Whether the caller may know that the item exists.
pub(crate) fn is_visible(request: &Request, info: &ItemInfo) -> bool {
    is_visible_to(&request.server, info, request.caller())
}

/// Each server that the item comes through must show it, under the name that it has there.
pub(crate) fn is_visible_to(server: &Server, info: &ItemInfo, caller: Option<&Caller>) -> bool {
    let settings = server.settings();
    if !settings.varies_by_caller || info.is_built_in() {
        return true;
    }
    let shows = |server: &Server, info: &ItemInfo| {
        let rules = &server.settings().visibility;
        info.with_skill_heads().all(|info| rules.iter().all(|is_visible| is_visible(info, caller)))
    };
    let all_show = || {
        shows(server, info) && info.mounted_chain().all(|inner| shows(&inner.server, &inner.info))
    };
    // A rule that panics hides the item, and the server goes on.
    info.foreign().is_none_or(|foreign| foreign.definition_for(caller).is_some())
        && (!settings.hide_forbidden || info.allows(caller))
        && catch_unwind(AssertUnwindSafe(all_show)).unwrap_or(false)
}

/// The tool or prompt with this name.
pub(crate) fn named(request: &Request, kind: Kind, name: &str) -> Result<Arc<ItemInfo>, RpcError> {
    let catalog = request.server.catalog();
    let list = if kind == Kind::Tool { &catalog.tools } else { &catalog.prompts };
    let found = match kind {
        Kind::Tool => tool(&request.server, &catalog, name, request.caller()),
        _ => list.get(name).filter(|info| is_visible(request, info)),
    };
    let Some(info) = found else {
        let names = list.iter().filter(|info| is_visible(request, info)).map(|info| info.name());
        let why = format!("Unknown {kind}: `{}`.{}", excerpt(name), suggestion(name, names));
        return Err(RpcError::invalid_params(why));
    };
    authorize(request, info)?;
    Ok(info.clone())
}

/// The tool that `caller` means by `name`.
///
/// A page that is not built on our script calls tools by the names that its own server gave them.
/// So a name that is unknown here is tried with each page's prefix, and counts if it fits just one.
pub(crate) fn tool<'a>(
    server: &Server,
    catalog: &'a Catalog,
    name: &str,
    caller: Option<&Caller>,
) -> Option<&'a Arc<ItemInfo>> {
    let shown =
        |name: &str| catalog.tools.get(name).filter(|info| is_visible_to(server, info, caller));
    let exact = shown(name);
    if exact.is_some() || !server.capabilities().has_apps() {
        return exact;
    }
    // A tool that is hidden or excluded counts too, or its page would reach another server's.
    let has_tool = |page: &&Arc<ItemInfo>| match page.foreign() {
        Some(foreign) => foreign.origin_has_tool(name),
        None => catalog.tools.get(&format!("{}{name}", page.prefix())).is_some(),
    };
    let pages = catalog.resources.iter().filter(|info| info.is_page());
    let mut prefixes: BTreeSet<_> = pages.filter(has_tool).map(|page| page.tool_prefix()).collect();
    let prefix = prefixes.pop_first().filter(|_| prefixes.is_empty())?;
    shown(&format!("{prefix}{name}")).filter(|tool| tool.tool_prefix() == prefix)
}

/// The resource at this URI.
pub(crate) fn resource(request: &Request, uri: &str) -> Result<Found, RpcError> {
    let most = request.server.limits().max_uri_size;
    if uri.len() > most {
        let why = format!("The URI is over {most} bytes (`Limits::max_uri_size`).");
        return Err(RpcError::invalid_params(why));
    }
    let mut found = request.server.catalog().resource(uri);
    // What an upstream lists only for another caller must not hide a template from this one.
    let foreign = found.as_ref().and_then(|found| found.info.foreign());
    if foreign.is_some_and(|foreign| foreign.definition_for(request.caller()).is_none()) {
        found = request.server.catalog().templated(&to_ascii(uri));
    }
    let found = found
        .filter(|found| is_shown(request, uri, found))
        .ok_or_else(|| RpcError::resource_not_found(uri, request.revision))?;
    authorize(request, &found.info)?;
    Ok(found)
}

fn is_shown(request: &Request, uri: &str, found: &Found) -> bool {
    let mut servers = found.info.mounts().chain([&request.server]);
    !servers.any(|server| server.catalog().withholds(uri, found))
        && is_visible(request, &found.info)
}

/// Whether a URI that a template has listed is that of a resource which the caller may not know of.
pub(crate) fn is_hidden_uri(request: &Request, uri: &str) -> bool {
    let found = request.server.catalog().resource(uri);
    found.is_some_and(|found| !is_shown(request, uri, &found))
}

/// The resource template, or the resource, that is listed under this very text.
pub(crate) fn template(request: &Request, uri: &str) -> Result<Arc<ItemInfo>, RpcError> {
    let catalog = request.server.catalog();
    let listed = catalog.get(Kind::Resource, uri);
    let info = listed.filter(|info| is_visible(request, info)).ok_or_else(|| {
        RpcError::invalid_params(format!("Unknown resource template: `{}`.", excerpt(uri)))
    })?;
    authorize(request, info)?;
    Ok(info.clone())
}

fn authorize(request: &Request, info: &ItemInfo) -> Result<(), RpcError> {
    require_scopes(request, info.scopes(), || format!("The {} `{}`", info.kind(), info.key()))
}

/// `what` names the thing that needs them, to start a sentence.
pub(crate) fn require_scopes(
    request: &Request,
    scopes: &[String],
    what: impl FnOnce() -> String,
) -> Result<(), RpcError> {
    if Caller::holds(request.caller(), scopes) {
        return Ok(());
    }
    let scopes = scopes.join(" ");
    let hint = match request.caller() {
        None => ", but the server authenticates nobody (`http::Options::auth`)",
        Some(_) => "",
    };
    let why = format!("{} needs the scopes `{scopes}`{hint}.", what());
    Err(RpcError::invalid_request(why).status(Status::Forbidden(scopes.into())))
}
