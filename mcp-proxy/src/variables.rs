//! Expands the variables in a host's configuration, in the spellings of all the hosts.

use std::path::{MAIN_SEPARATOR_STR, Path};

pub(crate) struct Variables<'a> {
    /// The folder of the project that the file belongs to.
    pub workspace: &'a Path,
    pub environment: &'a dyn Fn(&str) -> Option<String>,
    /// The values that came from the environment.
    pub secrets: Vec<String>,
}

impl Variables<'_> {
    /// An error names the variable, and never quotes the text.
    pub(crate) fn expand(&mut self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        // `$NAME` is a variable only as a whole value, since a password may have a `$` in it.
        if let Some(value) =
            text.strip_prefix('$').filter(|name| is_name(name)).and_then(|name| self.read(name))
        {
            return Ok(value);
        }
        while let Some((before, rest)) = text.split_once("${") {
            let Some((inside, after)) = rest.split_once('}') else { break };
            expanded += before;
            expanded += &self.value_of(inside)?.unwrap_or_else(|| format!("${{{inside}}}"));
            text = after;
        }
        Ok(expanded + text)
    }

    /// `None` if `inside` is no variable of any host's, as in a shell's `${1%.*}`.
    fn value_of(&mut self, inside: &str) -> Result<Option<String>, String> {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = match name {
            "workspaceFolder" | "workspaceRoot" => {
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
        let unset = || format!("it needs the environment variable `{name}`, which is not set");
        value.or(default.map(String::from)).map(Some).ok_or_else(unset)
    }

    fn read(&mut self, name: &str) -> Option<String> {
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

    fn expand(text: &str) -> Result<String, String> {
        let environment = |name: &str| (name == "API_KEY").then(|| "${UNSET}".to_owned());
        Variables { workspace: Path::new("/work"), environment: &environment, secrets: Vec::new() }
            .expand(text)
    }

    #[test]
    fn each_piece_expands_once_whatever_is_beside_it() {
        let pieces = [
            ("${API_KEY}", "${UNSET}"),
            ("${env:API_KEY}", "${UNSET}"),
            ("${input:api-key}", "${UNSET}"),
            ("${UNSET:-a b}", "a b"),
            ("${workspaceFolder}", "/work"),
            ("${1%.*}", "${1%.*}"),
            ("pa$$word é}", "pa$$word é}"),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (text, expected): (String, String) =
                (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).unzip();
            assert_eq!(expand(&text), Ok(expected));
        }
        assert_eq!(expand("$API_KEY").unwrap(), "${UNSET}");
        assert!(expand("${UNSET}").unwrap_err().contains("`UNSET`"));
    }
}
