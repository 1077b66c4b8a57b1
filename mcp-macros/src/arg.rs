//! `#[arg(..)]`, on a parameter or on a field.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprLit, ExprUnary, Ident, Lit, LitStr, Result, Token};

use crate::options::{known, value};

#[derive(Default)]
pub struct Arg {
    /// Every option that was given.
    pub given: Vec<Ident>,
    /// An expression of the parameter's own type.
    pub default: Option<TokenStream>,
    /// The default is the name of a constant.
    pub is_constant: bool,
    pub rename: Option<LitStr>,
    pub title: Option<LitStr>,
    pub complete: Option<Expr>,
    /// `Some(None)` for a bare `header`, which takes the name of the argument.
    pub header: Option<Option<LitStr>>,
    pub flatten: bool,
    /// Fields of `Bounds`.
    pub bounds: TokenStream,
}

/// Removes the `#[arg]` attributes, which the compiler would refuse.
pub fn detach(attrs: &mut Vec<Attribute>) -> Vec<Attribute> {
    attrs.extract_if(.., |attr| attr.path().is_ident("arg")).collect()
}

impl Arg {
    /// `extra` is what `place` allows besides the options that apply everywhere.
    pub fn parse(attrs: &[Attribute], extra: &[&str], place: &str) -> Result<Arg> {
        let allowed = [
            &[
                "default", "rename", "title", "min", "max", "min_len", "max_len", "pattern",
                "flatten",
            ],
            extra,
        ]
        .concat();
        let mut arg = Arg::default();
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("arg")) {
            attr.parse_nested_meta(|meta| {
                let option = known(&meta, &allowed, &format!("#[arg] on {place}"), &mut arg.given)?;
                let has_value = meta.input.peek(Token![=]);
                match option.to_string().as_str() {
                    "default" if has_value => {
                        let given = value(&meta)?;
                        arg.default = Some(default(&given));
                        arg.is_constant = matches!(given, Expr::Path(_));
                    }
                    "default" => {
                        arg.default = Some(
                            quote_spanned!(option.span()=> ::core::default::Default::default()),
                        )
                    }
                    "rename" => arg.rename = Some(value(&meta)?),
                    "title" => arg.title = Some(value(&meta)?),
                    "complete" => arg.complete = Some(value(&meta)?),
                    "header" => arg.header = Some(has_value.then(|| value(&meta)).transpose()?),
                    "flatten" => arg.flatten = true,
                    "min" | "max" => {
                        let limit = number(&value(&meta)?);
                        arg.bounds.extend(quote!(#option: ::core::option::Option::Some(#limit),));
                    }
                    _ => {
                        let limit: Expr = value(&meta)?;
                        arg.bounds.extend(quote!(#option: ::core::option::Option::Some(#limit),));
                    }
                }
                Ok(())
            })?;
        }
        match arg.given.iter().find(|option| arg.flatten && *option != "flatten") {
            Some(other) => Err(syn::Error::new(
                other.span(),
                "this cannot go with `flatten`; put it on a field of the flattened type",
            )),
            None => Ok(arg),
        }
    }
}

/// The title that `#[arg(title = "..")]` gives to a variant of an enum.
pub fn variant_title(attrs: &[Attribute]) -> Result<Option<LitStr>> {
    let mut title = None;
    let mut seen = Vec::new();
    for attr in attrs {
        attr.parse_nested_meta(|meta| {
            known(&meta, &["title"], "#[arg] on a variant", &mut seen)?;
            title = Some(value(&meta)?);
            Ok(())
        })?;
    }
    Ok(title)
}

fn default(given: &Expr) -> TokenStream {
    match given {
        Expr::Lit(ExprLit { lit: Lit::Str(_), .. }) => {
            quote_spanned!(given.span()=> ::core::convert::From::from(#given))
        }
        _ => quote!(#given),
    }
}

/// A JSON number. A bare integer literal would be taken for an `i32`.
fn number(given: &Expr) -> TokenStream {
    let is_bare = |expr: &Expr| matches!(expr, Expr::Lit(ExprLit { lit: Lit::Int(n), .. }) if n.suffix().is_empty());
    let of_type = match given {
        Expr::Unary(ExprUnary { expr, .. }) if is_bare(expr) => quote!(i64),
        _ if is_bare(given) => quote!(u64),
        _ => quote!(_),
    };
    quote_spanned!(given.span()=> mcpfn::__private::limit::<#of_type>(#given))
}
