//! Does what the command line asks of a builder.

use mcpfn_command::cli::about::About;
use mcpfn_command::cli::action::Action;
use mcpfn_command::cli::args::{self, Args, Serving};
use mcpfn_command::cli::{describe, invoke, ship, terminal};
use mcpfn_core::Result;
use mcpfn_core::transport::Runtime;
use mcpfn_stdio::Pipes;

use crate::builder::Builder;
use crate::launch::{self, Launch};

pub(crate) fn parse(builder: &Builder) -> Args {
    let info = |key: &str| builder.plan.settings.info[key].as_str().unwrap_or_default();
    args::parse(info("name"), info("version"))
}

/// What to launch for `args`. A command that needs no runtime is run here and now.
pub(crate) fn interpret(mut builder: Builder, args: Args) -> Result<Option<Launch>> {
    terminal::log_to_stderr();
    let (serving, action) = args::checked(args)?;
    builder.stores.is_unused = matches!(action, Some(Action::Ship(_) | Action::Describe(_)));
    Ok(Some(match action {
        None if serving.http.is_some() => http(builder, serving)?,
        None => launch::stdio(builder)?,
        Some(Action::Ship(shipping)) => {
            return ship::run(&about(builder)?, &shipping, &serving).map(|()| None);
        }
        Some(Action::Describe(report)) => {
            let server = builder.build()?;
            if server.sources().is_empty() {
                return describe::this_server(&server, &report).map(|()| None);
            }
            Launch::alone(describe::with_upstreams(server, report))
        }
        Some(Action::Invoke(invocation)) => {
            // No later call could ask for another page.
            builder.plan.settings.give_whole_results();
            // The port may be that of a server which is running.
            #[cfg(feature = "metrics")]
            builder.metrics.take();
            // As when it serves, what a tool prints goes to stderr, and stays out of the result.
            let pipes = Pipes::take()?;
            Launch::new(builder, async move |server| {
                mcpfn_core::transport::open_store(&server)?;
                invoke::on_this_server(&server, &invocation, pipes).await.map(|()| None)
            })
        }
        #[cfg(feature = "inspect")]
        Some(Action::Inspect(inspection)) => {
            Launch::alone(mcpfn_command::cli::inspect::this_program(inspection))
        }
        #[cfg(not(feature = "inspect"))]
        Some(Action::Inspect(_)) => crate::bail!(
            "`inspect` needs mcpfn's `inspect` feature. Turn that on, or run `mcpfn inspect` on this program"
        ),
    }))
}

fn about(builder: Builder) -> Result<About> {
    let settings = &builder.plan.settings;
    Ok(About {
        package: builder.package,
        variables: builder.variables.clone(),
        is_dynamic: settings.dynamic,
        info: settings.info.clone(),
        public_url: builder.public_url(),
        server: builder.build()?,
    })
}

#[cfg(feature = "http")]
fn http(builder: Builder, serving: Serving) -> Result<Launch> {
    use mcpfn_http::setup::Listen;
    use mcpfn_http::{Auth, Options};

    let flags = serving.allowed_hosts.iter().fold(Options::new(), Options::allow_host);
    let flags = serving.public_url.iter().fold(flags, Options::public_url);
    let flags = if serving.is_open { flags.auth(Auth::none()) } else { flags };
    Ok(launch::http(builder, Listen { address: serving.http.unwrap_or_default(), flags }))
}

#[cfg(not(feature = "http"))]
fn http(_: Builder, _: Serving) -> Result<Launch> {
    crate::bail!("`--http` needs mcpfn's `http` feature")
}
