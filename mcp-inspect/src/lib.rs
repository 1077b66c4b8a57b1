//! The inspector of [mcpfn](https://docs.rs/mcpfn): a page in the browser, in which a developer tries
//! a server. Depend on `mcpfn` with its `inspect` feature, not on this crate.
//!
//! This process is the server's client. The page sends it commands, and follows its journal.

mod apps;
mod catalog;
mod commands;
mod connection;
mod journal;
mod liveness;
mod questions;
mod runs;
mod site;
mod util;

use std::net::Ipv4Addr;
use std::sync::Arc;

pub use connection::Target;
use tokio::net::TcpListener;

use commands::Commands;
use connection::Inspector;
use site::Site;
use util::Result;

/// The browser keeps what was typed for each port, so the same one is preferred every time.
const USUAL_PORT: u16 = 6290;
const PORTS_TRIED: u16 = 20;

/// Serves the page until `stop`.
pub async fn run(
    target: Target,
    port: Option<u16>,
    opens_browser: bool,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let listener = listen(port).await?;
    let inspector = Arc::new(Inspector::new(target));
    let site = Arc::new(Site::new(Commands::new(inspector.clone()), listener.local_addr()?.port()));
    println!("{}", site.url());
    eprintln!("Anybody who has that URL can use the server. Ctrl-C stops the inspector.");
    if opens_browser && open::that_detached(site.url_for_one_use()).is_err() {
        eprintln!("No browser could be opened, so open the URL yourself.");
    }
    inspector.connect(None);
    tokio::select! {
        () = site.serve(listener) => {}
        () = stop => {}
    }
    inspector.close().await;
    Ok(())
}

async fn listen(chosen: Option<u16>) -> Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    if let Some(port) = chosen {
        return bind(port)
            .await
            .map_err(|error| format!("cannot listen on port {port}: {error}").into());
    }
    for port in USUAL_PORT..USUAL_PORT + PORTS_TRIED {
        if let Ok(listener) = bind(port).await {
            return Ok(listener);
        }
    }
    Ok(bind(0).await?)
}
