//! An MCP endpoint at `/api/mcp`, inside an axum application. It takes an address to listen on.

use axum::routing::get;
use axum::{Extension, Router};
use mcpfn::http::{HttpRequest, Service};
use mcpfn::prelude::*;

#[derive(Clone)]
struct Region(&'static str);

/// Say where this request came from, and where it landed.
#[tool(read_only)]
async fn whereabouts(request: HttpRequest) -> String {
    let agent = request.header("user-agent").unwrap_or("an unknown client");
    let region = request.extensions().get().map_or("nowhere", |Region(name)| name);
    format!("From {agent}, served in {region}.")
}

#[tokio::main]
async fn main() -> Result<()> {
    let mcp = Service::new(server!().name("axum").build()?)?;
    let app = Router::new()
        .route("/", get("The MCP endpoint is /api/mcp."))
        .nest_service("/api", mcp)
        .layer(Extension(Region("eu-west")));

    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8000".into());
    let listener = tokio::net::TcpListener::bind(address).await?;
    eprintln!("listening on http://{}/api/mcp", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
