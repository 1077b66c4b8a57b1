//! Reads one entry of a host's file, in the spellings of all the hosts.

use std::path::Path;

use mcpfn_client::relay::words_of;
use mcpfn_core::login::Rule;
use mcpfn_schema::conform::canonical;
use mcpfn_wire::syntax::is_scope;
use serde_json::{Map, Value};

use super::api::Api;
use super::fault::{Fault, cannot_honour, fault};
use super::fields::{is_blank, meant_for, plain, restriction_in};
use super::login::Login;
use super::server::{self, Child};
use super::variables::{Bare, Variables};
use super::{env_file, overrides};
use crate::caller_name::Text;
use crate::rules::ToolRules;
use crate::text_file;
use crate::upstream::{Override, Upstream};

type Fields = Map<String, Value>;

/// What its fields have said so far.
pub(super) struct Entry<'a> {
    variables: Variables<'a>,
    /// Gemini CLI expands `$NAME` wherever it stands.
    is_geminis: bool,
    faults: Vec<Fault>,
    said: Said,
}

#[derive(Default)]
struct Said {
    kind: String,
    child: Child,
    from_env_file: Vec<(String, Option<Text>)>,
    /// With the name of its field.
    url: Option<(String, String)>,
    headers: Vec<(String, Text)>,
    login: Option<Login>,
    inherited: Vec<String>,
    inherits_all: bool,
    prefix: Option<String>,
    rules: ToolRules,
    scopes: Vec<String>,
    allowed: Vec<Vec<Rule>>,
    overrides: Vec<Override>,
    api: Api,
    /// What the other files that it names hold.
    other_files: String,
    is_shared: bool,
    is_per_session: bool,
    has_portable_schemas: bool,
}

/// Whether it is turned off, or is a part of its host and no server.
pub(super) fn is_off(fields: &Value) -> bool {
    fields.as_object().into_iter().flatten().any(|(name, value)| match plain(name).as_str() {
        "disabled" => *value == true,
        "enabled" => *value == false,
        "type" => ["builtin", "platform", "frontend"].iter().any(|kind| value == kind),
        "options" => is_off(value),
        _ => false,
    })
}

/// Whether it could be an entry, and not some other setting.
pub(super) fn names_a_server(fields: &Value) -> bool {
    ["command", "url", "httpUrl", "serverUrl", "openapi"]
        .iter()
        .any(|field| fields.get(field).is_some())
}

