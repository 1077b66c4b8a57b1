//! Tells the compiler's checks what a `#[data]` type is, and what to check of its fields.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Field, Fields, Type};

use super::attrs::{keep_shape, settings};
use crate::arg::Arg;
use crate::checks;

/// An expression for the type's `Facts`, if its kind of JSON is certain.
pub(super) fn facts(input: &DeriveInput) -> Option<TokenStream> {
    let is_transparent = !keep_shape(&input.attrs, &[]);
    if !keep_shape(&input.attrs, &["transparent"]) {
        return None;
    }
    match &input.data {
        Data::Struct(data) => match &data.fields {
            Fields::Named(_) if !is_transparent => Some(quote!(mcpfn::__private::Facts::STRUCT)),
            Fields::Unnamed(fields) if fields.unnamed.len() == 1 => {
                let inner = fields.unnamed.first().filter(|field| is_as_typed(field))?;
                let facts = checks::facts(&inner.ty);
                Some(quote!(#facts.wrapped()))
            }
            _ => None,
        },
        Data::Enum(data) => {
            let is_name = |variant: &syn::Variant| {
                matches!(variant.fields, Fields::Unit) && keep_shape(&variant.attrs, &[])
            };
            let are_names = !data.variants.is_empty() && data.variants.iter().all(is_name);
            are_names.then(|| quote!(mcpfn::__private::Facts::TEXT))
        }
        Data::Union(_) => None,
    }
}

fn is_as_typed(field: &Field) -> bool {
    keep_shape(&field.attrs, &[])
        && !settings(&field.attrs, "arg").iter().any(|option| option.name == "parse")
}

/// The checks on a type's fields, as they are gathered.
#[derive(Default)]
pub(super) struct FieldChecks {
    own: TokenStream,
    types: Vec<Type>,
}

impl FieldChecks {
    /// `field` has only the user's own attributes so far.
    pub(super) fn add(&mut self, arg: &Arg, field: &Field) {
        if !keep_shape(&field.attrs, &[]) {
            return;
        }
        self.own.extend(checks::bounds(arg, &field.ty));
        if field.ident.is_some() {
            let serde = settings(&field.attrs, "serde");
            let has_bare_default =
                serde.iter().any(|option| option.name == "default" && option.rest.is_empty());
            self.own.extend(checks::default(arg, &field.ty));
            if has_bare_default {
                self.own.extend(checks::types_own_default(arg, &field.ty, field.ty.span()));
            }
        }
        if !arg.parse {
            self.types.push(field.ty.clone());
        }
    }

    /// The body of an impl of `CheckedFields<__Use>`.
    pub(super) fn into_constants(self) -> TokenStream {
        let FieldChecks { own, types } = self;
        let deeper = [2u8, 3].map(|level| {
            let name = format_ident!("LEVEL_{}", level);
            let below = format_ident!("LEVEL_{}", level - 1);
            quote! {
                const #name: () = {
                    let () = <Self as mcpfn::__private::CheckedFields<__Use>>::LEVEL_1;
                    #(let () = mcpfn::__private::Probe::<#types, __Use>::#below;)*
                };
            }
        });
        quote!(const LEVEL_1: () = { #own }; #(#deeper)*)
    }
}
