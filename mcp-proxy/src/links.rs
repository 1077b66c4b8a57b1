//! Makes the links in a result lead back to the upstream that gave them.

use std::borrow::Cow;

use mcpfn_core::catalog::Host;
use mcpfn_core::{Caller, Server};
use mcpfn_wire::json::{self, find_member, quoted};
use mcpfn_wire::shared::lock;

use crate::route::Route;

/// `result`, with each link in the form that `caller` can read here.
pub(crate) fn with_our_links<'a>(
    result: &'a str,
    route: &Route,
    caller: Option<&Caller>,
) -> Cow<'a, str> {
    let Some(server) = result.contains("resource_link").then(|| route.pool.server()).flatten()
    else {
        return result.into();
    };
    let mut uris = Vec::new();
    for list in ["content", "messages"] {
        json::each_item(find_member(result, list).unwrap_or_default(), &mut |item| {
            let block = find_member(item, "content").unwrap_or(item);
            let is_link = find_member(block, "type") == Some(r#""resource_link""#);
            uris.extend(find_member(block, "uri").filter(|_| is_link));
        });
    }
    with_uris(result, uris, |theirs| our_link(&server, route, subject_of(caller), theirs))
}

/// `result`, with `ours` of each of `uris`, which are JSON strings inside it.
pub(crate) fn with_uris<'a>(
    result: &'a str,
    mut uris: Vec<&str>,
    ours: impl Fn(&str) -> String,
) -> Cow<'a, str> {
    uris.sort_by_key(|raw| json::offset(result, raw));
    let (mut renamed, mut copied) = (String::new(), 0);
    for raw in uris {
        let Some(theirs) = json::text(raw) else { continue };
        let ours = ours(&theirs);
        if ours != theirs {
            let start = json::offset(result, raw);
            renamed.extend([&result[copied..start], &quoted(&ours)]);
            copied = start + raw.len();
        }
    }
    if copied == 0 { result.into() } else { (renamed + &result[copied..]).into() }
}

pub(crate) fn subject_of(caller: Option<&Caller>) -> &str {
    caller.map_or("", Caller::subject)
}

fn our_link(server: &Server, route: &Route, subject: &str, theirs: &str) -> String {
    let origin = &route.origin;
    if theirs.len() > server.limits().max_uri_size || theirs.contains('{') {
        return theirs.to_owned();
    }
    let qualified = origin.naming.qualified_uri(theirs);
    let holder = server.origin_at(theirs);
    if holder.as_ref() == Some(&origin.label) {
        return theirs.to_owned();
    } else if server.origin_at(&qualified).as_ref() == Some(&origin.label) {
        return qualified;
    }
    let bare = (subject.to_owned(), theirs.to_owned());
    let mut others = route.pool.origins().into_iter().filter(|other| other.index != origin.index);
    let is_taken = holder.is_some() || others.any(|other| lock(&other.links).get(&bare).is_some());
    // A client opens a link to the web by itself.
    let is_web = theirs.starts_with("https://") || theirs.starts_with("http://");
    if is_taken && is_web {
        return theirs.to_owned();
    }
    let ours = if is_taken { qualified } else { theirs.to_owned() };
    let size = subject.len() + ours.len() + theirs.len();
    lock(&origin.links).insert((subject.to_owned(), ours.clone()), theirs.to_owned(), size);
    ours
}