impl<'a> Entry<'a> {
    /// `runs_in_workspace` says that the file is a project's, whose host starts servers there.
    pub(super) fn new(
        variables: Variables<'a>,
        is_geminis: bool,
        runs_in_workspace: bool,
    ) -> Entry<'a> {
        let folder = runs_in_workspace.then(|| Text::of(""));
        let child = Child { workspace: variables.workspace.to_owned(), folder, ..Child::default() };
        Entry { variables, is_geminis, faults: Vec::new(), said: Said { child, ..Said::default() } }
    }

    /// Its prefix and its upstream, or all of its faults.
    pub(super) fn read(
        mut self,
        key: &str,
        fields: &Value,
    ) -> Result<(String, Upstream), Vec<Fault>> {
        self.add_all(fields.as_object().unwrap_or(&Map::new()));
        let Entry { faults, mut said, variables, .. } = self;
        if !faults.is_empty() {
            return Err(faults);
        }
        said.other_files.extend(variables.secrets.iter().map(String::as_str));
        let mut upstream = said.take_server(variables.secrets).map_err(|fault| vec![fault])?;
        upstream = upstream.name(key.replace(char::is_control, " ")).inherit_env(said.inherited);
        upstream.confinement.inherits_all = said.inherits_all;
        upstream.rules = said.rules;
        upstream.scopes = said.scopes;
        upstream.allowed = said.allowed;
        upstream.overrides = said.overrides;
        upstream.fingerprint += &(canonical(&fields.to_string()) + &said.other_files);
        upstream.is_shared |= said.is_shared;
        upstream.is_per_session = said.is_per_session;
        upstream.has_portable_schemas = said.has_portable_schemas;
        match upstream.fault() {
            Some(why) => fault("shared", why).map_err(|fault| vec![fault]),
            None => Ok((said.prefix.unwrap_or(key.to_owned()), upstream)),
        }
    }

    fn add_all(&mut self, fields: &Fields) {
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            let added = self.add(name, value);
            self.faults.extend(added.err());
        }
    }

    fn add(&mut self, name: &str, value: &Value) -> Result<(), Fault> {
        match (plain(name).as_str(), value) {
            (
                "transport" | "command" | "requestinit" | "requestoptions" | "options",
                Value::Object(inner),
            ) => {
                self.add_all(inner);
            }
            ("type" | "transport" | "transporttype", _) => {
                self.said.kind = plain(&self.fixed(name, value)?)
            }
            ("command", Value::Array(words)) => {
                let Some((program, arguments)) = words.split_first() else { return Ok(()) };
                self.said.child.program = self.fixed(name, program)?;
                let arguments = self.texts(name, &arguments.into())?;
                self.said.child.arguments.splice(..0, arguments);
            }
            ("command" | "cmd" | "path", _) => self.said.child.program = self.fixed(name, value)?,
            ("args", _) => {
                let arguments = self.texts(name, value)?;
                self.said.child.arguments.extend(arguments);
            }
            ("cwd" | "workingdirectory", _) => {
                self.said.child.folder = Some(self.text(name, value)?)
            }
            ("env" | "environment" | "envs", _) => {
                let variables = self.map(name, value)?;
                self.said.child.environment.extend(variables);
            }
            ("envfile", _) => {
                let path = self.variables.workspace.join(self.fixed(name, value)?);
                let text = text_file::read(&path)
                    .or_else(|why| fault(name, format!("its `{name}` cannot be read: {why}")))?;
                self.said.other_files += &text;
                let variables = env_file::parse(&text).into_iter();
                self.said.from_env_file =
                    variables.map(|(name, value)| (name, Some(Text(vec![value])))).collect();
            }
            ("inheritenv", Value::Bool(all)) => self.said.inherits_all = *all,
            ("inheritenv" | "envvars" | "envkeys", _) => {
                let names = self.names(name, value)?;
                self.said.inherited.extend(names);
            }
            // In Gemini CLI, `httpUrl` wins.
            ("url", _) if self.said.url.is_some() => {}
            ("url" | "httpurl" | "serverurl" | "uri", _) => {
                self.said.url = Some((name.to_owned(), self.fixed(name, value)?))
            }
            ("headers" | "httpheaders", _) => {
                let headers = self.map(name, value)?.into_iter();
                self.said.headers.extend(headers.filter_map(|(name, value)| Some((name, value?))));
            }
            ("envhttpheaders", _) => {
                for (header, variable) in self.map(name, value)? {
                    let value = variable
                        .and_then(|variable| self.variables.read(&variable.for_caller(None)));
                    self.said.headers.extend(value.map(|value| (header, Text(vec![value]))));
                }
            }
            (field @ ("bearertoken" | "bearertokenenvvar"), Value::String(given)) => {
                let token =
                    if field == "bearertoken" { given.clone() } else { format!("${{{given}}}") };
                let header = self.text(name, &format!("Bearer {token}").into())?;
                self.said.headers.push(("Authorization".to_owned(), header));
            }
            ("oauth", Value::Bool(is_on)) => self.said.login = is_on.then(Login::default),
            ("oauth", Value::Object(settings)) => self.said.login = self.login(name, settings)?,
            ("openapi", _) => self.said.api.document = Some(self.fixed(name, value)?),
            ("baseurl", _) => self.said.api.base_url = Some(self.fixed(name, value)?),
            ("credentials", Value::Object(all)) => {
                for (scheme, secret) in all {
                    let secret = self.fixed(name, secret)?;
                    self.said.api.credentials.push((scheme.clone(), secret));
                }
            }
            ("prefix", _) => self.said.prefix = Some(self.fixed(name, value)?),
            ("portableschemas", _) => self.said.has_portable_schemas = flag(name, value)?,
            _ => self.add_restriction(name, value)?,
        }
        Ok(())
    }

    fn add_restriction(&mut self, name: &str, value: &Value) -> Result<(), Fault> {
        match (plain(name).as_str(), value) {
            ("disabled" | "enabled", _) => drop(flag(name, value)?),
            ("shared", _) => self.said.is_shared = flag(name, value)?,
            ("persession", _) => self.said.is_per_session = flag(name, value)?,
            ("scopes", _) => {
                let scopes = self.names(name, value)?;
                if !scopes.iter().all(|scope| is_scope(scope)) {
                    return fault(name, "a scope must be ASCII, with no spaces or quotes");
                }
                self.said.scopes.extend(scopes);
            }
            ("allow", _) => {
                let rules =
                    Rule::parse_all(self.names(name, value)?).or_else(|why| fault(name, why))?;
                self.said.allowed.push(rules);
            }
            ("overrides", _) if is_blank(value) => {}
            ("overrides", _) => {
                self.said.overrides =
                    overrides::read(name, value, &mut |text| self.fixed(name, text))?
            }
            // Goose writes an empty list for "all".
            ("availabletools", _) if is_blank(value) => {}
            ("includetools" | "allowedtools" | "enabledtools" | "availabletools", _) => {
                let names = self.names(name, value)?;
                self.said.rules.included.push(names);
            }
            (
                "excludetools" | "excludedtools" | "disabledtools" | "blockedtools" | "deniedtools",
                _,
            ) => {
                let names = self.names(name, value)?;
                self.said.rules.excluded.extend(names);
            }
            // A catalogue describes the tools with a list of objects.
            ("tools", Value::Array(tools)) if tools.iter().any(Value::is_object) => {
                for tool in tools {
                    self.add_tool(name, tool["name"].as_str().unwrap_or_default(), tool)?;
                }
            }
            ("tools", Value::Object(tools)) => {
                tools
                    .iter()
                    .try_for_each(|(tool, settings)| self.add_tool(name, tool, settings))?;
            }
            ("tools", Value::String(all)) if all == "*" => {}
            ("tools", _) => {
                let names = self.names(name, value)?;
                self.said.rules.included.push(names);
            }
            ("sandboxenabled" | "sandbox", Value::Bool(false)) => {}
            ("defaulttoolsapprovalmode", _) if needs_no_approval(value) => {}
            _ => match (
                restriction_in(name, value),
                meant_for(name).filter(|ours| plain(ours) != plain(name)),
            ) {
                (Some(_), Some(ours)) => {
                    return fault(
                        name,
                        format!("`{}` is not a field. Did you mean `{ours}`?", name.escape_debug()),
                    );
                }
                (Some(field), None) => return fault(name, cannot_honour(field)),
                (None, _) => {}
            },
        }
        Ok(())
    }

    /// The rest of what hosts have here is about their own browser step.
    fn login(&mut self, name: &str, settings: &Fields) -> Result<Option<Login>, Fault> {
        let mut login = Login::default();
        for (field, value) in settings.iter().filter(|(_, value)| !value.is_null()) {
            match (plain(field).as_str(), value) {
                ("enabled", Value::Bool(false)) => return Ok(None),
                ("clientid", _) => login.client_id = Some(self.fixed(name, value)?),
                ("clientsecret", _) => login.secret = Some(self.fixed(name, value)?),
                ("tokenexchange", _) => login.exchanges = flag(field, value)?,
                ("issuer", _) => login.issuer = Some(self.fixed(name, value)?),
                ("scope" | "scopes", Value::String(all)) => {
                    login.scopes.extend(all.split_whitespace().map(String::from));
                }
                ("scopes", _) => login.scopes.extend(self.names(name, value)?),
                _ => {}
            }
        }
        if login.secret.is_some() && login.issuer.is_none() {
            return fault(
                name,
                "its `clientSecret` would go to any issuer that the server names. Add `issuer`, with the URL of the one that it is for",
            );
        }
        if login.exchanges && (login.issuer.is_none() || login.client_id.is_none()) {
            return fault(
                name,
                "`tokenExchange` needs a `clientId`, and the `issuer` that users' tokens may be shown to",
            );
        }
        self.variables.secrets.extend(login.secret.clone());
        Ok(Some(login))
    }

    /// What the field `name` says of one tool.
    fn add_tool(&mut self, name: &str, tool: &str, settings: &Value) -> Result<(), Fault> {
        let mut others = settings.as_object().into_iter().flatten().filter(|(field, value)| {
            match plain(field).as_str() {
                "enabled" | "disabled" => !value.is_boolean(),
                "approvalmode" => !needs_no_approval(value),
                // FastMCP's transforms can hide an argument.
                "arguments" => value.is_object(),
                "inputschema" | "outputschema" | "parameters" | "annotations" | "meta" => false,
                _ => restriction_in(field, value).is_some(),
            }
        });
        if *settings == false || is_off(settings) {
            self.said.rules.excluded.push(tool.to_owned());
        } else if others.next().is_some() || !(settings.is_object() || *settings == true) {
            return fault(name, cannot_honour(name));
        }
        Ok(())
    }

    /// People write ports and switches without quotes.
    fn text(&mut self, name: &str, value: &Value) -> Result<Text, Fault> {
        let is_header = plain(name).ends_with("headers");
        let bare = match plain(name).as_str() {
            _ if self.is_geminis => Bare::Anywhere,
            // These may hold a script, whose variables are its shell's.
            "args" | "command" => Bare::AsWholeValue,
            _ => Bare::AsWord,
        };
        let text = match value {
            Value::String(text) if text.starts_with("~/") && !is_header => {
                format!("${{userHome}}{}", &text[1..])
            }
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return fault(name, format!("`{name}` has a value that is not text")),
        };
        self.variables.expand(&text, bare).or_else(|why| fault(name, why))
    }

    /// A text that is the same for every caller.
    fn fixed(&mut self, name: &str, value: &Value) -> Result<String, Fault> {
        match self.text(name, value)? {
            text if text.names_caller() => {
                fault(name, "`${caller}` can stand only in `args`, `env`, `cwd` and `headers`")
            }
            text => Ok(text.for_caller(None)),
        }
    }

    fn texts(&mut self, name: &str, value: &Value) -> Result<Vec<Text>, Fault> {
        items(name, value)?.iter().map(|item| self.text(name, item)).collect()
    }

    /// Codex may give a name as a member of an object.
    fn names(&mut self, name: &str, value: &Value) -> Result<Vec<String>, Fault> {
        items(name, value)?
            .iter()
            .map(|item| self.fixed(name, item.get("name").unwrap_or(item)))
            .collect()
    }

    fn map(&mut self, name: &str, value: &Value) -> Result<Vec<(String, Option<Text>)>, Fault> {
        let Value::Object(members) = value else {
            return if is_blank(value) {
                Ok(Vec::new())
            } else {
                fault(name, format!("`{name}` must be an object"))
            };
        };
        let member = |(key, value): (&String, &Value)| {
            Ok((key.clone(), (!value.is_null()).then(|| self.text(name, value)).transpose()?))
        };
        members.iter().map(member).collect()
    }
}

