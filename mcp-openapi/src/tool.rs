//! Makes the tool for one operation.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcpfn_core::catalog::{Relayed, imported_tool};
use mcpfn_core::{Ctx, Error, Item, Output, Result};
use mcpfn_schema::input::largest_published_size;
use mcpfn_schema::keywords::type_names;
use percent_encoding::percent_decode_str;
use reqwest::{Method, Url};
use serde_json::{Value, json};

use crate::arguments::{Arguments, Inputs};
use crate::body::{self, Format};
use crate::credentials::{Credential, Credentials};
use crate::document::Document;
use crate::endpoint::Endpoint;
use crate::fault::Fault;
use crate::http::Http;
use crate::inline::{Direction, MAX_DEFINITION_SIZE, Stop, within_budget};
use crate::operation::Found;
use crate::path::Template;
use crate::request::{self, Secrets};
use crate::syntax::{abridged, entries, prose, strings};
use crate::{parameter, reply, servers};

/// Claude Code cuts a description at 2,048 characters.
const LONGEST_DESCRIPTION: usize = 2000;
const LONGEST_TITLE: usize = 120;
const MAX_OUTPUT_SCHEMA_SIZE: usize = 30_000;
/// For the name, the hints and the punctuation.
const SPARE_ROOM: usize = 1000;

/// What the tools of one API share.
pub(crate) struct Connection {
    pub http: Http,
    pub max_reply_size: usize,
}

pub(crate) struct Maker<'a> {
    pub document: &'a Document,
    pub base_url: Option<Url>,
    pub server_variables: &'a BTreeMap<String, String>,
    pub credentials: &'a Credentials,
    pub has_output_schemas: bool,
    pub has_portable_names: bool,
    pub connection: Arc<Connection>,
}

impl Maker<'_> {
    pub(crate) fn tool(&self, name: String, found: &Found) -> Result<Item, Fault> {
        let document = self.document;
        let method = &found.operation.method;
        // Some documents tell two operations on one path apart by a fragment.
        let path = Template::parse(found.operation.path().split('#').next().unwrap_or_default())?;
        let mut base_url = match &self.base_url {
            Some(url) => url.clone(),
            None => servers::base_url(document, found, self.server_variables)?,
        };
        let mut credentials = Vec::from_iter(take_login(&mut base_url));
        credentials.extend(self.credentials.for_operation(document, found.own));

        let replies = successful_replies(document, found.own);
        let output_schema = self.output_schema(&replies);
        let mut description = description(found);
        let room = MAX_DEFINITION_SIZE
            - SPARE_ROOM
            - json!([description, found.own["summary"].as_str().map(title), output_schema])
                .to_string()
                .len();

        let parameters = parameter::all(document, found)?;
        let form_schema = body::form_schema(&parameters);
        let inputs = Inputs {
            parameters: parameter::declared(&parameters, &path)?,
            body: body::declared(document, found, &parameters, &form_schema)?,
            is_update: [Method::PATCH, Method::PUT].contains(method),
            may_have_body: ![Method::GET, Method::HEAD].contains(method),
            has_portable_names: self.has_portable_names,
            document,
            credentials: self.credentials,
            sent: &credentials,
        };
        let (arguments, schema) = within_budget(document, Direction::Request, room, |inliner| {
            let arguments = Arguments::of(&inputs, inliner)?;
            let schema = arguments.schema();
            let size = largest_published_size(&schema, room)
                + arguments.note.as_ref().map_or(0, String::len);
            if size > room { Err(Stop::OverBudget) } else { Ok((arguments, schema)) }
        })?;
        if let Some(note) = arguments.note.as_deref().map(|note| abridged(note, 500)) {
            let kept = abridged(&description, LONGEST_DESCRIPTION - note.chars().count());
            description = format!("{kept}\n\n{note}");
        }

        let endpoint = Arc::new(Endpoint {
            method: method.clone(),
            base_url,
            path: path.text,
            accept: accepted(document, found.own, &replies),
            credentials,
            layout: arguments.layout,
        });
        let connection = self.connection.clone();
        let mut item = imported_tool(name, &schema, move |ctx, arguments| {
            Box::pin(call(connection.clone(), endpoint.clone(), ctx, arguments))
        });
        if let Some(summary) = prose(&found.own["summary"]) {
            item = item.title(title(summary));
        }
        if let Some(schema) = output_schema {
            item = item.output_schema(schema);
        }
        let tags = strings(&found.own["tags"]);
        Ok(with_hints(item.description(description).tags(tags), method))
    }

    /// A fault in a reply's schema costs only that schema.
    fn output_schema(&self, replies: &[&Value]) -> Option<Value> {
        let reply = replies.first().filter(|_| self.has_output_schemas)?;
        let mut contents = entries(&reply["content"]);
        let content = contents.find(|(name, _)| Format::of(name) == Format::Json || *name == "*/*");
        let schema = content.map_or(*reply, |(_, content)| content).get("schema")?;
        let written =
            within_budget(self.document, Direction::Reply, MAX_OUTPUT_SCHEMA_SIZE, |inliner| {
                let schema = inliner.arguments(schema)?;
                let fits = schema.to_string().len() <= MAX_OUTPUT_SCHEMA_SIZE;
                if fits { Ok(schema) } else { Err(Stop::OverBudget) }
            });
        let mut schema = written.ok()?;
        if type_names(&schema).contains(&"object") {
            schema["type"] = "object".into();
            return Some(schema);
        }
        schema
            .get("type")
            .is_some()
            .then(|| json!({"type": "object", "properties": {"result": schema}}))
    }
}

