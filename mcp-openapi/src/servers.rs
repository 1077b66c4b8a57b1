//! Finds the URL that an operation's path is added to.

use std::collections::BTreeMap;

use mcpfn_web::http::is_web;
use reqwest::Url;
use serde_json::Value;

use crate::document::Document;
use crate::fault::Fault;
use crate::operation::Found;
use crate::syntax::{entries, scalar, strings};

const REMEDY: &str = "set `base_url` (`--base-url`)";

pub(crate) fn base_url(
    document: &Document,
    found: &Found,
    variables: &BTreeMap<String, String>,
) -> Result<Url, Fault> {
    let origin = document.location.as_ref().filter(|location| is_web(location));
    let text = if document.is_swagger() {
        swagger_url(&document.root, found.own, origin)
    } else {
        let places = [found.own, found.path_item, &document.root];
        match places.into_iter().find_map(|place| place["servers"].get(0)) {
            Some(server) => filled_in(server, variables)?,
            None => "/".to_owned(),
        }
    };
    // A document that is on disk cannot say which scheme `//host` has.
    let text =
        if text.starts_with("//") && origin.is_none() { format!("https:{text}") } else { text };
    let url = Url::options().base_url(origin).parse(&text).ok().filter(is_web);
    url.ok_or(Fault::NoServer { remedy: REMEDY })
}

/// With a misspelled variable, requests would go to the default server.
pub(crate) fn check_variables(
    document: &Document,
    all: &[Found],
    given: &BTreeMap<String, String>,
) -> Result<(), Fault> {
    let places =
        || all.iter().flat_map(|found| [found.own, found.path_item]).chain([&document.root]);
    let urls = || places().filter_map(|place| place["servers"][0]["url"].as_str());
    match given.keys().find(|name| !urls().any(|url| url.contains(&format!("{{{name}}}")))) {
        Some(name) => Err(Fault::UnknownVariable { name: name.to_string() }),
        None => Ok(()),
    }
}

fn swagger_url(root: &Value, operation: &Value, origin: Option<&Url>) -> String {
    let path = root["basePath"].as_str().unwrap_or_default().trim_start_matches('/');
    let Some(host) = root["host"].as_str().filter(|host| !host.is_empty()) else {
        return format!("/{path}");
    };
    let schemes: Vec<_> = strings(operation.get("schemes").unwrap_or(&root["schemes"])).collect();
    let scheme = ["https", "http"].into_iter().find(|scheme| schemes.contains(scheme));
    format!("{}://{host}/{path}", scheme.or(origin.map(Url::scheme)).unwrap_or("https"))
}

fn filled_in(server: &Value, given: &BTreeMap<String, String>) -> Result<String, Fault> {
    let mut url = server["url"].as_str().unwrap_or("/").trim().to_owned();
    let defaults = entries(&server["variables"])
        .filter_map(|(name, variable)| Some((name.clone(), scalar(&variable["default"])?)));
    for (name, value) in given.clone().into_iter().chain(defaults) {
        url = url.replace(&format!("{{{name}}}"), &value);
    }
    match url.split_once('{').and_then(|(_, rest)| rest.split_once('}')) {
        Some((name, _)) => Err(Fault::UnsetVariable { name: name.to_string(), remedy: REMEDY }),
        None => Ok(url),
    }
}
