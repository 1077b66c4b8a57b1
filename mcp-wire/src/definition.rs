//! The entries of a server's lists, and its capabilities.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::extension::{PAGE_MIME_TYPE, files_of, page_in};
use crate::kind::Kind;
use crate::method::Method;

crate::open_objects! {
    /// A function that the model can call.
    Tool {
        /// What it is called by.
        name: String = "name",
        /// A name for people to read.
        title: Option<String> = "title",
        /// What it does, for the model.
        description: Option<String> = "description",
        /// The JSON Schema of its arguments.
        input_schema: Value = "inputSchema",
        /// The JSON Schema of its structured content.
        output_schema: Option<Value> = "outputSchema",
        /// What the server says of its effects.
        annotations: ToolHints = "annotations",
        /// What extensions add.
        meta: Value = "_meta",
    }

    /// What a server says of a tool's effects. It may not be true.
    ToolHints {
        /// It changes nothing.
        read_only: Option<bool> = "readOnlyHint",
        /// It may destroy something.
        destructive: Option<bool> = "destructiveHint",
        /// A repeated call has no further effect.
        idempotent: Option<bool> = "idempotentHint",
        /// It reaches things outside the server.
        open_world: Option<bool> = "openWorldHint",
    }

    /// Content that a client can read.
    Resource {
        /// Where it is read.
        uri: String = "uri",
        /// Its name.
        name: String = "name",
        /// A name for people to read.
        title: Option<String> = "title",
        /// What it holds.
        description: Option<String> = "description",
        /// The type of its content.
        mime_type: Option<String> = "mimeType",
        /// The bytes of its content.
        size: Option<u64> = "size",
    }

    /// The resources whose URIs have one form.
    ResourceTemplate {
        /// That form, such as `notes://{id}`.
        uri_template: String = "uriTemplate",
        /// Its name.
        name: String = "name",
        /// A name for people to read.
        title: Option<String> = "title",
        /// What they hold.
        description: Option<String> = "description",
        /// The type of their content.
        mime_type: Option<String> = "mimeType",
    }

    /// A message template that a user picks.
    Prompt {
        /// What it is asked for by.
        name: String = "name",
        /// A name for people to read.
        title: Option<String> = "title",
        /// What it is for.
        description: Option<String> = "description",
        /// The texts that it is filled in with.
        arguments: Vec<PromptArgument> = "arguments",
    }

    /// One argument of a [`Prompt`].
    PromptArgument {
        /// Its name.
        name: String = "name",
        /// What it means.
        description: Option<String> = "description",
        /// Whether it must be given.
        required: bool = "required",
    }

    /// What a server offers.
    ServerCapabilities {
        /// It has tools.
        tools: Option<ListCapability> = "tools",
        /// It has resources.
        resources: Option<ListCapability> = "resources",
        /// It has prompts.
        prompts: Option<ListCapability> = "prompts",
        /// It suggests values for arguments.
        completions: Option<Value> = "completions",
        /// It sends log messages.
        logging: Option<Value> = "logging",
        /// It has the tasks of revision 2025-11-25.
        tasks: Option<Value> = "tasks",
        /// It has events, as a draft of their extension said it.
        events: Option<Value> = "events",
        /// The settings of each extension that it has.
        extensions: Map<String, Value> = "extensions",
        /// The settings of features that no specification has.
        experimental: Map<String, Value> = "experimental",
    }

    /// What a server offers for one kind of item.
    ListCapability {
        /// It tells of changes to the list.
        list_changed: bool = "listChanged",
        /// Its resources can be subscribed to.
        subscribe: bool = "subscribe",
    }
}

/// An entry of one of a server's lists: a [`Tool`], a [`Resource`], a [`ResourceTemplate`] or a
/// [`Prompt`].
pub trait Definition: DeserializeOwned {
    /// The method that lists them.
    const LIST: &str;
}

impl Definition for Tool {
    const LIST: &str = "tools/list";
}

impl Definition for Resource {
    const LIST: &str = "resources/list";
}

impl Definition for ResourceTemplate {
    const LIST: &str = "resources/templates/list";
}

impl Definition for Prompt {
    const LIST: &str = "prompts/list";
}

/// Whether a server with these capabilities should be asked for this list. Some have tools
/// without saying so.
pub fn has_list(capabilities: &ServerCapabilities, method: Method) -> bool {
    match method {
        Method::ListTools => true,
        Method::ListPrompts => capabilities.prompts.is_some(),
        Method::ListEvents => capabilities.extensions.contains_key(crate::extension::EVENTS),
        _ => capabilities.resources.is_some(),
    }
}

/// The schema of the arguments of another server's item.
pub fn input_schema(kind: Kind, definition: &Value) -> Value {
    if matches!(kind, Kind::Tool | Kind::Event) && definition["inputSchema"].is_object() {
        return definition["inputSchema"].clone();
    }
    let prompt: Prompt = serde_json::from_value(definition.clone()).unwrap_or_default();
    let arguments = prompt.arguments.iter().filter(|argument| !argument.name.is_empty());
    let names = |argument: &PromptArgument| argument.name.clone();
    let properties: Value =
        arguments.clone().map(|argument| (names(argument), json!({"type": "string"}))).collect();
    let required: Value = arguments.filter(|argument| argument.required).map(names).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// The resources that a server names without listing them, as it may for pages and skills.
pub fn unlisted_resources(tools: &[Tool], skills: &[Value], listed: &[Resource]) -> Vec<Resource> {
    let resource = |uri: &str, name: &str, mime_type: Option<&str>| Resource {
        uri: uri.to_owned(),
        name: name.to_owned(),
        mime_type: mime_type.map(String::from),
        ..Resource::default()
    };
    let pages = tools.iter().filter_map(|tool| page_in(&tool.meta));
    let pages = pages.map(|uri| resource(uri, uri, Some(PAGE_MIME_TYPE)));
    let heads = skills.iter().filter_map(|skill| {
        let text = |key: &str| skill["frontmatter"][key].as_str();
        let uri = skill["uri"].as_str()?;
        let head = resource(uri, text("name").unwrap_or(uri), Some("text/markdown"));
        Some(Resource { description: text("description").map(String::from), ..head })
    });
    let files = skills.iter().flat_map(files_of).filter_map(|file| file["uri"].as_str());
    let files = files.map(|uri| resource(uri, uri.rsplit('/').next().unwrap_or(uri), None));
    let mut known: HashSet<_> = listed.iter().map(|resource| resource.uri.clone()).collect();
    let is_new = |named: &Resource| !named.uri.contains('{') && known.insert(named.uri.clone());
    pages.chain(heads).chain(files).filter(is_new).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_lost_whatever_a_member_holds() {
        let values = [json!(null), json!(0), json!("x"), json!(false), json!([1]), json!({"a": 1})];
        let keys = ["name", "title", "inputSchema", "outputSchema", "annotations", "x-new"];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let member =
                |_| (random.choice(keys).unwrap(), random.choice(&values).unwrap().clone());
            let sent: Value = (0..4).map(member).collect();
            let tool: Tool = serde_json::from_value(sent.clone()).unwrap();
            assert_eq!(tool.title.as_deref(), sent["title"].as_str());
            assert_eq!(json!(tool), sent);
        }
    }
}
