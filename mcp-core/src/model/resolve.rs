//! Finds the item that a request names, if its caller may know of it and use it.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mcpfn_schema::fault::suggestion;
use mcpfn_wire::error::{FORBIDDEN, NOT_FOUND, RpcError};
use mcpfn_wire::json::excerpt;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::response::Status;
use mcpfn_wire::syntax::to_ascii;

use super::catalog::{Catalog, Found};
use super::item_info::{ItemDetails, ItemInfo};
use super::request::Request;
use super::server::{Runtime, Server};
use super::source::Unlisted;
use crate::base::caller::Caller;

/// Whether the caller may know that the item exists.
pub(crate) fn is_visible(request: &Request, info: &ItemInfo) -> bool {
    is_visible_to(&request.server, info, request.caller())
}

/// Each server that the item comes through must show it, under the name that it has there.
pub(crate) fn is_visible_to(server: &Server, info: &ItemInfo, caller: Option<&Caller>) -> bool {
    let settings = server.settings();
    if info.foreign().is_some_and(|foreign| foreign.definition_for(caller).is_none())
        || info.transform().is_some_and(|transform| !transform.allows(caller))
    {
        return false;
    } else if !settings.varies_by_caller || info.is_built_in() {
        return true;
    }
    let shows = |server: &Server, info: &ItemInfo| {
        let rules = &server.settings().visibility;
        info.and_hidden_with().all(|info| rules.iter().all(|is_visible| is_visible(info, caller)))
    };
    let all_show = || {
        shows(server, info) && info.mounted_chain().all(|inner| shows(&inner.server, &inner.info))
    };
    // A rule that panics hides the item, and the server goes on.
    (!settings.hide_forbidden || info.allows(caller))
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
    let listed = |key: &str| list.get(key).filter(|info| is_visible(request, info));
    let found = match found.ok_or_else(|| unlisted(&request.server, kind, name, request.caller())) {
        Err(Some(Unlisted::Unavailable(why))) => return Err(RpcError::invalid_params(why)),
        Err(Some(Unlisted::Alias { key, origin })) => {
            listed(&key).filter(|info| is_from(info, &origin))
        }
        found => found.ok(),
    };
    let Some(info) = found else {
        let names = list.iter().filter(|info| is_visible(request, info)).map(|info| info.name());
        let why = format!("Unknown {kind}: `{}`.{}", excerpt(name), suggestion(name, names));
        return Err(RpcError::invalid_params(why));
    };
    authorize(request, info)?;
    Ok(info.clone())
}

/// The event with this name, with the extension's own errors.
pub(crate) fn event(request: &Request, name: &str) -> Result<Arc<ItemInfo>, RpcError> {
    let (server, caller) = (&request.server, request.caller());
    let found = server.event(name, caller).map_or_else(
        || match unlisted(server, Kind::Event, name, caller) {
            Some(Unlisted::Unavailable(why)) => Err(RpcError::unavailable(why)),
            Some(Unlisted::Alias { key, origin }) => {
                Ok(server.event(&key, caller).filter(|info| is_from(info, &origin)))
            }
            _ => Ok(None),
        },
        |info| Ok(Some(info)),
    );
    let Some(info) = found? else {
        let catalog = server.catalog();
        let names =
            catalog.events.iter().filter(|info| is_visible(request, info)).map(|info| info.name());
        let why = format!("Unknown event: `{}`.{}", excerpt(name), suggestion(name, names));
        return Err(RpcError::new(NOT_FOUND, why).data(serde_json::json!({"kind": "event"})));
    };
    authorize(request, &info).map_err(|mut refusal| {
        refusal.code = FORBIDDEN;
        refusal
    })?;
    Ok(info)
}

/// It is called while the catalog is locked, so a source must not wait for a change of its own.
fn unlisted(server: &Server, kind: Kind, key: &str, caller: Option<&Caller>) -> Option<Unlisted> {
    server.settings().own_source.as_ref()?.unlisted(kind, key, caller)
}

fn is_from(info: &ItemInfo, origin: &str) -> bool {
    info.is_from_own_source() && info.foreign().is_some_and(|foreign| foreign.origin() == origin)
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
    let not_found = || RpcError::resource_not_found(uri, request.revision);
    let listed = listed_resource(request, uri);
    let found = match listed
        .ok_or_else(|| unlisted(&request.server, Kind::Resource, uri, request.caller()))
    {
        Ok(found) => Some(found).filter(|found| is_shown(request, uri, found)),
        Err(Some(Unlisted::Alias { key, origin })) => listed_resource(request, &key)
            .filter(|found| is_from(&found.info, &origin) && is_shown(request, &key, found)),
        Err(Some(Unlisted::Item(item))) => {
            let info = request.server.prepare([*item]).ok().and_then(|mut infos| infos.pop());
            let filters = &request.server.settings().filters;
            let info = info.filter(|info| filters.iter().all(|keep| keep(info)));
            let info = info.filter(|info| is_visible(request, info));
            info.map(|info| Found { info, variables: "{}".to_owned() })
        }
        Err(Some(Unlisted::Unavailable(why))) => {
            let mut error = not_found();
            error.message = why;
            return Err(error);
        }
        Err(None) => None,
    };
    let found = found.ok_or_else(not_found)?;
    authorize(request, &found.info)?;
    Ok(found)
}

fn listed_resource(request: &Request, uri: &str) -> Option<Found> {
    let catalog = request.server.catalog();
    let is_for_another = |found: &Found| {
        found.info.foreign().is_some_and(|item| item.definition_for(request.caller()).is_none())
    };
    // What an upstream lists only for another caller must not hide a template from this one.
    match catalog.resource(uri)? {
        found if is_for_another(&found) => catalog.templated(&to_ascii(uri)),
        found => Some(found),
    }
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
