//! The attribute macros of [mcpfn](https://docs.rs/mcpfn). Depend on `mcpfn`, not on this crate.
//!
//! They check a signature and emit a registration and a call shim; the logic is in the runtime.
//! Their output names `mcpfn` by a relative path, which the prelude also provides, so that a
//! renamed dependency works.

mod arg;
mod checks;
mod conditional;
mod data;
mod defaults;
mod docs;
mod enclosing;
mod expand;
mod link;
mod manual;
mod methods;
mod model;
mod options;
mod page;
mod prose;
mod section;
#[cfg(feature = "skills")]
mod skills;
mod spelling;
mod tool_error;

use options::Kind;
use proc_macro::TokenStream;
use proc_macro2::Span;
use quote::{format_ident, quote};

/// Makes a function a tool, which the model can call.
///
/// The doc comment becomes the tool's description, and the parameters become its input schema. If
/// the function returns data and not text or other content, the return type becomes its output
/// schema. The function can be plain or async, and you can still call it yourself.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// Repeat a word.
/// #[tool(read_only, timeout = "5s")]
/// fn repeat(
///     /// The word to repeat.
///     word: &str,
///     #[arg(default = 2, min = 1, max = 10)] times: usize,
/// ) -> String {
///     word.repeat(times)
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(repeat).build()?).await;
/// assert_eq!(client.call("repeat", json!({"word": "ha"})).await?.text(), "haha");
/// assert!(client.call("repeat", json!({"word": "ha", "times": 50})).await?.is_error());
/// # Ok(()) }) }
/// ```
///
/// # Options
///
/// The attribute takes `name`, `title`, `description`, `rename_all`, `read_only`, `destructive`,
/// `idempotent`, `open_world`, `timeout`, `scopes`, `tags`, `task`, `resume`, `poll_interval`,
/// `input_schema`, `output_schema`, `schema_style`, `app`, `app_only`, `icon`, `icons` and `meta`.
///
/// A parameter takes a doc comment, and `#[arg(..)]` with `default`, `rename`, `title`, `example`,
/// `min`, `max`, `min_len`, `max_len`, `pattern`, `each`, `parse`, `header` or `flatten`.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    function(Kind::Tool, options, item)
}

/// Makes a function a resource, which a client can read at a URI, or at each URI that a template
/// matches.
///
/// The template's variables, written `{name}`, `{+name}` or `{?first,second}`, are the function's
/// parameters. Return `None` for "resource not found".
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// One note.
/// #[resource("notes://{id}", mime_type = "text/markdown")]
/// fn note(id: usize) -> Option<String> {
///     ["Buy milk.", "Call Ann."].get(id).map(|text| text.to_string())
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(note).build()?).await;
/// assert_eq!(client.read("notes://1").await?.text(), "Call Ann.");
/// assert!(client.read("notes://9").await.is_err());
/// # Ok(()) }) }
/// ```
///
/// # Options
///
/// After the URI, the attribute takes `name`, `title`, `description`, `mime_type`, `size`,
/// `annotations`, `ttl`, `public_cache`, `scopes`, `tags`, `list`, `icon`, `icons` and `meta`. A
/// `ui://` resource, which is an app's page, also takes `connect_domains`, `resource_domains`,
/// `frame_domains`, `base_uri_domains`, `permissions` and `border`.
///
/// A parameter also takes `#[arg(complete = f)]`, which names a function that suggests values.
#[proc_macro_attribute]
pub fn resource(options: TokenStream, item: TokenStream) -> TokenStream {
    function(Kind::Resource, options, item)
}

/// Makes a function a prompt: a template for messages, which the user picks and fills in.
///
/// Return text for one message from the user, or a `Vec<Message>` for a conversation.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// Ask for a code review.
/// #[prompt(title = "Review code")]
/// fn review(code: &str, #[arg(default = "clarity")] focus: &str) -> String {
///     format!("Review this for {focus}: {code}")
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(review).build()?).await;
/// let reply = client.prompt("review", json!({"code": "x += 1"})).await?;
/// assert_eq!(reply.text(), "Review this for clarity: x += 1");
/// # Ok(()) }) }
/// ```
///
/// # Options
///
/// The attribute takes `name`, `title`, `description`, `rename_all`, `scopes`, `tags`, `icon`,
/// `icons` and `meta`.
///
/// A parameter also takes `#[arg(complete = f)]`, which names a function that suggests values.
#[proc_macro_attribute]
pub fn prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    function(Kind::Prompt, options, item)
}

