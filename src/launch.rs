//! Takes a builder to a running server: builds it, starts a runtime, and serves stdio or HTTP.
//!
//! Both `run` and the command line end here, and this module knows of neither.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use mcpfn_core::support::BoxFuture;
use mcpfn_core::{Result, Server};
use mcpfn_stdio::Pipes;
use tokio::runtime;

use crate::builder::Builder;

/// Serves standard input and output until the client leaves.
pub fn stdio(builder: Builder) -> Result<()> {
    if std::io::stdin().is_terminal() {
        let hint = if cfg!(feature = "cli") {
            " Try `list`, `call NAME key=value`, or `--help`."
        } else {
            ""
        };
        let name = builder.plan.settings.info["name"].as_str().unwrap_or_default();
        eprintln!("{name} is an MCP server, waiting for a client on stdin.{hint} Ctrl-C stops it.");
    }
    let pipes = Pipes::take()?;
    // One client needs no more than one thread, and is spared starting others.
    on_runtime(builder, runtime::Builder::new_current_thread(), |server| {
        Box::pin(async { Ok(pipes.serve(server).await?) })
    })
}

/// Serves HTTP on every core until a signal asks the process to stop.
#[cfg(all(feature = "cli", feature = "http"))]
pub fn http(builder: Builder, address: String, public_url: Option<String>) -> Result<()> {
    let runtime = match std::thread::available_parallelism().map_or(1, usize::from) {
        1 => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    };
    on_runtime(builder, runtime, |server| {
        Box::pin(async move { listen(server, &address, public_url).await })
    })
}

/// Builds the server, starts `runtime`, and runs the `on_start` hooks and then `work` on it.
pub fn on_runtime(
    mut builder: Builder,
    mut runtime: runtime::Builder,
    work: impl FnOnce(Server) -> BoxFuture<Result<()>> + Send,
) -> Result<()> {
    let hooks = std::mem::take(&mut builder.hooks);
    let server = builder.build()?;
    let run = move || {
        let runtime = runtime.enable_all().build()?;
        let outcome = runtime.block_on(async {
            for hook in hooks {
                hook(server.clone()).await?;
            }
            // As a task, it runs beside the calls that it spawns.
            tokio::spawn(work(server)).await?
        });
        // A plain `fn` that is still running cannot be stopped, and is not waited for.
        runtime.shutdown_timeout(Duration::from_millis(100));
        outcome
    };
    // Under `#[tokio::main]`, this thread may not start another runtime.
    match runtime::Handle::try_current() {
        Ok(_) => std::thread::scope(|scope| scope.spawn(run).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => run(),
    }
}

/// Prints the error, if there is one, and gives the code for `main` to return.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

/// Serves HTTP at `address` until a signal asks the process to stop, then shuts down gracefully.
/// A bare port means loopback. The URL is printed on stderr.
#[cfg(feature = "http")]
pub async fn serve_http(server: Server, address: &str) -> Result<()> {
    listen(server, address, None).await
}

#[cfg(feature = "http")]
async fn listen(server: Server, address: &str, public_url: Option<String>) -> Result<()> {
    let address = with_host(address);
    let listener = tokio::net::TcpListener::bind(&address).await.map_err(|error| {
        let hint = if error.kind() == std::io::ErrorKind::InvalidInput {
            "; write a port, or HOST:PORT"
        } else {
            ""
        };
        mcpfn_core::Error::msg(format!("cannot listen on `{address}`: {error}{hint}"))
    })?;
    let local = listener.local_addr()?;
    let signal = mcpfn_stdio::shutdown_signal()?;
    let service = mcpfn_http::Service::standalone(server.clone(), local, public_url)?;
    eprintln!("{} is listening on http://{local}/mcp", server.name());
    service.serve(listener, signal).await;
    Ok(())
}

/// A bare port means loopback.
#[cfg(any(feature = "cli", feature = "http"))]
pub fn with_host(address: &str) -> String {
    let port = address.trim().trim_start_matches(':').parse::<u16>();
    port.map_or_else(|_| address.trim().to_owned(), |port| format!("127.0.0.1:{port}"))
}
