//! The attribute macros of [mcpfn](https://docs.rs/mcpfn). Depend on `mcpfn`, not on this crate.
//!
//! They check a signature and emit a registration and a call shim; the logic is in the runtime.
//! Their output names `mcpfn` by a relative path, which the prelude also provides, so that a
//! renamed dependency works.

mod arg;
mod data;
mod docs;
mod expand;
mod methods;
mod model;
mod options;

use options::Kind;
use proc_macro::TokenStream;
use quote::quote;

/// Makes a function a tool.
///
/// Its doc comment is the description, its parameters the input schema, and a data return the
/// output schema. Options: `name`, `title`, `description`, `rename_all`, `read_only`,
/// `destructive`, `idempotent`, `open_world`, `timeout`, `scopes`, `task`, `poll_interval`,
/// `input_schema`, `output_schema`, `schema_style`, `icon`, `icons`, `meta`.
///
/// A parameter takes a doc comment and `#[arg(..)]` with `default`, `rename`, `title`, `min`,
/// `max`, `min_len`, `max_len`, `pattern`, `header` or `flatten`.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    function(Kind::Tool, options, item)
}

/// Makes a function the resource at a URI, or at each URI that a template matches.
///
/// The template's variables, written `{name}`, `{+name}` or `{?first,second}`, are the function's
/// parameters. Options after the URI: `name`, `title`, `description`, `mime_type`, `size`,
/// `annotations`, `ttl`, `public_cache`, `scopes`, `list`, `icon`, `icons`, `meta`.
/// A parameter also takes `#[arg(complete = f)]`.
#[proc_macro_attribute]
pub fn resource(options: TokenStream, item: TokenStream) -> TokenStream {
    function(Kind::Resource, options, item)
}

/// Makes a function a prompt.
///
/// Options: `name`, `title`, `description`, `rename_all`, `scopes`, `icon`, `icons`, `meta`. A
/// parameter also takes `#[arg(complete = f)]`.
#[proc_macro_attribute]
pub fn prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    function(Kind::Prompt, options, item)
}

/// Lets `#[tool]`, `#[resource]` and `#[prompt]` sit on the methods of an `impl` block.
///
/// `&self` is the value of that type that was passed to the builder's `state`.
#[proc_macro_attribute]
pub fn mcp(options: TokenStream, item: TokenStream) -> TokenStream {
    with_item(item, "`#[mcp]` goes on an `impl` block", |block| {
        methods::expand(options.into(), block)
    })
}

/// Derives `Serialize`, `Deserialize` and `JsonSchema`, with no other dependency.
///
/// `#[data(input)]` leaves out `Serialize`, and `#[data(output)]` leaves out `Deserialize`.
/// `#[serde(..)]` works beneath it. A field takes `#[arg(..)]` with `default`, `rename`, `title`,
/// `min`, `max`, `min_len`, `max_len`, `pattern` or `flatten`. A variant takes `title`.
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    with_item(item, "`#[data]` goes on a struct or an enum", |input| {
        data::expand(options.into(), input)
    })
}

fn function(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    with_item(
        item,
        "this attribute goes on a function with a body",
        |function: &mut syn::ItemFn| {
            let model = model::Function::new(
                kind,
                options.into(),
                &function.attrs,
                &mut function.sig,
                None,
            )?;
            Ok(expand::registration(&model))
        },
    )
}

/// Emits the item even if `expand` fails, so that one mistake gives one error.
fn with_item<T: syn::parse::Parse + quote::ToTokens>(
    item: TokenStream,
    misplaced: &str,
    expand: impl FnOnce(&mut T) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let (item, rest) = match syn::parse::<T>(item.clone()) {
        Ok(mut parsed) => {
            let rest = expand(&mut parsed);
            (quote!(#parsed), rest)
        }
        Err(_) => (item.into(), Err(syn::Error::new(proc_macro2::Span::call_site(), misplaced))),
    };
    let rest = rest.unwrap_or_else(syn::Error::into_compile_error);
    quote!(#item #rest).into()
}
