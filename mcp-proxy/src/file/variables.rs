//! Expands the variables in a host's configuration, in the spellings of all the hosts.

use std::path::{MAIN_SEPARATOR_STR, Path};

use crate::caller_name::Text;
use crate::text_file;

mcpfn_wire::error_enum! {
    /// It names the variable, and never quotes the text.
    pub(super) enum Unexpanded {
        Unset { name: String } => "it needs the environment variable `{name}`, which is not set",
        File { why: String } => "the file in its `{{file:..}}` cannot be read: {why}",
    }
}

/// Where `$NAME`, without braces, is a variable. It is one only if it is set, since a password or a
/// script may have a `$` in it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bare {
    AsWholeValue,
    AsWord,
    Anywhere,
}

pub(super) struct Variables<'a> {
    /// The folder of the project that the file belongs to.
    pub workspace: &'a Path,
    /// The file's own folder.
    pub folder: &'a Path,
    pub environment: &'a dyn Fn(&str) -> Option<String>,
    /// The values that came from the environment.
    pub secrets: Vec<String>,
}

impl Variables<'_> {
    pub(super) fn expand(&mut self, whole: &str, bare: Bare) -> Result<Text, Unexpanded> {
        let (mut pieces, mut piece) = (Vec::new(), String::new());
        let mut rest = whole;
        while let Some(at) = rest.find(['$', '{']) {
            piece += &rest[..at];
            let before = &whole[..whole.len() - rest.len() + at];
            rest = &rest[at..];
            let braced = |start: &str| rest.strip_prefix(start)?.split_once('}');
            let (value, after) = if let Some(("caller", after)) = braced("${") {
                pieces.push(std::mem::take(&mut piece));
                (Some(String::new()), after)
            } else if let Some((inside, after)) = braced("${").or_else(|| braced("{env:")) {
                (self.value_of(inside)?, after)
            } else if let Some((path, after)) = braced("{file:") {
                (Some(self.contents_of(path)?), after)
            } else {
                let after =
                    rest[1..].trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
                let name = &rest[1..rest.len() - after.len()];
                let is_in_place = match bare {
                    Bare::AsWholeValue => before.is_empty() && after.is_empty(),
                    Bare::AsWord => before.is_empty() || before.ends_with([' ', '=', ':', '/']),
                    Bare::Anywhere => true,
                };
                let is_variable = rest.starts_with('$') && is_in_place && is_name(name);
                (is_variable.then(|| self.read(name)).flatten(), after)
            };
            piece += value.as_deref().unwrap_or(&rest[..rest.len() - after.len()]);
            rest = after;
        }
        pieces.push(piece + rest);
        Ok(Text(pieces))
    }

    fn contents_of(&mut self, path: &str) -> Result<String, Unexpanded> {
        let in_home = path.strip_prefix("~/").zip(std::env::home_dir());
        let path = in_home.map_or_else(|| self.folder.join(path), |(rest, home)| home.join(rest));
        let contents =
            text_file::read(&path).map_err(|why| Unexpanded::File { why: why.to_string() })?;
        self.secrets.push(contents.trim().to_owned());
        Ok(contents.trim().to_owned())
    }

    /// `None` if `inside` is no variable of any host's, as in a shell's `${1%.*}`.
    fn value_of(&mut self, inside: &str) -> Result<Option<String>, Unexpanded> {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = match name {
            "workspaceFolder" | "workspaceRoot" => {
                return Ok(Some(self.workspace.display().to_string()));
            }
            // A host sets these for a plugin, an extension or a project.
            "CLAUDE_PLUGIN_ROOT" | "CLAUDE_PROJECT_DIR" | "extensionPath" | "workspacePath"
                if (self.environment)(name).is_none() =>
            {
                return Ok(Some(self.workspace.display().to_string()));
            }
            "workspaceFolderBasename" => {
                return Ok(self.workspace.file_name().map(|name| name.display().to_string()));
            }
            "userHome" => return Ok(std::env::home_dir().map(|home| home.display().to_string())),
            "pathSeparator" | "/" => return Ok(Some(MAIN_SEPARATOR_STR.to_owned())),
            _ => match name.strip_prefix("input:") {
                // VS Code would ask a person, and here there is none.
                Some(id) => id.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
                None => name.strip_prefix("env:").unwrap_or(name).to_owned(),
            },
        };
        if !is_name(&name) {
            return Ok(None);
        }
        let value = self.read(&name).filter(|value| !value.is_empty() || default.is_none());
        value.or(default.map(String::from)).map(Some).ok_or(Unexpanded::Unset { name })
    }

    pub(super) fn read(&mut self, name: &str) -> Option<String> {
        (self.environment)(name).inspect(|value| self.secrets.push(value.clone()))
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str, bare: Bare) -> Result<String, Unexpanded> {
        let environment = |name: &str| (name == "API_KEY").then(|| "${caller}".to_owned());
        let (workspace, environment) = (Path::new("/work"), &environment);
        let mut variables =
            Variables { workspace, folder: workspace, environment, secrets: Vec::new() };
        Ok(variables.expand(text, bare)?.0.join("ADA"))
    }

    #[test]
    fn each_piece_expands_once_whatever_is_beside_it() {
        let pieces = [
            ("${API_KEY}", "${caller}"),
            ("${env:API_KEY}", "${caller}"),
            ("{env:API_KEY}", "${caller}"),
            ("${input:api-key}", "${caller}"),
            ("Bearer $API_KEY ", "Bearer ${caller} "),
            ("${caller}", "ADA"),
            (r#"{"a": "b$API_KEY"}"#, r#"{"a": "b$API_KEY"}"#),
            ("${UNSET:-a b}", "a b"),
            ("${workspaceFolder}", "/work"),
            ("${1%.*}", "${1%.*}"),
            ("pa$$word é}", "pa$$word é}"),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (text, expected): (String, String) =
                (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).unzip();
            assert_eq!(expand(&text, Bare::AsWord).unwrap(), expected);
        }
        assert_eq!(expand("$API_KEY", Bare::AsWholeValue).unwrap(), "${caller}");
        assert_eq!(expand("echo $API_KEY", Bare::AsWholeValue).unwrap(), "echo $API_KEY");
        assert!(expand("${UNSET}", Bare::AsWord).unwrap_err().to_string().contains("`UNSET`"));
    }
}