/// Makes a function an event, which clients can subscribe to. The function says whether a payload is for one
/// subscriber. Its first parameter is that payload, and the rest are the subscriber's arguments, or injected.
///
/// ```
/// use mcpfn::prelude::*;
///
/// #[data]
/// struct Comment {
///     project: String,
/// }
///
/// /// A comment was added to a project.
/// #[event]
/// fn comment_added(comment: &Comment, project: &str) -> bool {
///     comment.project == project
/// }
/// # fn main() {}
/// ```
///
/// `ctx.emit(&comment)` sends one. With `#[event(history)]`, the function is instead asked for what came after
/// a cursor, and returns a `History`.
#[proc_macro_attribute]
pub fn event(options: TokenStream, item: TokenStream) -> TokenStream {
    function(Kind::Event, options, item)
}

/// Lets you put `#[tool]`, `#[resource]` and `#[prompt]` on the methods of an `impl` block.
///
/// `&self` is the value of that type that was passed to `Builder::state`.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// struct Greeter {
///     greeting: &'static str,
/// }
///
/// #[mcp]
/// impl Greeter {
///     /// Greet someone.
///     #[tool]
///     fn greet(&self, name: &str) -> String {
///         format!("{}, {name}!", self.greeting)
///     }
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let server = server!(Greeter).state(Greeter { greeting: "Hello" }).build()?;
/// let client = Client::connect(&server).await;
/// assert_eq!(client.call("greet", json!({"name": "Ann"})).await?.text(), "Hello, Ann!");
/// # Ok(()) }) }
/// ```
///
/// # Options
///
/// On an `impl` block or an inline module, it gives defaults to the items inside: `scopes` and
/// `tags`, which add to their own, and the hints `read_only`, `destructive`, `idempotent` and
/// `open_world`, which a tool can override.
#[proc_macro_attribute]
pub fn mcp(options: TokenStream, item: TokenStream) -> TokenStream {
    if let Ok(module) = syn::parse::<syn::ItemMod>(item.clone()) {
        let beside = defaults::of_module(options.into(), &module);
        return TokenStream::from_iter([
            item,
            beside.unwrap_or_else(syn::Error::into_compile_error).into(),
        ]);
    }
    let misplaced = "`#[mcp]` goes on an `impl` block, or on an inline module";
    expand_item("mcp", options, item, misplaced, methods::expand)
}

