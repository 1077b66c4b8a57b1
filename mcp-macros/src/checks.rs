//! Emits what the compiler checks of an `#[arg(..)]`.
//!
//! Literals are compared here. What depends on the type is asked of its `Facts`, in a constant, so
//! that a failure is the compiler's error at the offending token. The rest is left to start-up.

use std::cmp::Ordering;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, ExprUnary, Lit, UnOp};

use crate::arg::{Arg, text_literal};
use crate::spelling::item_of_list;

/// A statement that fails the build at `span`, if `fault` evaluates to `Some`.
pub(crate) fn refuse(span: Span, fault: TokenStream) -> TokenStream {
    // Only the outer tokens move, so that an error about the type still points at the type.
    quote_spanned!(Span::call_site().located_at(span)=> mcpfn::__private::refuse(#fault);)
}

/// An expression for the `Facts` of the JSON that an argument of type `ty` takes.
pub(crate) fn facts(ty: &impl ToTokens) -> TokenStream {
    quote!(mcpfn::__private::Probe::<#ty>::FACTS)
}

/// Statements that fail for a bound which the type cannot have.
pub(crate) fn bounds(arg: &Arg, ty: &impl ToTokens) -> TokenStream {
    // What is parsed is text or a list of it, and either has a length.
    let facts = if arg.parse { quote!(mcpfn::__private::Facts::TEXT) } else { facts(ty) };
    let checks = arg.given.iter().filter_map(|option| {
        let check = match option.to_string().as_str() {
            "min" | "max" => quote!(needs_number),
            "min_len" | "max_len" => quote!(needs_length),
            "pattern" => quote!(needs_text),
            "header" => quote!(fits_header),
            "each" if !arg.parse => quote!(needs_list),
            _ => return None,
        };
        Some(refuse(option.span(), quote!(#facts.#check())))
    });
    let items = syn::parse2(ty.to_token_stream()).ok().and_then(|ty| item_of_list(&ty));
    let of_items = arg.each.as_deref().zip(items).filter(|_| !arg.parse);
    checks.chain(of_items.map(|(each, item)| bounds(each, &item))).collect()
}

/// A statement that fails for a default which breaks its own bounds.
pub(crate) fn default(arg: &Arg, ty: &impl ToTokens) -> Option<TokenStream> {
    let Some(given) = arg.default.as_ref()? else {
        return types_own_default(arg, ty, arg.option("default")?.span());
    };
    // A number's literal can only be of a number's type, so there is nothing to ask.
    if let Some(number) = number_literal(inside_some(given)) {
        let why = format!("this default {}", breach(arg, number, "min", "max")?);
        return Some(refuse(given.span(), quote!(::core::option::Option::Some(#why))));
    }
    let text = text_literal(given)?.value();
    let length = Number::Integer(text.chars().count() as i128);
    let why = breach(arg, length, "min_len", "max_len").or_else(|| mismatch(arg, &text))?;
    let why = format!("this default {why}");
    let facts = facts(ty);
    Some(refuse(given.span(), quote!(#facts.if_ordinary(#why))))
}

/// The same for a `Default`, which for most types is zero or empty.
pub(crate) fn types_own_default(arg: &Arg, ty: &impl ToTokens, span: Span) -> Option<TokenStream> {
    let zero = Number::Integer(0);
    let why = match breach(arg, zero, "min", "max") {
        Some(why) => format!("the type's default is 0, which {why}"),
        None => {
            let why = breach(arg, zero, "min_len", "max_len").or_else(|| mismatch(arg, ""))?;
            format!("the type's default is empty, which {why}")
        }
    };
    let facts = facts(ty);
    (!arg.parse).then(|| refuse(span, quote!(#facts.if_ordinary(#why))))
}

/// An item that draws a warning, for bounds that no value meets. It is no error, because such a
/// program starts.
pub(crate) fn warning(arg: &Arg) -> Option<TokenStream> {
    // With a default, that is what start-up or the compiler refuses.
    if arg
        .default
        .as_ref()
        .is_some_and(|default| default.as_ref().and_then(number_literal).is_some())
    {
        return None;
    }
    let pairs = [("min", "max"), ("min_len", "max_len")];
    let (least, most) = pairs.into_iter().find(|(least, most)| {
        let literal = |name| arg.bound(name).and_then(number_literal);
        literal(least).zip(literal(most)).is_some_and(|(least, most)| least.compare(most).is_gt())
    })?;
    let note = format!("`{least}` is more than `{most}`, so no value is allowed");
    // A macro has no other way to warn.
    let used = quote_spanned!(arg.option(least)?.span()=> impossible_bounds);
    Some(quote! {
        const _: () = {
            #[deprecated(note = #note)]
            const fn impossible_bounds() {}
            #used()
        };
    })
}

/// How `value` breaks a pair of bounds, if they are literals and it does.
fn breach(arg: &Arg, value: Number, least: &str, most: &str) -> Option<String> {
    let sides = [(least, Ordering::Less, "under"), (most, Ordering::Greater, "over")];
    sides.into_iter().find_map(|(name, outside, word)| {
        let limit = number_literal(arg.bound(name)?)?;
        (value.compare(limit) == outside).then(|| format!("is {word} its own `{name}`"))
    })
}

fn mismatch(arg: &Arg, text: &str) -> Option<String> {
    let pattern = regex_lite::Regex::new(&text_literal(arg.bound("pattern")?)?.value()).ok()?;
    (!pattern.is_match(text)).then(|| "does not match its own `pattern`".to_owned())
}

fn inside_some(expr: &Expr) -> &Expr {
    match expr {
        Expr::Call(call) if call.func.to_token_stream().to_string() == "Some" => {
            call.args.first().unwrap_or(expr)
        }
        _ => expr,
    }
}

#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    fn as_float(self) -> f64 {
        match self {
            Number::Integer(integer) => integer as f64,
            Number::Float(float) => float,
        }
    }

    fn compare(self, other: Number) -> Ordering {
        match (self, other) {
            (Number::Integer(own), Number::Integer(other)) => own.cmp(&other),
            // The type may be `f32`, to which they may be the same.
            _ if self.as_float() as f32 == other.as_float() as f32 => Ordering::Equal,
            _ => self.as_float().total_cmp(&other.as_float()),
        }
    }
}

fn number_literal(expr: &Expr) -> Option<Number> {
    match expr {
        Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) => {
            int.base10_parse().ok().map(Number::Integer)
        }
        Expr::Lit(ExprLit { lit: Lit::Float(float), .. }) => {
            float.base10_parse().ok().map(Number::Float)
        }
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
            Some(match number_literal(expr)? {
                Number::Integer(integer) => Number::Integer(-integer),
                Number::Float(float) => Number::Float(-float),
            })
        }
        Expr::Group(group) => number_literal(&group.expr),
        _ => None,
    }
}
