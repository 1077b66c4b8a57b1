//! Doc comments as descriptions.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Expr, ExprLit, Lit, Meta};

/// A `&'static str` expression, or `None` if there is no doc comment.
pub fn description(attrs: &[Attribute]) -> Option<TokenStream> {
    let docs = attrs.iter().filter_map(|attr| match &attr.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => Some(&pair.value),
        _ => None,
    });
    let lines: Vec<_> = docs
        .map(|doc| match doc {
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
                let text = text.value();
                let line = text.strip_prefix(' ').unwrap_or(&text).trim_end();
                quote!(#line)
            }
            // Such as `#[doc = include_str!(..)]`.
            computed => quote!(#computed),
        })
        .collect();
    (!lines.is_empty()).then(|| quote!(::core::concat!(#(#lines, "\n"),*).trim()))
}
