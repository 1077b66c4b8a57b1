//! Lets `#[tool(app = page)]` find the URI of `page` at compile time.
//!
//! Each `ui://` resource gets a constant beside its function, and the option names that constant.
//! Any other function has none, so naming it fails the build.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{ExprPath, Ident, LitStr, Visibility};

fn constant_for(function: &Ident) -> Ident {
    format_ident!(
        "{function}_as_ui_resource",
        function = syn::ext::IdentExt::unraw(function),
        span = function.span()
    )
}

/// The constant, if a resource at `uri` can be a page.
pub(crate) fn constant(
    function: &Ident,
    visibility: &Visibility,
    uri: Option<&LitStr>,
) -> Option<TokenStream> {
    let uri = uri.filter(|uri| uri.value().starts_with("ui://") && !uri.value().contains('{'))?;
    let name = constant_for(function);
    Some(quote! {
        #[doc(hidden)]
        #[allow(dead_code, non_upper_case_globals)]
        #visibility const #name: &'static str = #uri;
    })
}

/// The path of the constant that stands beside the function at `page`.
pub(crate) fn uri_of(mut page: ExprPath) -> ExprPath {
    if let Some(last) = page.path.segments.last_mut() {
        last.ident = constant_for(&last.ident);
    }
    page
}
