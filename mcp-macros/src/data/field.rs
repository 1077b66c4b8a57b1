//! Says what `#[arg(..)]` says of a field in the attributes of serde and schemars.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Error, Field, LitStr, Type, parse_quote};

use super::attrs::{aliases, serde_has};
use crate::arg::Arg;
use crate::spelling::inside_option;

/// What a field needs to know of the type that it is in.
#[derive(Clone, Copy)]
pub(super) struct Container {
    pub serializes: bool,
    pub deserializes: bool,
    pub is_generic: bool,
    /// It has `#[serde(default)]`, which fills in any field that is absent.
    pub has_default: bool,
    /// It has `#[serde(transparent)]`, so its field has no key that could be absent.
    pub is_transparent: bool,
}

pub(super) fn translate(arg: &Arg, field: &mut Field, container: Container) {
    let bounds = arg.bounds();
    let aliases = aliases(&field.attrs);
    if !bounds.is_empty() || !aliases.is_empty() {
        field.attrs.push(parse_quote! {
            #[schemars(transform = mcpfn::__private::Bounds { #bounds ..::core::default::Default::default() }.with_aliases(&[#(#aliases),*]))]
        });
    }
    if let Some(name) = &arg.rename {
        field.attrs.push(parse_quote!(#[serde(rename = #name)]));
    }
    if let Some(title) = &arg.title {
        field.attrs.push(parse_quote!(#[schemars(title = #title)]));
    }
    if arg.flatten {
        field.attrs.push(parse_quote!(#[serde(flatten)]));
    } else if arg.parse {
        as_text(arg, field, container);
    } else if container.deserializes
        && field.ident.is_some()
        && !container.is_transparent
        && let Some(inner) = inside_option(&field.ty).filter(|inner| inside_option(inner).is_some())
    {
        as_patch(&inner.clone(), field, container);
    }
}

/// The path of a function of `FromText` or `ToText`. Errors about the type point at it, and are
/// told once, because every such path has the same span.
fn text_function(ty: &Type, in_trait: &str, name: &str) -> LitStr {
    let path = format!("<{} as mcpfn::__private::{in_trait}<_>>::{name}", ty.to_token_stream());
    LitStr::new(&path, ty.span())
}

/// The signature and body of a function that gives the schema of a parsed field.
pub(super) fn text_schema(ty: &Type) -> TokenStream {
    let function = text_function(ty, "FromText", "text_schema").parse::<TokenStream>();
    let function = function.unwrap_or_else(Error::into_compile_error);
    quote! {
        (generator: &mut mcpfn::__private::schemars::SchemaGenerator)
            -> mcpfn::__private::schemars::Schema { #function(generator) }
    }
}

/// `#[arg(parse)]`.
fn as_text(arg: &Arg, field: &mut Field, container: Container) {
    let ty = &field.ty;
    let read = text_function(ty, "FromText", "from_text");
    let write = text_function(ty, "ToText", "to_text");
    let is_optional = inside_option(ty).is_some();
    field.attrs.push(parse_quote!(#[serde(deserialize_with = #read)]));
    if container.serializes {
        field.attrs.push(parse_quote!(#[serde(serialize_with = #write)]));
    } else if let Some(text) = arg.default_text() {
        field.attrs.push(parse_quote!(#[schemars(extend("default" = #text))]));
    }
    if is_optional && field.ident.is_some() && !container.is_transparent {
        allow_absence(field, container);
    }
}

/// `Option<Option<T>>`. serde alone reads null as `None`, and writes `None` as null.
fn as_patch(inner: &Type, field: &mut Field, container: Container) {
    if serde_has(&field.attrs, &["flatten", "skip", "skip_deserializing"]) {
        return;
    }
    field.attrs.push(parse_quote!(#[schemars(transform = mcpfn::__private::mark_clearable)]));
    if serde_has(&field.attrs, &["with", "deserialize_with"]) {
        return;
    }
    if container.is_generic && !serde_has(&field.attrs, &["bound"]) {
        // serde infers no bound for a field that has a `deserialize_with`.
        let bound =
            format!("{}: mcpfn::__private::serde::Deserialize<'de>", inner.to_token_stream());
        field.attrs.push(parse_quote!(#[serde(bound(deserialize = #bound))]));
    }
    field
        .attrs
        .push(parse_quote!(#[serde(deserialize_with = "mcpfn::__private::deserialize_present")]));
    if !serde_has(&field.attrs, &["skip_serializing", "skip_serializing_if"]) {
        field
            .attrs
            .push(parse_quote!(#[serde(skip_serializing_if = "::core::option::Option::is_none")]));
    }
    allow_absence(field, container);
}

/// With a `deserialize_with`, serde no longer takes an absent `Option` for `None`.
fn allow_absence(field: &mut Field, container: Container) {
    if !container.has_default && !serde_has(&field.attrs, &["default"]) {
        // A bare `default` would ask that the type's parameters have `Default`.
        let default = format!("<{}>::default", field.ty.to_token_stream());
        field.attrs.push(parse_quote!(#[serde(default = #default)]));
    }
}
