//! What `config`, `registry` and `bundle` say of a server, from its builder and its Cargo.toml.

use mcpfn_core::{Result, Server};
use serde_json::Value;

use super::args::words_before;
use crate::env_var::EnvVar;
use crate::package::Package;

pub struct About {
    pub server: Server,
    pub package: Package,
    pub variables: Vec<EnvVar>,
    /// Whether it was told that it may add items as it runs.
    pub is_dynamic: bool,
    /// What the server tells a client of itself.
    pub info: Value,
    /// The one in its HTTP options.
    pub public_url: Option<String>,
}

impl About {
    /// Its description on one line, for a `command` that publishes it.
    pub fn published_description(&self, command: &str) -> Result<String> {
        let description = self.info["description"].as_str().unwrap_or(self.package.description);
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        if description.is_empty() {
            bail!(
                "`{command}` needs a description of the server; add `description` to Cargo.toml, or call `.description(..)`"
            );
        }
        if words_before(command).iter().any(|word| is_programs_flag(word)) {
            eprintln!(
                "warning: a host will start the server with no arguments; take its settings from variables that you declare with `.env(..)`"
            );
        }
        Ok(description)
    }

    /// The package's name, or for a server that `server!` did not make, its own.
    pub fn package_name(&self) -> &str {
        given(self.package.name).unwrap_or(self.server.name())
    }

    pub fn website(&self) -> Option<&str> {
        self.info["websiteUrl"].as_str().or(given(self.package.homepage))
    }
}

fn is_programs_flag(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("--public-url")
}

pub fn given(field: &str) -> Option<&str> {
    (!field.is_empty()).then_some(field)
}

/// Both formats want a member left out, and not null.
pub fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null());
    }
    object
}
