//! `mcpfn login` and `mcpfn logout`, and the flags with which any command logs in.

use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command};
use mcpfn::client::{Client, OAuth, SavedLogins};
use mcpfn::{Result, bail};

use crate::serve::flag;

pub(crate) const FLAGS: [&str; 3] = ["client-id", "issuer", "redirect-uri"];

pub(crate) fn flags() -> [Arg; 3] {
    let [id, issuer, redirect] = FLAGS;
    [
        flag(id, "ID")
            .help("Log in as this registered client. Put any secret in MCPFN_CLIENT_SECRET"),
        flag(issuer, "URL").help("Log in only at this issuer. A client with a secret needs it"),
        flag(redirect, "URL").help("The client's redirect URI, if the issuer wants one port"),
    ]
}

pub(crate) fn settings(matches: &ArgMatches) -> Result<OAuth> {
    let [id, issuer, redirect] = FLAGS.map(|name| matches.get_one::<String>(name));
    let secret =
        std::env::var("MCPFN_CLIENT_SECRET").ok().filter(|text| id.is_some() && !text.is_empty());
    if secret.is_some() && issuer.is_none() {
        bail!(
            "MCPFN_CLIENT_SECRET would go to any issuer that the server names. Add `--issuer URL`."
        );
    }
    let oauth = OAuth::new().store(SavedLogins).client_id_comes_from("--client-id");
    let oauth = id.into_iter().fold(oauth, OAuth::client_id);
    let oauth = secret.into_iter().fold(oauth, OAuth::secret);
    let oauth = issuer.into_iter().fold(oauth, OAuth::issuer);
    Ok(redirect.into_iter().fold(oauth, OAuth::redirect_uri))
}

pub(crate) fn commands() -> [Command; 2] {
    let url = Arg::new("url").value_name("URL").required(true).help("The server's URL");
    let scope = flag("scope", "SCOPE").action(clap::ArgAction::Append).help("Ask for this scope");
    [
        Command::new("login")
            .about("Log in to a server, for later commands and the gateway")
            .arg(scope),
        Command::new("logout").about("Revoke and forget the login to a server"),
    ]
    .map(|command| command.arg(&url).args(flags()))
}

pub(crate) fn log_in(matches: &ArgMatches) -> Result<ExitCode> {
    let url = url_in(matches);
    let oauth =
        settings(matches)?.scopes(matches.get_many::<String>("scope").into_iter().flatten());
    finish(async {
        let client = Client::builder().oauth(oauth.clone()).connect(url).await?;
        // Some servers let anyone connect.
        let listed = client.tools().await;
        client.close().await;
        listed?;
        if !oauth.is_logged_in(url).await? {
            bail!("the server did not ask for a login");
        }
        Ok("Logged in.")
    })
}

pub(crate) fn log_out(matches: &ArgMatches) -> Result<ExitCode> {
    let (url, oauth) = (url_in(matches), settings(matches)?);
    finish(async {
        if !oauth.is_logged_in(url).await? {
            return Ok(
                "No login is saved for that URL. If you gave `--client-id` to log in, give it here too.",
            );
        }
        oauth.log_out(url).await?;
        Ok("Logged out.")
    })
}

fn url_in(matches: &ArgMatches) -> &str {
    matches.get_one::<String>("url").map_or("", |url| url.trim())
}

fn finish(work: impl Future<Output = Result<&'static str>>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    eprintln!("{}", runtime.block_on(work)?);
    Ok(ExitCode::SUCCESS)
}
