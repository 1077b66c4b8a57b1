//! Finds the operations of a document.

use reqwest::Method;
use serde_json::Value;

use crate::document::Document;
use crate::names;
use crate::syntax::{entries, is_set, scalar, strings};

const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

/// One operation of an API, such as `GET /pets`, as [`OpenApi::filter`](crate::OpenApi::filter),
/// `rename` and `customize` see it.
///
/// ```
/// use mcpfn::openapi::Operation;
///
/// fn is_wanted(operation: &Operation) -> bool {
///     operation.tags().iter().any(|tag| tag == "orders") && !operation.is_deprecated()
/// }
///
/// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
/// let api = api.filter(is_wanted);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Operation {
    name: String,
    id: Option<String>,
    pub(crate) method: Method,
    path: String,
    tags: Vec<String>,
    is_deprecated: bool,
}

impl Operation {
    /// The name of its tool, before any renaming.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its `operationId`, as the document spells it.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Its HTTP method, in capitals.
    pub fn method(&self) -> &str {
        self.method.as_str()
    }

    /// Its path, such as `/pets/{petId}`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The tags that group it.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// Whether the document marks it as deprecated.
    pub fn is_deprecated(&self) -> bool {
        self.is_deprecated
    }
}

/// An operation, and the places in the document that describe it.
pub(crate) struct Found<'a> {
    pub operation: Operation,
    pub own: &'a Value,
    /// What it shares with the other methods of its path.
    pub path_item: &'a Value,
}

/// `report` is told of each path or operation that cannot be read.
pub(crate) fn find<'a>(document: &'a Document, mut report: impl FnMut(String)) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    let paths = document.follow(&document.root["paths"]).unwrap_or_else(|why| {
        report(format!("paths: {why}"));
        &Value::Null
    });
    for (path, path_item) in entries(paths).filter(|(path, _)| !path.starts_with("x-")) {
        let path_item = document.follow(path_item).unwrap_or_else(|why| {
            report(format!("{path}: {why}"));
            &Value::Null
        });
        let usual = entries(path_item).filter_map(|(key, own)| Some((Ok(method_named(key)?), own)));
        let others = entries(&path_item["additionalOperations"])
            .map(|(key, own)| (key.parse().or(Err(key)), own));
        for (method, own) in usual.chain(others) {
            let Ok(method) =
                method.map_err(|key| report(format!("{key} {path}: that is not a method")))
            else {
                continue;
            };
            match document.follow(own) {
                Ok(own) if own.is_object() => {
                    found.push(Found { operation: describe(method, path, own), own, path_item });
                }
                Ok(_) => report(format!("{method} {path}: it is not an object")),
                Err(why) => report(format!("{method} {path}: {why}")),
            }
        }
    }
    let claims = found.iter().map(|Found { operation, .. }| names::Claim {
        id: operation.id(),
        method: operation.method(),
        path: operation.path(),
    });
    let names = names::assign(&claims.collect::<Vec<_>>());
    for (found, name) in found.iter_mut().zip(names) {
        found.operation.name = name;
    }
    found
}

fn method_named(key: &str) -> Option<Method> {
    METHODS.iter().find(|method| method.eq_ignore_ascii_case(key))?.to_uppercase().parse().ok()
}

fn describe(method: Method, path: &str, own: &Value) -> Operation {
    Operation {
        name: String::new(),
        id: scalar(&own["operationId"]),
        method,
        path: path.to_owned(),
        tags: strings(&own["tags"]).map(String::from).collect(),
        is_deprecated: is_set(&own["deprecated"]),
    }
}
