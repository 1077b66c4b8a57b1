//! What the macros must tell from how a type is written, since they run before types are known.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, GenericArgument, PathArguments, Result, Type};

/// A type that came through `macro_rules!` is wrapped in an invisible group.
fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        _ => ty,
    }
}

fn is_named(ty: &Type, name: &str) -> bool {
    let Type::Path(path) = ungrouped(ty) else { return false };
    path.path.segments.last().is_some_and(|last| last.ident == name && last.arguments.is_none())
}

/// The `T` of a type that is written `name<T>`.
fn inside<'a>(name: &str, ty: &'a Type) -> Option<&'a Type> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
    match generics.args.first()? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}

pub(crate) fn inside_option(ty: &Type) -> Option<&Type> {
    inside("Option", ty)
}

/// The type of the items of a `Vec`, or of an optional one.
pub(crate) fn item_of_list(ty: &Type) -> Option<Type> {
    inside("Vec", inside_option(ty).unwrap_or(ty)).cloned()
}

/// The type that a parameter's value is read as. If the parameter borrows from that value, this
/// also gives the number of `Option`s around the reference.
pub(crate) fn owned_type(ty: &Type) -> Result<(TokenStream, Option<usize>)> {
    if let Type::Reference(reference) = ungrouped(ty) {
        if reference.mutability.is_some() {
            let why = "a parameter cannot be `&mut`; take it by value";
            return Err(Error::new_spanned(reference, why));
        }
        return Ok((owned_form(ungrouped(&reference.elem)), Some(0)));
    }
    Ok(match inside_option(ty).map(owned_type).transpose()? {
        Some((inner, Some(options))) => {
            (quote_spanned!(ty.span()=> ::core::option::Option<#inner>), Some(options + 1))
        }
        _ => (ungrouped(ty).to_token_stream(), None),
    })
}

fn owned_form(referent: &Type) -> TokenStream {
    let span = referent.span();
    match referent {
        Type::Slice(slice) => {
            let item = &slice.elem;
            quote_spanned!(span=> ::std::vec::Vec<#item>)
        }
        _ if is_named(referent, "str") || is_named(referent, "Path") => {
            quote_spanned!(span=> <#referent as ::std::borrow::ToOwned>::Owned)
        }
        _ => referent.to_token_stream(),
    }
}

/// For text, the type that any text can be borrowed as.
pub(crate) fn as_text(ty: &Type) -> Option<TokenStream> {
    let is_borrowed_text = |ty: &Type| matches!(ungrouped(ty), Type::Reference(reference) if is_named(&reference.elem, "str"));
    if is_borrowed_text(ty) || is_named(ty, "String") {
        return Some(quote!(str));
    }
    inside_option(ty).is_some_and(is_borrowed_text).then(|| quote!(::core::option::Option<&str>))
}

pub(crate) fn is_state(ty: &Type) -> bool {
    let mut inner = inside_option(ty).unwrap_or(ty);
    if let Type::Reference(reference) = ungrouped(inner) {
        inner = &reference.elem;
    }
    inside("State", inner).is_some()
}
