//! Runs a server as a whole program.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use mcpfn_core::support::BoxFuture;
use mcpfn_stdio::Pipes;
use tokio::runtime;

use crate::{Builder, Result, Server};

impl Builder {
    /// Reads the command line and does what it says, on a runtime of its own. With no arguments
    /// it serves stdio; `--help` lists the rest. Without the `cli` feature it always serves stdio.
    #[must_use = "return it from `main`, so that a failure is the program's exit code"]
    pub fn run(self) -> ExitCode {
        #[cfg(feature = "cli")]
        return crate::cli::run(self);
        #[cfg(not(feature = "cli"))]
        exit_code(match std::env::args_os().any(|argument| argument == "--http") {
            true => Err(crate::Error::msg("`--http` needs mcpfn's `cli` and `http` features")),
            false => self.run_stdio(),
        })
    }

    pub(crate) fn run_stdio(self) -> Result<()> {
        if std::io::stdin().is_terminal() {
            let hint = if cfg!(feature = "cli") {
                " Try `list`, `call NAME key=value`, or `--help`."
            } else {
                ""
            };
            let name = self.plan.settings.info["name"].as_str().unwrap_or_default();
            eprintln!(
                "{name} is an MCP server, waiting for a client on stdin.{hint} Ctrl-C stops it."
            );
        }
        let pipes = Pipes::take()?;
        // One client needs no more than one thread, and is spared starting others.
        self.run_on(runtime::Builder::new_current_thread(), |server| {
            Box::pin(async { Ok(pipes.serve(server).await?) })
        })
    }

    /// Builds the server, runs its hooks, and then `work`.
    pub(crate) fn run_on(
        mut self,
        mut runtime: runtime::Builder,
        work: impl FnOnce(Server) -> BoxFuture<Result<()>> + Send,
    ) -> Result<()> {
        let hooks = std::mem::take(&mut self.hooks);
        let server = self.build()?;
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
}

pub(crate) fn exit_code(outcome: Result<()>) -> ExitCode {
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
pub(crate) async fn listen(
    server: Server,
    address: &str,
    public_url: Option<String>,
) -> Result<()> {
    let address = with_host(address);
    let listener = tokio::net::TcpListener::bind(&address).await.map_err(|error| {
        let hint = if error.kind() == std::io::ErrorKind::InvalidInput {
            "; write a port, or HOST:PORT"
        } else {
            ""
        };
        crate::Error::msg(format!("cannot listen on `{address}`: {error}{hint}"))
    })?;
    let (local, signal) = (listener.local_addr()?, mcpfn_stdio::shutdown_signal()?);
    let service = mcpfn_http::Service::standalone(server.clone(), local, public_url)?;
    eprintln!("{} is listening on http://{local}/mcp", server.name());
    service.serve(listener, signal).await;
    Ok(())
}

/// A bare port means loopback.
#[cfg(any(feature = "cli", feature = "http"))]
pub(crate) fn with_host(address: &str) -> String {
    let port = address.trim().trim_start_matches(':').parse::<u16>();
    port.map_or_else(|_| address.trim().to_owned(), |port| format!("127.0.0.1:{port}"))
}
