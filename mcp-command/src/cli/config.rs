//! `config HOST`: what adds this server to a host. It edits no file.
//!
//! People pipe the snippet, so it has stdout to itself, and the notes go to stderr.

use mcpfn_core::{Result, Server};
use mcpfn_wire::host::with_host;

use super::about::About;
use super::args::{Serving, words_before};
use super::hosts::{self, Setup};
use super::public_url;
use super::terminal::print;

pub(super) fn run(about: &About, host: &str, args: &Serving) -> Result<()> {
    let name = entry_name(&about.server);
    let in_code = about.public_url.as_deref().map(public_url::with_path);
    let Some(url) = url(in_code.clone(), args) else {
        let program = std::env::current_exe()?.to_string_lossy().into_owned();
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
