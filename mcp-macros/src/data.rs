//! `#[data]`: the three derives, and `#[arg]` on fields.

use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::{Attribute, Data, DeriveInput, Error, Field, Result, Variant, parse_quote};

use crate::arg::{self, Arg};

pub fn expand(options: TokenStream, input: &mut DeriveInput) -> Result<TokenStream> {
    let direction = options.to_string();
    let serialize = (direction != "input").then(|| quote!(mcpfn::__private::serde::Serialize,));
    let deserialize =
        (direction != "output").then(|| quote!(mcpfn::__private::serde::Deserialize,));
    let derives: [Attribute; 3] = [
        parse_quote!(#[derive(#serialize #deserialize mcpfn::__private::schemars::JsonSchema)]),
        parse_quote!(#[serde(crate = "mcpfn::__private::serde")]),
        parse_quote!(#[schemars(crate = "mcpfn::__private::schemars")]),
    ];
    input.attrs.splice(..0, derives);

    let mut errors = TokenStream::new();
    let fields: Vec<&mut Field> = match &mut input.data {
        Data::Struct(data) => data.fields.iter_mut().collect(),
        Data::Enum(data) => {
            let is_untagged = has_word(&input.attrs, "untagged");
            for Variant { attrs, .. } in &mut data.variants {
                match arg::variant_title(&arg::detach(attrs)) {
                    Ok(Some(title)) => attrs.push(parse_quote!(#[schemars(title = #title)])),
                    Ok(None) => {}
                    Err(error) => errors.extend(error.into_compile_error()),
                }
                let aliases = aliases(attrs);
                if !aliases.is_empty() && !is_untagged && !has_word(attrs, "untagged") {
                    attrs.push(parse_quote! {
                        #[schemars(transform = mcpfn::__private::VariantAliases(&[#(#aliases),*]))]
                    });
                }
            }
            data.variants.iter_mut().flat_map(|variant| &mut variant.fields).collect()
        }
        Data::Union(_) => Vec::new(),
    };
    let ident = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let mut defaults = TokenStream::new();
    for (index, field) in fields.into_iter().enumerate() {
        let arg = match Arg::parse(&arg::detach(&mut field.attrs), &[], "a field") {
            Ok(arg) => arg,
            Err(error) => {
                errors.extend(error.into_compile_error());
                Arg::default()
            }
        };
        if let Some(default) = &arg.default {
            let function = format_ident!("__default_{index}");
            let ty = &field.ty;
            let turbofish = type_generics.as_turbofish();
            let path = quote!(#ident #turbofish::#function).to_string();
            field.attrs.push(parse_quote!(#[serde(default = #path)]));
            defaults.extend(quote!(fn #function() -> #ty { #default }));
        }
        translate(&arg, field);
    }
    if !["", "input", "output"].contains(&direction.as_str()) {
        errors.extend(
            Error::new_spanned(options, "write `#[data]`, `#[data(input)]` or `#[data(output)]`")
                .into_compile_error(),
        );
    }
    let defaults = (!defaults.is_empty())
        .then(|| quote!(impl #impl_generics #ident #type_generics #where_clause { #defaults }));
    Ok(quote!(#defaults #errors))
}

/// Adds the serde and schemars attributes that `arg` stands for.
fn translate(arg: &Arg, field: &mut Field) {
    let bounds = &arg.bounds;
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
    }
}

/// What stands in the parentheses of each `#[serde(..)]`.
fn serde_options(attrs: &[Attribute]) -> Vec<TokenTree> {
    let lists = attrs
        .iter()
        .filter(|attr| attr.path().is_ident("serde"))
        .filter_map(|attr| attr.meta.require_list().ok());
    lists.flat_map(|list| list.tokens.clone()).collect()
}

fn has_word(attrs: &[Attribute], word: &str) -> bool {
    serde_options(attrs).iter().any(|token| token.to_string() == word)
}

/// The values of `#[serde(alias = "..")]`, which schemars leaves out of the schema.
fn aliases(attrs: &[Attribute]) -> Vec<TokenTree> {
    let tokens = serde_options(attrs);
    let found = tokens
        .windows(3)
        .filter(|three| three[0].to_string() == "alias" && three[1].to_string() == "=");
    found.map(|three| three[2].clone()).collect()
}
