#![cfg_attr(all(doc, not(doctest)), doc = mcpfn_macros::manual_page!("README.md"))]
#![cfg_attr(any(not(doc), doctest), doc = include_str!("../README.md"))]
#![warn(missing_docs, unreachable_pub)]

pub mod app;
#[cfg(feature = "audit")]
mod audit_file;
mod builder;
#[cfg(feature = "cli")]
mod cli;
mod large;
mod launch;
mod oversight;
#[allow(missing_docs)]
mod registry;
mod run;
#[cfg(feature = "skills")]
mod skills;
mod stores;
pub mod testing;
#[cfg(feature = "proxy")]
mod upstreams;
#[cfg(feature = "webhooks")]
mod webhooks;

#[cfg(feature = "audit")]
pub use audit_file::AuditFile;
pub use builder::Builder;
#[cfg(feature = "cli")]
#[doc(inline)]
pub use mcpfn_command::cli::args::Args;
#[doc(inline)]
pub use mcpfn_command::env_var::EnvVar;
#[doc(inline)]
pub use mcpfn_core::{
    Annotations, Answer, AskError, Audio, Base64, Blob, BuildError, Call, Caller, ClientInfo,
    Completion, Content, Context, Ctx, Error, Handle, History, Icon, Image, Inject, Item, ItemInfo,
    Kind, Limits, Listed, LogLevel, Message, Notifier, Output, Page, RelativePath, Result,
    Revision, Root, Sampled, Sampling, SchemaStyle, Server, SessionState, Since, State, Structured,
    ToolUse, Transform,
};
#[doc(inline)]
pub use mcpfn_macros::{ToolError, data, event, mcp, prompt, resource, tool, uri};
#[cfg(feature = "openapi")]
#[doc(no_inline)]
pub use openapi::OpenApi;
#[doc(no_inline)]
pub use serde_json::{Value, json};
#[cfg(feature = "skills")]
pub use skills::Skills;
#[doc(no_inline)]
pub use tokio::{join, spawn, time::sleep, try_join};

/// What most servers need: `use mcpfn::prelude::*;`.
pub mod prelude {
    #[doc(no_inline)]
    pub use std::process::ExitCode;

    // The macros' output names this crate `mcpfn`, whatever the dependency is called.
    #[doc(hidden)]
    pub use crate as mcpfn;
    #[doc(no_inline)]
    pub use crate::{
        Answer, Audio, Blob, Caller, Completion, Content, Ctx, Error, Image, LogLevel, Message,
        Output, Result, State, ToolError, Value, bail, data, event, json, mcp, prompt, resource,
        server, tool, uri,
    };
}

/// Calling other servers, of any revision and over any transport. Start with [`client::Client`].
#[cfg(feature = "client")]
pub mod client {
    #[doc(inline)]
    pub use mcpfn_client::{
        Answer, BoxError, Call, Change, Client, ClientBuilder, Declined, Elicitation, Error,
        ErrorKind, Event, IdentityProvider, Limits, Log, OAuth, Program, Progress, Reply, Result,
        SavedLogins, Subscription, Task, TokenStore, Traffic, Watch, WatchRequest, Watched,
    };
    #[doc(inline)]
    pub use mcpfn_schema::offered::{ModelSchema, UnusableSchema};
    #[doc(inline)]
    pub use mcpfn_wire::definition::{
        Definition, ListCapability, Prompt, PromptArgument, Resource, ResourceTemplate,
        ServerCapabilities, Tool, ToolHints,
    };
}

/// Running a server's commands, such as `list` and `call`, on any other server.
#[cfg(feature = "inspect")]
pub mod command {
    #[doc(inline)]
    pub use mcpfn_command::cli::remote::{RemoteCommand, Target};
    #[doc(inline)]
    pub use mcpfn_command::cli::terminal::harmless;
}

/// Keeping what replicas share in a store of your own, with [`Builder::store`].
pub mod store {
    #[doc(inline)]
    pub use mcpfn_store::backend::{
        Backend, Condition, Delivery, Entry, Inbox, Outcome, Record, StoreError, Table, Write,
    };
    #[doc(inline)]
    pub use mcpfn_store::{contract::check_contract, memory::Memory};
}

/// Serving a REST API's operations as tools, with [`Builder::openapi`].
#[cfg(feature = "openapi")]
pub mod openapi {
    #[doc(inline)]
    pub use mcpfn_openapi::{OpenApi, Operation, Secret};
}

/// Serving the items of other servers, with [`Builder::proxy`].
#[cfg(feature = "proxy")]
pub mod proxy {
    #[doc(inline)]
    pub use mcpfn_proxy::{Check, Upstream, check_file, check_file_with_lock, from_file};
}

/// Serving over standard input and output, or any other pair of byte streams.
pub mod stdio {
    #[doc(inline)]
    pub use mcpfn_stdio::{Peer, serve, serve_as, serve_on};
}

/// Serving over HTTP, alone or inside another application.
#[cfg(feature = "http")]
pub mod http {
    #[doc(inline)]
    pub use mcpfn_http::{Auth, Body, HttpRequest, Options, Service};

