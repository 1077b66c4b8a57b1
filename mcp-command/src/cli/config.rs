//! `config HOST`: what adds this server to a host. It edits no file.
//!
//! People pipe the snippet, so it has stdout to itself, and the notes go to stderr.

use std::env::{self, consts::EXE_SUFFIX};
use std::path::Path;

use mcpfn_core::{Context, Result, Server};
use mcpfn_wire::host::with_host;

use super::about::{About, given};
use super::args::{Serving, words_before};
use super::hosts::{self, Setup};
use super::public_url;
use super::terminal::print;
use crate::env_var::value_of;

pub(super) fn run(about: &About, host: &str, args: &Serving) -> Result<()> {
    let name = entry_name(&about.server);
    let in_code = about.public_url.as_deref().map(public_url::with_path);
    let Some(url) = url(in_code.clone(), args) else {
        let program = env::current_exe()?.to_string_lossy().into_owned();
        let flags = words_before("config");
        show(hosts::over_stdio(host, &name, &program, &flags)?)?;
        for variable in &about.variables {
            let verb = if variable.is_required { "needs" } else { "can use" };
            eprintln!("The server {verb} {}: {}", variable.name, variable.description);
        }
        if !flags.is_empty() {
            eprintln!(
                "The host starts the server in a folder of its own choosing, so make any path absolute."
            );
        }
        if let Some(url) = in_code {
            eprintln!("To have the host connect to {url} instead, add `--http` and a port.");
        }
        return Ok(());
    };
    if host == "claude-desktop" && !public_url::may_be_public(&url) {
        bail!(
            "Claude Desktop's connectors call from Anthropic's servers, which need a public HTTPS URL and cannot use {url}. \
             Leave out `--http` and `--public-url` to have Claude start this program itself, \
             or put the server behind a proxy or a tunnel and give that address as `--public-url`."
        );
    }
    show(hosts::over_http(host, &name, &url)?)
}

/// An entry that starts `mcpfn dev` on this program's package.
pub(super) fn for_dev(about: &About, host: &str) -> Result<()> {
    let folder =
        given(about.package.folder).map(String::from).or_else(|| value_of("CARGO_MANIFEST_DIR"));
    let folder = folder.context(
        "a release build does not know where its sources are; run this with `cargo run`",
    )?;
    let (own, path) = (env::current_exe()?, env::var_os("PATH").unwrap_or_default());
    // A desktop host does not have the shell's PATH.
    let mut places =
        env::split_paths(&path).map(|folder| folder.join(format!("mcpfn{EXE_SUFFIX}")));
    let program = places.find(|place| place.is_absolute() && place.is_file());
    if program.is_none() {
        eprintln!(
            "warning: the `mcpfn` program is not on PATH; install the crate mcpfn-cli, and run this again"
        );
    }
    let kind = if own.parent().is_some_and(|folder| folder.ends_with("examples")) {
        "--example"
    } else {
        "--bin"
    };
    let manifest = Path::new(&folder).join("Cargo.toml");
    let name = own.file_stem().unwrap_or_default().to_string_lossy();
    let mut flags = ["dev", "--manifest-path", &manifest.to_string_lossy(), kind, &name]
        .map(String::from)
        .to_vec();
    let arguments = words_before("config");
    flags.extend((!arguments.is_empty()).then(|| "--".to_owned()).into_iter().chain(arguments));
    let program = program.unwrap_or_else(|| "mcpfn".into());
    show(hosts::over_stdio(host, &entry_name(&about.server), &program.to_string_lossy(), &flags)?)?;
    eprintln!("If the server needs features, add `--features` after `dev`.");
    Ok(())
}

fn show(setup: Setup) -> Result<()> {
    print(setup.snippet + "\n")?;
    eprintln!("{}\n{}", setup.place, setup.extras);
    Ok(())
}

/// The server's name, in the few characters that the strictest hosts allow.
fn entry_name(server: &Server) -> String {
    let name = server.name().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let name = name.trim_matches('-');
    if name.is_empty() { "server".to_owned() } else { name.to_lowercase() }
}

fn url(in_code: Option<String>, args: &Serving) -> Option<String> {
    if let Some(url) = &args.public_url {
        return Some(public_url::with_path(url));
    }
    let address = with_host(args.http.as_ref()?);
    if let Some(url) = in_code {
        return Some(url);
    }
    // A server can listen on every interface, but a client must name one.
    let address = match address.rsplit_once(':') {
        Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
        Some(("[::]", port)) => format!("[::1]:{port}"),
        _ => address,
    };
    Some(format!("http://{address}/mcp"))
}
