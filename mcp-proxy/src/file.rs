//! Reads the list of servers that people already have for their host.

use std::path::{Path, PathBuf};
use std::process::Command;

use jsonc_parser::ast;
use mcpfn_client::ClientBuilder;
use mcpfn_core::{Error, Result};
use mcpfn_wire::syntax::is_scope;
use serde_json::Value;

use crate::secrets;
use crate::upstream::Upstream;
use crate::variables::Variables;

/// Reads the servers in a host's configuration file, each with its prefix, for `Builder::proxy`.
///
/// The file has `mcpServers`, or VS Code's `servers`. An error names the line and the entry.
///
/// ```no_run
/// use mcpfn::prelude::*;
///
/// fn main() -> Result<ExitCode> {
///     let mut builder = mcpfn::Builder::new("gateway", "1.0");
///     for (prefix, upstream) in mcpfn::proxy::from_file(".mcp.json")? {
///         builder = builder.proxy(prefix, upstream);
///     }
///     Ok(builder.run())
/// }
/// ```
pub fn from_file(path: impl AsRef<Path>) -> Result<Vec<(String, Upstream)>> {
    let path = path.as_ref();
    let fail = |why: String| Error::msg(format!("{}: {why}", path.display()));
    let bytes = std::fs::read(path).map_err(|error| fail(error.to_string()))?;
    // This follows a byte-order mark, to UTF-16 if need be.
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        return Err(fail("it is not UTF-8".to_owned()));
    }
    let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default());
    let root = parsed
        .map_err(|error| fail(format!("line {}: it is not valid JSON", error.line_display())))?
        .value;
    let servers = root
        .as_ref()
        .and_then(servers_in)
        .ok_or_else(|| fail("it has no object `mcpServers` or `servers`".to_owned()))?;
    let workspace = workspace_of(path)?;
    let mut upstreams = Vec::new();
    for server in &servers.properties {
        let key = server.name.as_str();
        let mut entry = Entry {
            fields: server.value.clone().into(),
            variables: Variables {
                workspace: &workspace,
                environment: &|name| std::env::var(name).ok(),
                secrets: Vec::new(),
            },
        };
        let upstream = entry.read(key).map_err(|Fault { field, why }| {
            let place =
                server.value.as_object().and_then(|fields| fields.get(field)).unwrap_or(server);
            let line = 1 + text[..place.range.start].matches('\n').count();
            fail(format!("line {line}, in `{}`: {why}", key.escape_debug()))
        });
        upstreams.extend(upstream?);
    }
    Ok(upstreams)
}

fn servers_in<'a>(root: &'a ast::Value<'a>) -> Option<&'a ast::Object<'a>> {
    let root = root.as_object()?;
    let in_settings = || root.get_object("mcp")?.get_object("servers");
    root.get_object("mcpServers").or(root.get_object("servers")).or_else(in_settings)
}

/// The file's folder, or the one above it if that is a host's own, such as `.vscode`.
fn workspace_of(path: &Path) -> Result<PathBuf> {
    let mut folder = std::path::absolute(path)?;
    folder.pop();
    if [".vscode", ".cursor", ".gemini", ".roo"].iter().any(|name| folder.ends_with(name)) {
        folder.pop();
    }
    Ok(folder)
}

struct Fault {
    field: &'static str,
    why: String,
}

fn fault<T>(field: &'static str, why: &str) -> Result<T, Fault> {
    Err(Fault { field, why: why.to_owned() })
}

struct Entry<'a> {
    fields: Value,
    variables: Variables<'a>,
}

