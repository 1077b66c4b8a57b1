//! Takes a builder to a running server: builds it, starts a runtime, and serves stdio or HTTP.
//!
//! Both `run` and the command line end here, and this module knows of neither.

use std::future::poll_fn;
use std::io::IsTerminal;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use mcpfn_core::transport::{Draining, Runtime, drive};
use mcpfn_core::{Error, Result, Server};
#[cfg(feature = "http")]
use mcpfn_http::setup::Listen;
use mcpfn_stdio::{Pipes, signal_or};
use mcpfn_wire::shared::BoxFuture;
use tokio::runtime;
use tokio::time::Instant;

use crate::builder::Builder;

/// What a program does with its server. It yields the time by which the calls that are left should
/// end, if it has been waiting for them.
type Work = Box<dyn FnOnce(Server) -> BoxFuture<Result<Option<Instant>>> + Send>;

/// A server and its work, ready for a runtime.
pub(crate) struct Launch {
    work: BoxFuture<Result<()>>,
    runtime: fn() -> runtime::Builder,
}

const BLOCKED_RUNTIME: &str = "warning: `.run()` blocks the single-threaded runtime that called it, \
    so any connection or task that was made on that runtime will never answer. Write \
    `.run_async().await`, or make such things in `.state_with(..)`.";

impl Launch {
    /// One client needs no more than one thread, and is spared starting others.
    pub(crate) fn new<F>(
        builder: Builder,
        work: impl FnOnce(Server) -> F + Send + 'static,
    ) -> Launch
    where
        F: Future<Output = Result<Option<Instant>>> + Send + 'static,
    {
        let work: Work = Box::new(|server| Box::pin(work(server)));
        Launch::alone(Launch::with_server(builder, work))
    }

    /// Work that starts no server.
    pub(crate) fn alone(work: impl Future<Output = Result<()>> + Send + 'static) -> Launch {
        Launch { work: Box::pin(work), runtime: runtime::Builder::new_current_thread }
    }

    pub(crate) async fn run(self) -> Result<()> {
        self.work.await
    }

    /// Starts the server, does the work, and then runs the `on_stop` hooks whatever came of it.
    async fn with_server(builder: Builder, work: Work) -> Result<()> {
        let server = builder.start().await?;
        let outcome = beside_its_calls(work(server.clone())).await;
        let stopped = match outcome {
            Ok(Some(deadline))
                if !server.has_stop_hooks()
                    && (server.is_draining() || server.has_resumable_tasks()) =>
            {
                server.end_tasks_by(signal_or(deadline)).await;
                Ok(())
            }
            _ if !server.has_stop_hooks() => {
                server.end_tasks_by(std::future::ready(())).await;
                Ok(())
            }
            Ok(Some(deadline)) => server.shutdown_by(signal_or(deadline)).await,
            _ => server.shutdown().await,
        };
        if let (Err(_), Err(error)) = (&outcome, &stopped) {
            eprintln!("error: {error}");
        }
        outcome.and(stopped)
    }

    /// Does the work on a runtime of its own.
    pub(crate) fn run_blocking(self) -> Result<()> {
        let run = move || {
            let runtime = Arc::new((self.runtime)().enable_all().build()?);
            let outcome = drive(&runtime, self.work);
            // A plain `fn` that is still running cannot be stopped, and is not waited for.
            if let Some(runtime) = Arc::into_inner(runtime) {
                runtime.shutdown_timeout(Duration::from_millis(100));
            }
            outcome
        };
        let Ok(outer) = runtime::Handle::try_current() else { return run() };
        if outer.runtime_flavor() == runtime::RuntimeFlavor::CurrentThread {
            eprintln!("{BLOCKED_RUNTIME}");
        }
        // Under `#[tokio::main]`, this thread may not start another runtime.
        let ended = std::thread::scope(|scope| scope.spawn(run).join());
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Runs `work` on a thread that also runs the tasks which it spawns. A panic becomes its error.
async fn beside_its_calls<T: Send + 'static>(mut work: BoxFuture<Result<T>>) -> Result<T> {
    if runtime::Handle::current().runtime_flavor() != runtime::RuntimeFlavor::CurrentThread {
        return tokio::spawn(work).await?;
    }
    // A task could have the thread step out for a plain function only after a poll of the sockets.
    poll_fn(|cx| {
        catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx)))
            .unwrap_or_else(|_| Poll::Ready(Err(Error::msg("the server panicked"))))
    })
    .await
}

/// Serves standard input and output until the client leaves.
pub(crate) fn stdio(builder: Builder) -> Result<Launch> {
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
    Ok(Launch::new(builder, async |server| Ok(Some(pipes.serve(server).await?))))
}

/// Serves HTTP on every core until a signal asks the process to stop.
#[cfg(all(feature = "cli", feature = "http"))]
pub(crate) fn http(builder: Builder, listen: Listen) -> Launch {
    let runtime = || match std::thread::available_parallelism().map_or(1, usize::from) {
        1 => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    };
    let work = async move |server| listen_until_signal(listen, server).await;
    Launch { runtime, ..Launch::new(builder, work) }
}

/// Serves HTTP at `address` until a signal asks the process to stop, then shuts down gracefully. A
/// bare port means loopback, and any other address needs an [`Auth`](crate::http::Auth).
/// The URL is printed on stderr.
///
/// ```no_run
/// use mcpfn::prelude::*;
///
/// #[tokio::main(flavor = "current_thread")]
/// async fn main() -> Result<()> {
///     let server = server!().start().await?;
///     mcpfn::http::serve(server.clone(), "8000").await?;
///     server.shutdown().await
/// }
/// ```
#[cfg(feature = "http")]
pub async fn serve_http(server: Server, address: &str) -> Result<()> {
    listen_until_signal(Listen { address: address.to_owned(), ..Listen::default() }, server)
        .await?;
    Ok(())
}

#[cfg(feature = "http")]
async fn listen_until_signal(listen: Listen, server: Server) -> Result<Option<Instant>> {
    listen.serve(server, mcpfn_stdio::shutdown_signal()?, |due| Box::pin(signal_or(due))).await
}

/// Prints the error, if there is one, and gives the code for `main` to return.
pub(crate) fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
