//! `#[arg(..)]`, on a parameter or on a field.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, ExprLit, ExprUnary, Ident, Lit, LitStr, Result, Token};

use crate::options::{known, value};

const EVERYWHERE: &[&str] = &[
    "default", "rename", "title", "example", "min", "max", "min_len", "max_len", "pattern", "each",
    "parse", "flatten",
];
const FOR_ITEMS: &[&str] = &["min", "max", "min_len", "max_len", "pattern"];

#[derive(Default)]
pub(crate) struct Arg {
    /// Every option that was given.
    pub given: Vec<Ident>,
    /// `Some(None)` for a bare `default`, which is the type's own.
    pub default: Option<Option<Expr>>,
    pub rename: Option<LitStr>,
    pub title: Option<LitStr>,
    pub complete: Option<Expr>,
    /// `Some(None)` for a bare `header`, which takes the name of the argument.
    pub header: Option<Option<LitStr>>,
    pub parse: bool,
    pub flatten: bool,
    /// `min`, `max`, `min_len`, `max_len` and `pattern`, each with its value.
    bounds: Vec<(Ident, Expr)>,
    /// What `each(..)` says of a list's items.
    pub each: Option<Box<Arg>>,
    example: Option<Expr>,
}

/// Removes the `#[arg]` attributes, which the compiler would refuse.
pub(crate) fn detach(attrs: &mut Vec<Attribute>) -> Vec<Attribute> {
    attrs.extract_if(.., |attr| attr.path().is_ident("arg")).collect()
}

impl Arg {
    /// `extra` is what `place` allows besides the options that apply everywhere.
    pub(crate) fn parse(attrs: &[Attribute], extra: &[&str], place: &str) -> Result<Arg> {
        let allowed = [EVERYWHERE, extra].concat();
        let mut arg = Arg::default();
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("arg")) {
            attr.parse_nested_meta(|meta| {
                let option = known(&meta, &allowed, &format!("#[arg] on {place}"), &mut arg.given)?;
                let has_value = meta.input.peek(Token![=]);
                match option.to_string().as_str() {
                    "default" => arg.default = Some(has_value.then(|| value(&meta)).transpose()?),
                    "rename" => arg.rename = Some(value(&meta)?),
                    "title" => arg.title = Some(value(&meta)?),
                    "complete" => arg.complete = Some(value(&meta)?),
                    "header" => arg.header = Some(has_value.then(|| value(&meta)).transpose()?),
                    "example" => arg.example = Some(value(&meta)?),
                    "each" => arg.each = Some(Box::new(Arg::parse_each(&meta)?)),
                    "parse" => arg.parse = true,
                    "flatten" => arg.flatten = true,
                    _ => arg.bounds.push((option, value(&meta)?)),
                }
                Ok(())
            })?;
        }
        if let Some(other) = arg.given.iter().find(|option| arg.flatten && *option != "flatten") {
            let why = "this cannot go with `flatten`; put it on a field of the flattened type";
            return Err(Error::new(other.span(), why));
        }
        arg.checked()
    }

    fn parse_each(each: &ParseNestedMeta) -> Result<Arg> {
        if !each.input.peek(syn::token::Paren) {
            return Err(each.error("write the bounds of the items inside, as in `each(min = 1)`"));
        }
        let mut arg = Arg::default();
        each.parse_nested_meta(|meta| {
            let option = known(&meta, FOR_ITEMS, "`each`", &mut arg.given)?;
            arg.bounds.push((option, value(&meta)?));
            Ok(())
        })?;
        arg.checked()
    }

    fn checked(self) -> Result<Arg> {
        if let Some(pattern) = self.bound("pattern").and_then(text_literal)
            && let Err(error) = regex_lite::Regex::new(&pattern.value())
        {
            return Err(Error::new(
                pattern.span(),
                format!("this pattern cannot be used: {error}"),
            ));
        }
        Ok(self)
    }

    /// The option with this name, where it was written.
    pub(crate) fn option(&self, name: &str) -> Option<&Ident> {
        self.given.iter().find(|option| *option == name)
    }

    pub(crate) fn bound(&self, name: &str) -> Option<&Expr> {
        self.bounds.iter().find(|(option, _)| option == name).map(|(_, value)| value)
    }

    /// Fields for a `Bounds { .. }` expression.
    pub(crate) fn bounds(&self) -> TokenStream {
        let fields = self.bounds.iter().map(|(option, given)| {
            let value =
                if option == "min" || option == "max" { number(given) } else { quote!(#given) };
            quote!(#option: ::core::option::Option::Some(#value),)
        });
        let each = self.each.iter().map(|each| {
            let bounds = each.bounds();
            quote!(each: ::core::option::Option::Some(::std::boxed::Box::new(
                mcpfn::__private::Bounds { #bounds ..::core::default::Default::default() }
            )),)
        });
        let example = self.example.iter().map(|example| {
            let json = quote_spanned!(example.span()=> mcpfn::json!(#example));
            quote!(example: ::core::option::Option::Some(::std::boxed::Box::new(#json)),)
        });
        fields.chain(each).chain(example).collect()
    }

    /// The default, if it is written as text.
    pub(crate) fn default_text(&self) -> Option<&LitStr> {
        text_literal(self.default.as_ref()?.as_ref()?)
    }

    /// The default as an expression of the type `ty`. If the parameter `is_borrowed`, a constant
    /// for it is borrowed as well.
    pub(crate) fn default_value(
        &self,
        ty: &impl quote::ToTokens,
        is_borrowed: bool,
    ) -> Option<TokenStream> {
        let Some(given) = self.default.as_ref()? else {
            let span = self.option("default")?.span();
            return Some(quote_spanned!(span=> ::core::default::Default::default()));
        };
        Some(match self.default_text() {
            Some(text) if self.parse => {
                quote_spanned!(ty.span()=> <#ty as mcpfn::__private::FromText<_>>::default_from(#text))
            }
            Some(text) => quote_spanned!(text.span()=> ::core::convert::From::from(#text)),
            None if is_borrowed && matches!(given, Expr::Path(_)) => {
                quote!(::core::convert::From::from(#given))
            }
            None => quote!(#given),
        })
    }
}

/// The title that `#[arg(title = "..")]` gives to a variant of an enum.
pub(crate) fn variant_title(attrs: &[Attribute]) -> Result<Option<LitStr>> {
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

pub(crate) fn text_literal(expr: &Expr) -> Option<&LitStr> {
    match expr {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text),
        _ => None,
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