impl Entry<'_> {
    /// `None` if it is turned off. Fields that only a host knows are passed over.
    fn read(&mut self, key: &str) -> Result<Option<(String, Upstream)>, Fault> {
        if self.flag("disabled")? == Some(true) || self.flag("enabled")? == Some(false) {
            return Ok(None);
        }
        let kind = self.text("type")?.unwrap_or_default().to_lowercase().replace(['-', '_'], "");
        let url_field = ["httpUrl", "serverUrl"]
            .into_iter()
            .find(|field| !self.fields[field].is_null())
            .unwrap_or("url");
        let mut upstream = match (kind.as_str(), self.text("command")?, self.text(url_field)?) {
            ("", Some(_), Some(_)) => {
                return fault(
                    url_field,
                    "it has both a `command` and a `url`; say which with `type`",
                );
            }
            ("" | "stdio" | "local", Some(command), _) => self.child(command)?,
            ("" | "http" | "sse" | "streamablehttp" | "remote", _, Some(url)) => {
                self.remote(url, url_field)?
            }
            _ => {
                return fault(
                    "type",
                    "it needs a `command`, or a `url`, and any `type` must be `stdio`, `http` or `sse` to match",
                );
            }
        };
        upstream.included = self.list("includeTools")?;
        upstream.excluded = [self.list("excludeTools")?, self.list("disabledTools")?]
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        upstream.scopes = self.list("scopes")?.unwrap_or_default();
        if !upstream.scopes.iter().all(|scope| is_scope(scope)) {
            return fault("scopes", "a scope must be ASCII, with no spaces or quotes");
        }
        upstream.is_per_session = self.flag("perSession")? == Some(true);
        upstream.has_portable_schemas = self.flag("portableSchemas")? == Some(true);
        upstream.label = Some(key.replace(char::is_control, " "));
        upstream.secrets = self.variables.secrets.drain(..).collect();
        Ok(Some((self.text("prefix")?.unwrap_or(key.to_owned()), upstream)))
    }

    fn child(&mut self, program: String) -> Result<Upstream, Fault> {
        let arguments = self.list("args")?.unwrap_or_default();
        self.variables.secrets.extend(secrets::in_arguments(&arguments));
        let folder = self.text("cwd")?.map(|folder| self.variables.workspace.join(folder));
        let mut environment = Vec::new();
        if let Some(file) = self.text("envFile")? {
            let pairs = dotenvy::from_path_iter(self.variables.workspace.join(file))
                .and_then(Iterator::collect);
            environment = pairs
                .or_else(|_| fault("envFile", "`envFile` cannot be read as lines of NAME=value"))?;
        }
        environment.extend(self.map("env")?);
        self.variables.secrets.extend(environment.iter().map(|(_, value)| value.clone()));
        Ok(Upstream::new(move |builder| {
            let mut command = Command::new(&program);
            command.args(&arguments).envs(environment.clone());
            if let Some(folder) = &folder {
                command.current_dir(folder);
            }
            builder.spawn(command)
        }))
    }

    fn remote(&mut self, url: String, field: &'static str) -> Result<Upstream, Fault> {
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return fault(field, "its URL must start with http:// or https://");
        }
        let headers = self.map("headers")?;
        self.variables.secrets.extend(secrets::in_url(&url));
        self.variables.secrets.extend(
            headers
                .iter()
                .filter_map(|(_, value)| value.split_whitespace().last().map(String::from)),
        );
        Ok(Upstream::new(move |builder| {
            let with_header = |builder: ClientBuilder, (name, value): &(String, String)| {
                builder.header(name, value)
            };
            headers.iter().fold(builder, with_header).connect(url.clone())
        }))
    }

    fn flag(&self, field: &'static str) -> Result<Option<bool>, Fault> {
        match self.fields[field] {
            Value::Null => Ok(None),
            Value::Bool(flag) => Ok(Some(flag)),
            _ => fault(field, &format!("`{field}` must be true or false")),
        }
    }

    fn text(&mut self, field: &'static str) -> Result<Option<String>, Fault> {
        let value = self.fields[field].clone();
        (!value.is_null()).then(|| self.expanded(field, &value)).transpose()
    }

    fn list(&mut self, field: &'static str) -> Result<Option<Vec<String>>, Fault> {
        match self.fields[field].clone() {
            Value::Null => Ok(None),
            Value::Array(values) => values
                .iter()
                .map(|value| self.expanded(field, value))
                .collect::<Result<_, _>>()
                .map(Some),
            _ => fault(field, &format!("`{field}` must be a list")),
        }
    }

    fn map(&mut self, field: &'static str) -> Result<Vec<(String, String)>, Fault> {
        match self.fields[field].clone() {
            Value::Null => Ok(Vec::new()),
            Value::Object(members) => {
                let given = members.into_iter().filter(|(_, value)| !value.is_null());
                given.map(|(name, value)| Ok((name, self.expanded(field, &value)?))).collect()
            }
            _ => fault(field, &format!("`{field}` must be an object")),
        }
    }

    /// People write ports and switches without quotes.
    fn expanded(&mut self, field: &'static str, value: &Value) -> Result<String, Fault> {
        match value {
            Value::String(text) if text.starts_with("~/") && field != "headers" => {
                self.expanded(field, &format!("${{userHome}}{}", &text[1..]).into())
            }
            Value::String(text) => self.variables.expand(text).map_err(|why| Fault { field, why }),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => fault(field, &format!("`{field}` has a value that is not text")),
        }
    }
}