async fn call(
    connection: Arc<Connection>,
    endpoint: Arc<Endpoint>,
    ctx: Ctx,
    arguments: String,
) -> Result<Output> {
    let mut secrets = Secrets::default();
    let request = request::build(&endpoint, &arguments, &ctx, &mut secrets).await?;
    let response = connection.http.send(request, &secrets.always).await;
    let response = response
        .map_err(|why| Error::msg(secrets.always.hide(format!("The request failed: {why}."))))?;
    reply::read(response, connection.max_reply_size, &secrets, ctx.reply_meter()).await
}

/// Takes a user's name and password out of `url`, to be treated like any other credential.
fn take_login(url: &mut Url) -> Option<Credential> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_username("").and(url.set_password(None)).ok()?;
    let login = percent_decode_str(&login).decode_utf8_lossy();
    (login != ":").then(|| Credential::authorization("Basic", &login.as_ref().into()))
}

fn successful_replies<'a>(document: &'a Document, operation: &'a Value) -> Vec<&'a Value> {
    let replies = entries(&operation["responses"]).filter(|(status, _)| status.starts_with('2'));
    replies.filter_map(|(_, reply)| document.follow(reply).ok()).collect()
}

/// JSON if it is on offer, and otherwise whatever is.
fn accepted(document: &Document, operation: &Value, replies: &[&Value]) -> Option<String> {
    let produced = strings(operation.get("produces").unwrap_or(&document.root["produces"]));
    let contents = replies.iter().flat_map(|reply| entries(&reply["content"]));
    let mut offered: Vec<_> = produced.chain(contents.map(|(name, _)| name.as_str())).collect();
    offered.retain(|name| name.parse::<mime::Mime>().is_ok());
    offered.sort_by_key(|name| *name != body::JSON);
    let json = offered.iter().find(|name| Format::of(name) == Format::Json);
    json.map(|name| (*name).to_owned())
        .or_else(|| (!offered.is_empty()).then(|| offered.join(", ")))
}

fn title(summary: &str) -> String {
    abridged(summary.lines().next().unwrap_or_default(), LONGEST_TITLE)
}

fn description(found: &Found) -> String {
    let said = |key: &str| prose(&found.own[key]).or(prose(&found.path_item[key]));
    let operation = &found.operation;
    let text = match (said("summary"), said("description")) {
        (Some(summary), Some(more)) if !more.starts_with(summary) => format!("{summary}\n\n{more}"),
        (_, Some(text)) | (Some(text), None) => text.to_owned(),
        (None, None) => format!("{} {}", operation.method(), operation.path()),
    };
    let warning = if operation.is_deprecated() { "Deprecated. " } else { "" };
    abridged(&format!("{warning}{text}"), LONGEST_DESCRIPTION)
}

fn with_hints(item: Item, method: &Method) -> Item {
    match method.as_str() {
        "PUT" | "DELETE" => item.read_only(false).destructive(true).idempotent(true),
        "PATCH" => item.read_only(false).destructive(true).idempotent(false),
        "GET" | "HEAD" | "OPTIONS" | "TRACE" | "QUERY" => {
            item.read_only(true).destructive(false).idempotent(true)
        }
        // It may create, or it may cancel and refund. Hosts assume the worse.
        _ => item.read_only(false).idempotent(false),
    }
}
