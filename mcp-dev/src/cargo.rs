//! Runs `cargo build`, and reads what it reports.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, io};

use mcpfn_client::relay::Group;
use mcpfn_wire::json::shorten;
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::sources::Sources;
use crate::stderr::{self, say};

/// The characters of the compiler's errors that a model is given.
const LONGEST_ERRORS: usize = 12_000;

/// What to build, and how to start it.
pub struct Project {
    manifest: PathBuf,
    cargo_flags: Vec<String>,
    pub(crate) arguments: Vec<String>,
}

/// One line of `--message-format json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    package_id: String,
    manifest_path: PathBuf,
    executable: Option<PathBuf>,
    message: Diagnostic,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Diagnostic {
    level: String,
    message: String,
    rendered: Option<String>,
}

impl Project {
    /// `place` is a Cargo.toml, or a folder in its package. `arguments` are for the server.
    pub fn new(
        place: &Path,
        cargo_flags: Vec<String>,
        arguments: Vec<String>,
    ) -> io::Result<Project> {
        let place = std::path::absolute(place)?;
        let manifest = match place.is_dir() {
            true => place
                .ancestors()
                .map(|folder| folder.join("Cargo.toml"))
                .find(|path| path.is_file()),
            false => place.is_file().then(|| place.clone()),
        };
        let missing = || {
            format!(
                "there is no Cargo.toml at {}; name one with `--manifest-path`",
                place.display()
            )
        };
        Ok(Project {
            manifest: manifest.ok_or_else(|| io::Error::other(missing()))?,
            cargo_flags,
            arguments,
        })
    }

    fn folder(&self) -> &Path {
        self.manifest.parent().unwrap_or(&self.manifest)
    }

    pub(crate) fn name(&self) -> String {
        self.folder().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Those that are known before any build.
    pub(crate) fn sources(&self) -> Sources {
        let settings = ["Cargo.toml", "Cargo.lock", ".cargo/config.toml", "rust-toolchain.toml"];
        let files =
            self.folder().ancestors().flat_map(|folder| settings.map(|name| folder.join(name)));
        Sources { folders: [self.folder().to_owned()].into(), files: files.collect() }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        // A desktop host has not read the shell's profile.
        let rustup = env::home_dir().map(|home| home.join(".cargo/bin"));
        let path = env::var_os("PATH").unwrap_or_default();
        command.envs(
            env::join_paths(env::split_paths(&path).chain(rustup)).map(|path| ("PATH", path)),
        );
        command.args(["build", "--message-format", "json", "--manifest-path"]).arg(&self.manifest);
        // Cargo and rustup look for their settings from there.
        command.args(&self.cargo_flags).current_dir(self.folder());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Gives the program, or a text for the model that says why there is none. It adds to `sources`.
    pub(crate) async fn build(&self, sources: &mut Sources) -> Result<PathBuf, String> {
        let mut cargo = Group::start(self.command())
            .map_err(|error| format!("cargo could not be started: {error}."))?;
        let (stdout, stderr) = (cargo.child.stdout().take(), cargo.child.stderr().take());
        let (mut programs, mut errors, mut last_words) = (Vec::new(), String::new(), String::new());
        let reading =
            async {
                let mut lines = BufReader::new(stdout?).split(b'\n');
                while let Ok(Some(line)) = lines.next_segment().await {
                    let report: Report = serde_json::from_slice(&line).unwrap_or_default();
                    let folder = report
                        .manifest_path
                        .parent()
                        .filter(|_| report.package_id.contains("path+file:"));
                    sources.folders.extend(folder.map(Path::to_owned));
                    sources.files.extend(report.message.missing_file().into_iter().flat_map(
                        |file| self.folder().ancestors().map(move |above| above.join(file)),
                    ));
                    programs.extend(report.executable);
                    let Some(text) = report.message.rendered else { continue };
                    say(&text);
                    if report.message.level.starts_with("error") {
                        errors += &text;
                    }
                }
                Some(())
            };
        tokio::join!(reading, stderr::copy(stderr, &mut last_words, |_| true));
        if !cargo.wait().await.is_ok_and(|status| status.success()) {
            let why = shorten(
                if errors.is_empty() { &last_words } else { &errors }.trim(),
                LONGEST_ERRORS,
            );
            return Err(format!(
                "The server in {} does not build. Mend this, save, and try again.\n\n{why}",
                self.folder().display()
            ));
        }
        let [program] = &programs[..] else {
            let names = Vec::from_iter(programs.iter().filter_map(|path| path.file_stem()));
            let why = format!(
                "Cargo built the programs {names:?}. Start `mcpfn dev` with `--bin`, `--example` or `--package`, to name one."
            );
            say(&why);
            return Err(why);
        };
        sources.add_those_of(program);
        Ok(program.clone())
    }
}

impl Diagnostic {
    /// What `include_str!` did not find, from the root of the workspace. The compiler has no field for it.
    fn missing_file(&self) -> Option<&str> {
        Some(self.message.strip_prefix("couldn't read `")?.split_once('`')?.0)
    }
}