    #[cfg(feature = "login")]
    #[doc(inline)]
    pub use {mcpfn_core::login::ProviderToken, mcpfn_http::Provider};

    pub use crate::launch::serve_http as serve;
}

/// A [`Builder`] that has the calling package's name and version, and its annotated functions.
///
/// `server!()` holds every annotated function of the package. `server!(notes, admin::reset)` holds
/// only those of the modules, crates, types and functions that it names. To add those of a library
/// from another package, write `server!(crate, library)`.
///
/// ```
/// use mcpfn::prelude::*;
///
/// /// Add two numbers.
/// #[tool]
/// fn add(a: i64, b: i64) -> i64 {
///     a + b
/// }
///
/// fn main() -> Result<()> {
///     let server = server!(add).name("calculator").build()?;
///     assert_eq!(server.items()[0].name(), "add");
///     Ok(())
/// }
/// ```
#[macro_export]
macro_rules! server {
    ($($($segment:ident)::+),* $(,)?) => {
        $crate::__private::builder(
            $crate::__package!(),
            ::core::module_path!(),
            &[$($crate::__private::Selector {
                path: &[$(::core::stringify!($segment)),+],
                function: $crate::__function_at!($($segment)::+),
            }),*],
        )
    };
}

/// The definition of one annotated function, as a server would list it: a [`Value`] with its name,
/// description and schemas. It needs no server, and no state.
///
/// A second argument chooses the [`SchemaStyle`] of a tool's input schema.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::{SchemaStyle, definition};
///
/// /// Add two numbers.
/// #[tool]
/// fn add(a: i64, b: Option<i64>) -> i64 {
///     a + b.unwrap_or(0)
/// }
///
/// assert_eq!(definition!(add)["description"], "Add two numbers.");
/// let strict = definition!(add, SchemaStyle::OpenAiStrict);
/// assert_eq!(strict["inputSchema"]["required"], json!(["a", "b"]));
/// ```
///
/// # Panics
///
/// If the function is not annotated, or has a fault that would keep a server from starting.
#[macro_export]
macro_rules! definition {
    ($function:path $(,)?) => {
        $crate::__private::definition_of(&$function, ::core::option::Option::None)
    };
    ($function:path, $style:expr $(,)?) => {
        $crate::__private::definition_of(&$function, ::core::option::Option::Some($style))
    };
}

/// Embeds a folder of skills in the program, as [`Skills`]. The path starts at the package's
/// Cargo.toml. A fault in any skill fails the build.
///
/// ```
/// let skills = mcpfn::skills!("examples/conformance/skills");
/// ```
#[cfg(feature = "skills")]
#[macro_export]
macro_rules! skills {
    ($folder:literal $(,)?) => {
        $crate::__private::embedded_skills($crate::__private::skill_files!($folder))
    };
}

/// Returns an [`Error`] written for the model, formatted as by `format!`.
///
/// ```
/// use mcpfn::prelude::*;
///
/// /// Divide one number by another.
/// #[tool]
/// fn divide(a: f64, b: f64) -> Result<f64> {
///     if b == 0.0 {
///         bail!("{a} cannot be divided by zero. Choose another `b`.");
///     }
///     Ok(a / b)
/// }
///
/// assert!(divide(1.0, 0.0).is_err());
/// ```
#[macro_export]
macro_rules! bail {
    ($($format:tt)+) => {
        return ::core::result::Result::Err($crate::Error::msg(::std::format!($($format)+)).into())
    };
}

/// What the macros' output uses. None of it is stable.
#[doc(hidden)]
pub mod __private {
    pub use mcpfn_command::package::{Package, record, record_size};
    pub use mcpfn_core::generated::returns::Returns;
    pub use mcpfn_core::generated::*;
    #[cfg(feature = "skills")]
    pub use mcpfn_macros::skill_files;
    pub use mcpfn_schema::bounds::{Bounds, VariantAliases, keep_in_place, limit};
    pub use mcpfn_schema::facts::{CheckedFields, Facts, Known, Probe};
    pub use mcpfn_schema::parameters::Argument;
    pub use mcpfn_schema::patch::{deserialize_present, mark_clearable};
    pub use mcpfn_schema::shown::Shown;
    pub use mcpfn_wire::expansion::expand;
    pub use mcpfn_wire::syntax::{name_fault, refuse, template_fault};
    pub use {linkme, schemars, serde};

    pub use crate::registry::{
        MODULE_DEFAULTS, ModuleDefaults, NotFunction, REGISTRY, Registration, Selector, builder,
        definition_of, type_id_of,
    };
    #[cfg(feature = "skills")]
    pub use crate::skills::embedded_skills;

    pub mod fallbacks {
        pub use mcpfn_core::generated::returns::{
            BoxedError as _, DataLeaf as _, IteratorLeaf as _, NotOption as _, NotResult as _,
            OtherError as _, OtherLeaf as _, OwnError as _, StreamLeaf as _, TextError as _,
        };
        pub use mcpfn_core::generated::tool_error::{
            BoxedField as _, ListedField as _, PlainField as _,
        };
        pub use mcpfn_schema::{facts::Unknown as _, shown::NotShown as _};
    }
}

#[cfg(all(doc, not(doctest)))]
pub mod manual;
