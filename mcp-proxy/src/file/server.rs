//! How an entry's server is reached.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::process::Command;

use mcpfn_client::ClientBuilder;
use mcpfn_client::relay::located;
use mcpfn_core::{Caller, Error, Result};

use crate::caller_name::Text;
use crate::secrets;
use crate::upstream::Upstream;

#[derive(Clone, Default)]
pub(super) struct Child {
    pub program: String,
    pub arguments: Vec<Text>,
    /// What a relative `folder` is relative to.
    pub workspace: PathBuf,
    pub folder: Option<Text>,
    /// `None` unsets a variable.
    pub environment: Vec<(String, Option<Text>)>,
}

impl Child {
    pub(super) fn into_upstream(self, mut secrets: Vec<String>) -> Upstream {
        let plain = |text: &Text| text.for_caller(None);
        let values = || self.environment.iter().filter_map(|(_, value)| value.as_ref());
        secrets.extend(secrets::in_arguments(&Vec::from_iter(self.arguments.iter().map(plain))));
        secrets.extend(values().map(plain));
        let names_caller =
            self.arguments.iter().chain(&self.folder).chain(values()).any(Text::names_caller);
        let mut upstream = Upstream::for_any_caller(move |builder, caller| {
            let command = self.command(caller.as_ref());
            async { Ok(builder.spawn(command?).await?) }
        });
        upstream.names_caller = names_caller;
        upstream.secrets = secrets.into_iter().collect();
        upstream
    }

    fn command(&self, caller: Option<&Caller>) -> Result<Command> {
        let folder =
            self.folder.as_ref().map(|folder| self.workspace.join(folder.for_caller(caller)));
        let is_path = Path::new(&self.program).components().count() > 1;
        let program = folder.as_ref().filter(|_| is_path).map(|folder| folder.join(&self.program));
        let mut command = Command::new(program.unwrap_or_else(|| located(&self.program)));
        command.args(self.arguments.iter().map(|argument| argument.for_caller(caller)));
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value.for_caller(caller)),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = folder {
            if self.folder.as_ref().is_some_and(Text::names_caller) {
                make_folder(&folder)?;
            } else if !folder.is_dir() {
                // The system would say only that something was not found.
                return Err(Error::msg(format!(
                    "Its `cwd`, {}, is not a folder.",
                    folder.display()
                )));
            }
            command.current_dir(folder);
        }
        Ok(command)
    }
}

fn make_folder(folder: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let failure =
        |error| Error::msg(format!("The folder {} cannot be made: {error}.", folder.display()));
    builder.recursive(true).create(folder).map_err(failure)
}

pub(super) fn remote(
    url: String,
    headers: Vec<(String, Text)>,
    mut secrets: Vec<String>,
) -> Upstream {
    secrets.extend(secrets::in_url(&url));
    let values = headers.iter().map(|(_, value)| value.for_caller(None));
    secrets.extend(values.filter_map(|value| value.split_whitespace().last().map(String::from)));
    let names_caller = headers.iter().any(|(_, value)| value.names_caller());
    let mut upstream = Upstream::for_any_caller(move |builder, caller| {
        let with_header = |builder: ClientBuilder, (name, value): &(String, Text)| {
            builder.header(name, &value.for_caller(caller.as_ref()))
        };
        let connecting = headers.iter().fold(builder, with_header).connect(url.clone());
        async { Ok(connecting.await?) }
    });
    upstream.names_caller = names_caller;
    upstream.secrets = secrets.into_iter().collect();
    upstream
}