impl Said {
    fn take_server(&mut self, secrets: Vec<String>) -> Result<Upstream, Fault> {
        let mut child = std::mem::take(&mut self.child);
        if self.api.document.is_some() {
            if !child.program.is_empty() || self.url.is_some() || self.login.is_some() {
                return fault(
                    "openapi",
                    "an `openapi` entry has no `command`, `url` or `oauth`; say where the API is with `baseUrl`",
                );
            }
            let headers = std::mem::take(&mut self.headers);
            return std::mem::take(&mut self.api).into_upstream(&child.workspace, headers, secrets);
        }
        match (self.kind.as_str(), !child.program.is_empty(), self.url.take()) {
            ("", true, Some((field, _))) => {
                fault(&field, "it has both a `command` and a `url`; say which with `type`")
            }
            ("" | "stdio" | "local", true, _) => {
                child.environment.splice(..0, self.from_env_file.drain(..));
                // Cursor takes a whole command line here.
                let is_line = child.arguments.is_empty()
                    && !Path::new(&child.program).is_absolute()
                    && !child.workspace.join(&child.program).exists();
                if let Some((program, arguments)) = words_of(&child.program)
                    .split_first()
                    .filter(|_| is_line && child.program.contains(' '))
                {
                    child.arguments =
                        arguments.iter().map(|word| Text(vec![word.clone()])).collect();
                    child.program = program.clone();
                }
                Ok(child.into_upstream(secrets))
            }
            ("" | "http" | "sse" | "streamablehttp" | "remote", _, Some((field, url))) => {
                if !url.starts_with("http://") && !url.starts_with("https://") {
                    return fault(&field, "its URL must start with http:// or https://");
                }
                let login = self.login.take().map(|login| login.at(&url));
                let headers = std::mem::take(&mut self.headers);
                let mut upstream = server::remote(url, headers, secrets);
                upstream.login = login;
                Ok(upstream)
            }
            _ => fault(
                "type",
                "it needs a `command`, or a `url`, and any `type` must be `stdio`, `http` or `sse` to match",
            ),
        }
    }
}

fn needs_no_approval(mode: &Value) -> bool {
    mode == "auto" || mode == "approve"
}

fn flag(name: &str, value: &Value) -> Result<bool, Fault> {
    value.as_bool().map_or_else(|| fault(name, format!("`{name}` must be true or false")), Ok)
}

fn items<'a>(name: &str, value: &'a Value) -> Result<&'a Vec<Value>, Fault> {
    value.as_array().map_or_else(|| fault(name, format!("`{name}` must be a list")), Ok)
}
