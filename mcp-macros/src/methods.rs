//! `#[mcp]` on an `impl` block.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Error, ImplItem, ImplItemFn, ItemImpl, Meta, Result, Type};

use crate::expand::registration;
use crate::model::Function;
use crate::options::Kind;
use crate::{defaults, link, page};

pub(crate) fn expand(options: TokenStream, block: &mut ItemImpl) -> Result<TokenStream> {
    let mut out = TokenStream::new();
    let defaults = defaults::parse(options);
    let given = defaults.as_ref().ok().and_then(Option::as_ref);
    // Every method is cleaned of our attributes, whatever is wrong with another.
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            out.extend(
                register(method, &block.self_ty, block.trait_.is_none(), given)
                    .unwrap_or_else(Error::into_compile_error),
            );
        }
    }
    defaults?;
    if !block.generics.params.is_empty() {
        Err(Error::new_spanned(
            &block.generics,
            "a generic `impl` has no one schema; write it for a concrete type",
        ))
    } else {
        Ok(out)
    }
}

pub(crate) fn kind_of(attr: &Attribute) -> Option<Kind> {
    let last = attr.path().segments.last()?;
    Kind::ALL.into_iter().find(|kind| last.ident == kind.attribute())
}

/// Only an inherent `impl` shows that its type is this crate's, and so may be given a constant.
fn register(
    method: &mut ImplItemFn,
    owner: &Type,
    is_inherent: bool,
    defaults: Option<&TokenStream>,
) -> Result<TokenStream> {
    let ours: Vec<_> = method.attrs.extract_if(.., |attr| kind_of(attr).is_some()).collect();
    let Some((attr, kind)) = ours.first().and_then(|attr| Some((attr, kind_of(attr)?))) else {
        return Ok(TokenStream::new());
    };
    let options = match &attr.meta {
        Meta::Path(_) => TokenStream::new(),
        other => other.require_list()?.tokens.clone(),
    };
    let function = Function::new(kind, options, &method.attrs, &mut method.sig, Some(owner))?;
    if let Some(second) = ours.get(1) {
        return Err(Error::new_spanned(
            second,
            "a method is one tool, resource, prompt or event; write a second method",
        ));
    }
    let page = page::constant(&function.ident, &method.vis, function.options.uri.as_ref());
    let link = link::builder(&function, &method.vis);
    let beside = (is_inherent && link.is_some()).then(|| quote!(impl #owner { #page #link }));
    let registration = registration(&function, defaults);
    Ok(quote!(#beside #registration))
}