/// The URI of a resource, as a `String`: `uri!(function, values..)`.
///
/// Give one value for each variable, in the order of the template. Each has the type of its
/// parameter, and is percent-encoded. Name the function by a path that reaches it where it is
/// defined, as in `uri!(files::attachment, ..)`, or import its module with `*`.
///
/// ```
/// use mcpfn::prelude::*;
///
/// /// A file that is attached to an issue.
/// #[resource("issues://{id}/files/{name}")]
/// fn attachment(id: u64, name: &str) -> String {
///     format!("The file {name} of issue {id}.")
/// }
///
/// assert_eq!(uri!(attachment, 7, "my notes #1.txt"), "issues://7/files/my%20notes%20%231.txt");
/// ```
#[proc_macro]
pub fn uri(input: TokenStream) -> TokenStream {
    link::call(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets a struct or an enum be an argument or a result. It derives `Serialize`, `Deserialize` and
/// `JsonSchema`, and needs no dependency on serde or schemars.
///
/// ```
/// use mcpfn::prelude::*;
///
/// #[data]
/// #[serde(rename_all = "camelCase")]
/// struct Order {
///     /// The code in the catalog.
///     product_code: String,
///     #[arg(default = 1, min = 1, max = 99)]
///     quantity: u32,
/// }
///
/// /// Place an order.
/// #[tool]
/// fn place(order: Order) -> String {
///     format!("Ordered {} of {}.", order.quantity, order.product_code)
/// }
///
/// # fn main() {
/// let schema = &mcpfn::definition!(place)["inputSchema"]["properties"]["order"];
/// assert_eq!(schema["required"], json!(["productCode"]));
/// # }
/// ```
///
/// # Options
///
/// `#[data(input)]` leaves out `Serialize`, and `#[data(output)]` leaves out `Deserialize`.
/// `#[serde(..)]` works beneath the attribute.
///
/// A field takes `#[arg(..)]` with `default`, `rename`, `title`, `example`, `min`, `max`, `min_len`,
/// `max_len`, `pattern`, `each`, `parse` or `flatten`. A variant takes `#[arg(title = "..")]`.
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_item("data", options, item, "`#[data]` goes on a struct or an enum", data::expand)
}

/// Lets the model read the messages of your error enum, or struct. It goes beside a derive or an
/// impl of `std::error::Error`, such as thiserror's.
///
/// A variant shows its own message, unless it wraps another error, which may hold secrets. The model
/// then reads that error only if it was written for the model too. To choose for yourself, put
/// `#[tool_error(..)]` on the variant:
///
/// | Option | What the client gets |
/// |---|---|
/// | `show` | Its message, without those of its causes. |
/// | `hide` | Only a reference to the server's log. |
/// | `not_found` | Its message. From a resource it is "resource not found", and from a prompt -32602. |
/// | `invalid_arguments` | Its message. From a resource or a prompt it is -32602. |
///
/// ```
/// use mcpfn::prelude::*;
///
/// #[derive(Debug, thiserror::Error, ToolError)]
/// enum NoteError {
///     #[error("There is no note {0}.")]
///     #[tool_error(not_found)]
///     NoNote(u64),
///     #[error("the disk failed")]
///     Disk(#[from] std::io::Error),
/// }
/// ```
#[proc_macro_derive(ToolError, attributes(tool_error))]
pub fn tool_error(item: TokenStream) -> TokenStream {
    tool_error::expand(item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The files of a folder of skills, for `skills!`.
#[cfg(feature = "skills")]
#[proc_macro]
pub fn skill_files(folder: TokenStream) -> TokenStream {
    skills::expand(folder.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The text of a page of mcpfn's manual, for rustdoc.
#[proc_macro]
pub fn manual_page(path: TokenStream) -> TokenStream {
    manual::expand(path.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn is_ours(attr: &syn::Attribute) -> bool {
    let segments = &attr.path().segments;
    methods::kind_of(attr).is_some() && (segments.len() == 1 || segments[0].ident == "mcpfn")
}

fn function(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    let misplaced = "this attribute goes on a function with a body";
    expand_item(
        kind.attribute(),
        options,
        item,
        misplaced,
        |options, function: &mut syn::ItemFn| {
            // A second attribute of ours needs the parameters' bounds too, so they are left for it.
            let mut copy = function.attrs.iter().any(is_ours).then(|| function.sig.clone());
            let signature = copy.as_mut().unwrap_or(&mut function.sig);
            let model = model::Function::new(kind, options, &function.attrs, signature, None)?;
            if enclosing::is_in_impl() {
                return Err(syn::Error::new(Span::call_site(), kind.needs_mcp()));
            }
            let page = page::constant(&model.ident, &function.vis, model.options.uri.as_ref());
            // Of two resources on one function, the last gives its URI.
            let is_resource =
                |attr| is_ours(attr) && methods::kind_of(attr) == Some(Kind::Resource);
            let is_last = !function.attrs.iter().any(is_resource);
            let link = link::builder(&model, &function.vis).filter(|_| is_last);
            let registration = expand::registration(&model, None);
            Ok(quote!(#page #link #registration))
        },
    )
}

/// Emits the item even if `expand` fails, so that one mistake gives one error.
fn expand_item<T: syn::parse::Parse + conditional::HasParts>(
    attribute: &str,
    options: TokenStream,
    item: TokenStream,
    misplaced: &str,
    expand: impl FnOnce(proc_macro2::TokenStream, &mut T) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let options = proc_macro2::TokenStream::from(options);
    let Ok(mut parsed) = syn::parse::<T>(item.clone()) else {
        let error = syn::Error::new(Span::call_site(), misplaced).into_compile_error();
        return TokenStream::from_iter([item, error.into()]);
    };
    let attribute = format_ident!("{attribute}");
    if let Some(forms) = conditional::split(&mut parsed, quote!(#[mcpfn::#attribute(#options)])) {
        return forms.into();
    }
    let rest = expand(options, &mut parsed).unwrap_or_else(syn::Error::into_compile_error);
    quote!(#parsed #rest).into()
}
