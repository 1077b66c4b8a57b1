//! A server's items as the commands show them, whether it is this program or another.

use mcpfn_client::Client;
use mcpfn_core::catalog::ItemDetails;
use mcpfn_core::transport::{Runtime, local_caller};
use mcpfn_core::{ItemInfo, Kind, Result, Server};
use mcpfn_schema::lint::{Outline, untyped_arguments};
use mcpfn_wire::definition::{has_list, input_schema, unlisted_resources};
use mcpfn_wire::method::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub struct Described {
    pub name: String,
    pub version: String,
    pub items: Vec<Entry>,
}

#[derive(Clone)]
pub struct Entry {
    pub kind: Kind,
    /// Its URI, or else its name.
    pub key: String,
    pub definition: Value,
    /// The schema of its arguments in few keywords.
    pub simplified_schema: Value,
    /// The schema that its arguments are held to.
    pub enforced_schema: Value,
    pub scopes: Vec<String>,
    pub requires_task: bool,
    /// Its entry in `skills/list`, if it is a SKILL.md.
    pub skill: Option<Value>,
    /// Whether the person who runs the command would find it in its list.
    pub is_visible: bool,
    /// Names it, and where it comes from, for a message.
    pub origin: String,
    /// What the lints say of it.
    pub problems: Vec<String>,
}

impl Described {
    pub fn of_server(server: &Server) -> Described {
        let items = server.items().iter().map(|item| Entry::of_item(server, item)).collect();
        Described { name: server.name().to_owned(), version: server.version().to_owned(), items }
    }

    /// What another server publishes. It fails if any of its lists does.
    pub async fn of_client(client: &Client) -> Result<Described> {
        let has = |method| has_list(client.server_capabilities(), method);
        let tools = client.tools().await?;
        let prompts = if has(Method::ListPrompts) { client.prompts().await? } else { Vec::new() };
        let (mut resources, mut templates) = (Vec::new(), Vec::new());
        if has(Method::ListResources) {
            (resources, templates) = (client.resources().await?, client.templates().await?);
        }
        let skills = client.skills().await?;
        let unlisted = unlisted_resources(&typed(&tools), &skills, &typed(&resources));
        resources.extend(unlisted.iter().map(|resource| json!(resource)));

        let info = |key: &str| client.server_info()[key].as_str().unwrap_or_default().to_owned();
        let name = info("name");
        let mut items = Vec::new();
        for (kind, field, definitions) in [
            (Kind::Tool, "name", tools),
            (Kind::Resource, "uri", resources),
            (Kind::Resource, "uriTemplate", templates),
            (Kind::Prompt, "name", prompts),
            (Kind::Event, "name", client.events().await?),
        ] {
            for definition in definitions {
                let Some(key) = definition[field].as_str().map(String::from) else { continue };
                let skill = skills.iter().find(|skill| skill["uri"] == key).cloned();
                items.push(Entry { skill, ..Entry::of_listed(&name, kind, key, definition) });
            }
        }
        Ok(Described { name, version: info("version"), items })
    }
}

/// How an event is delivered depends on how its server is run.
fn without_delivery(mut definition: Value) -> Value {
    definition.as_object_mut().map(|members| members.shift_remove("delivery"));
    definition
}

fn typed<T: DeserializeOwned>(definitions: &[Value]) -> Vec<T> {
    definitions.iter().flat_map(T::deserialize).collect()
}

impl Entry {
    pub fn description(&self) -> Option<&str> {
        self.definition["description"].as_str()
    }

    fn of_item(server: &Server, item: &ItemInfo) -> Entry {
        let (kind, name, description) = (item.kind(), item.name(), item.description());
        let untyped_arguments = item.untyped_arguments();
        let mut problems = Outline { kind, name, description, untyped_arguments }.problems();
        problems.extend(item.hidden_error_type(server).map(|name| {
            format!(
                "the model cannot read the messages of its error type, `{name}`; put `#[derive(ToolError)]` on an error enum of yours, or return `mcpfn::Result`"
            )
        }));
        Entry {
            kind,
            key: item.key().to_owned(),
            definition: without_delivery(item.definition()),
            simplified_schema: item.simplified_schema(),
            enforced_schema: item.enforced_schema(),
            scopes: item.scopes().to_vec(),
            requires_task: item.requires_task(),
            skill: item.skill(Some(&local_caller())).cloned(),
            is_visible: server.shows(item, Some(&local_caller())),
            origin: item.origin(),
            problems,
        }
    }

    fn of_listed(server: &str, kind: Kind, key: String, definition: Value) -> Entry {
        let schema = input_schema(kind, &definition);
        let description = definition["description"].as_str();
        let untyped_arguments = untyped_arguments(&schema);
        Entry {
            problems: Outline { kind, name: &key, description, untyped_arguments }.problems(),
            origin: format!("{kind} `{}` of `{}`", key.escape_debug(), server.escape_debug()),
            kind,
            key,
            definition: without_delivery(definition),
            simplified_schema: schema.clone(),
            enforced_schema: schema,
            scopes: Vec::new(),
            requires_task: false,
            skill: None,
            is_visible: true,
        }
    }
}
