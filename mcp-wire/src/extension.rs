//! The names that the Apps and Skills extensions put on the wire.

use serde_json::Value;

/// The extension with which a tool shows a page in the host.
pub const APPS: &str = "io.modelcontextprotocol/ui";
/// What every page's URI starts with.
pub const PAGE_SCHEME: &str = "ui://";
/// The MIME type of a page.
pub const PAGE_MIME_TYPE: &str = "text/html;profile=mcp-app";
/// Where in a tool's `_meta` earlier hosts look for its page.
pub const OLD_PAGE_KEY: &str = "ui/resourceUri";

/// The extension with which a server ships instructions.
pub const SKILLS: &str = "io.modelcontextprotocol/skills";
/// Lists the skills.
pub const LIST_SKILLS: &str = "skills/list";
/// Gives one entry of that list.
pub const GET_SKILL: &str = "skills/get";
/// Lists what is in one folder of a skill.
pub const READ_DIRECTORY: &str = "resources/directory/read";

/// The URI of the page that a tool's `_meta` names.
pub fn page_in(meta: &Value) -> Option<&str> {
    meta["ui"]["resourceUri"].as_str().or(meta[OLD_PAGE_KEY].as_str())
}

/// Whether a tool's `_meta` keeps it from the model, so that only pages should call it.
pub fn is_app_only(meta: &Value) -> bool {
    let audience = meta["ui"]["visibility"].as_array();
    audience.is_some_and(|audience| audience.iter().all(|one| one != "model"))
}

/// The files that a skill's entry names, each with its `uri`, `digest` and `size`.
pub fn files_of(skill: &Value) -> &[Value] {
    skill["resources"].as_array().map_or(&[], Vec::as_slice)
}

/// The extension for events.
pub const EVENTS: &str = "io.modelcontextprotocol/events";
