//! Doc comments as descriptions.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Expr, ExprLit, Lit, Meta};

use crate::prose::prose;

fn docs(attrs: &[Attribute]) -> impl Iterator<Item = &Expr> {
    attrs.iter().filter_map(|attr| match &attr.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => Some(&pair.value),
        _ => None,
    })
}

/// `None` for one that is computed, such as `#[doc = include_str!(..)]`.
fn line(doc: &Expr) -> Option<String> {
    let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = doc else { return None };
    let text = text.value();
    Some(text.strip_prefix(' ').unwrap_or(&text).trim_end().to_owned())
}

/// The whole comment, unless part of it is computed.
fn text(attrs: &[Attribute]) -> Option<String> {
    let lines: Vec<_> = docs(attrs).map(line).collect::<Option<_>>()?;
    Some(lines.join("\n").trim().to_owned())
}

/// What the model should read of the comment, unless part of it is computed.
pub(crate) fn prose_of(attrs: &[Attribute]) -> Option<String> {
    docs(attrs).next()?;
    Some(prose(&text(attrs)?))
}

/// A `&'static str` expression, or `None` if there is no doc comment.
pub(crate) fn description(attrs: &[Attribute]) -> Option<TokenStream> {
    docs(attrs).next()?;
    if let Some(prose) = prose_of(attrs) {
        return Some(quote!(#prose));
    }
    let lines = docs(attrs).map(|doc| line(doc).map_or_else(|| quote!(#doc), |line| quote!(#line)));
    Some(quote!(::core::concat!(#(#lines, "\n"),*).trim()))
}

/// The description for schemars to use, if the one that it would take from the comment has more
/// than prose.
pub(crate) fn corrected_description(attrs: &[Attribute]) -> Option<String> {
    let text = text(attrs)?;
    let prose = prose(&text);
    if prose == text {
        return None;
    }
    // schemars takes a heading on the first line for the title.
    let after_title =
        prose.strip_prefix('#').map(|rest| rest.split_once('\n').unwrap_or_default().1);
    Some(after_title.unwrap_or(&prose).trim().to_owned())
}
