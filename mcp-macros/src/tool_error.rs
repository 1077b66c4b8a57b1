//! `#[derive(ToolError)]`: registers a function that says what each variant means to the model.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Attribute, Data, DeriveInput, Error, Fields, Ident, Result};

use crate::expand::keep_registration;

pub(crate) fn expand(input: TokenStream) -> Result<TokenStream> {
    let DeriveInput { attrs, ident, generics, data, .. } = syn::parse2(input)?;
    if !generics.params.is_empty() {
        let why = "a generic error cannot be known again after `?`; use concrete types";
        return Err(Error::new_spanned(generics, why));
    }
    let arms = match &data {
        Data::Struct(data) => vec![arm(quote!(#ident), &attrs, &data.fields)?],
        Data::Enum(data) => {
            refuse_option(&attrs)?;
            let each = data.variants.iter().map(|variant| {
                let name = &variant.ident;
                arm(quote!(#ident::#name), &variant.attrs, &variant.fields)
            });
            each.collect::<Result<_>>()?
        }
        Data::Union(data) => {
            return Err(Error::new(
                data.union_token.span,
                "`ToolError` goes on an enum or a struct",
            ));
        }
    };
    let downcast = quote_spanned!(ident.span()=> downcast_ref::<#ident>);
    let keep = keep_registration();
    Ok(quote! {
        const _: () = {
            #[allow(unused_imports)]
            use mcpfn::__private::{fallbacks::*, tool_error as __tool_error};

            #[mcpfn::__private::linkme::distributed_slice(mcpfn::__private::tool_error::TOOL_ERRORS)]
            #[linkme(crate = mcpfn::__private::linkme)]
            #[allow(deprecated, unreachable_code)]
            static __REGISTRATION: __tool_error::ToolErrorType = __tool_error::ToolErrorType {
                id: ::core::any::TypeId::of::<#ident>,
                variant_of: |__error| ::core::option::Option::Some(match *__error.#downcast()? { #(#arms)* }),
            };
            #keep
        };
    })
}

fn arm(path: TokenStream, attrs: &[Attribute], fields: &Fields) -> Result<TokenStream> {
    fields.iter().try_for_each(|field| refuse_option(&field.attrs))?;
    let Some(option) = option_in(attrs)? else {
        let members = fields.members();
        let values: Vec<_> = (0..fields.len()).map(|index| format_ident!("__{index}")).collect();
        return Ok(quote! {
            #path { #(#members: ref #values),* } => __tool_error::Variant::Unmarked(
                ::core::option::Option::None #(.or(__tool_error::Field(#values).error()))*
            ),
        });
    };
    let variant = match option.to_string().as_str() {
        "show" => quote!(Shown(__tool_error::Meaning::Failure)),
        "not_found" => quote!(Shown(__tool_error::Meaning::NotFound)),
        "invalid_arguments" => quote!(Shown(__tool_error::Meaning::InvalidArguments)),
        "hide" => quote!(Hidden),
        _ => return Err(Error::new(option.span(), ONE_OPTION)),
    };
    Ok(quote!(#path { .. } => __tool_error::Variant::#variant,))
}

const ONE_OPTION: &str = "write just one of `show`, `hide`, `not_found` and `invalid_arguments`";

fn ours(attrs: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("tool_error"))
}

fn option_in(attrs: &[Attribute]) -> Result<Option<Ident>> {
    if let Some(second) = ours(attrs).nth(1) {
        return Err(Error::new_spanned(second, ONE_OPTION));
    }
    let parse =
        |attr: &Attribute| attr.parse_args().map_err(|error| Error::new(error.span(), ONE_OPTION));
    ours(attrs).next().map(parse).transpose()
}

/// A `hide` that did nothing would show what its author meant to hide.
fn refuse_option(attrs: &[Attribute]) -> Result<()> {
    match ours(attrs).next() {
        Some(attr) => Err(Error::new_spanned(attr, "`#[tool_error]` goes on a variant")),
        None => Ok(()),
    }
}
