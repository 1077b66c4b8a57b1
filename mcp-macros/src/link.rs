//! Lets `uri!(function, ..)` build the URI of a resource, checked by the compiler.
//!
//! Each resource gets a second function beside it, whose parameters are the variables of its URI.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprPath, Ident, Result, Token, Visibility};

use crate::model::{Function, Parameter, Source, variables_of};

fn builder_for(function: &Ident) -> Ident {
    format_ident!("{}_as_uri", function.unraw(), span = function.span())
}

/// The function that builds its URI, if it is a resource.
pub(crate) fn builder(function: &Function, visibility: &Visibility) -> Option<TokenStream> {
    let uri = function.options.uri.as_ref()?;
    let text = uri.value();
    let named = variables_of(&text).into_iter().filter_map(|variable| {
        function.parameters.iter().find(|one| one.source == Source::Client && one.name == variable)
    });
    let flattened = function.parameters.iter().filter(|parameter| parameter.arg.flatten);
    let mut parts = Parts::default();
    named.chain(flattened).for_each(|parameter| parts.add(parameter));
    let Parts { markers, parameters, bounds, values } = parts;
    let name = builder_for(&function.ident);
    Some(quote! {
        #[doc(hidden)]
        #[allow(dead_code, non_snake_case, private_bounds, private_interfaces, clippy::all)]
        #visibility fn #name<#(#markers),*>(#(#parameters),*) -> ::std::string::String
        where
            #(#bounds),*
        {
            mcpfn::__private::expand(#uri, &[#(#values),*])
        }
    })
}

#[derive(Default)]
struct Parts {
    markers: Vec<Ident>,
    parameters: Vec<TokenStream>,
    /// With `for`, a type that cannot be written out is an error only where `uri!` is used.
    bounds: Vec<TokenStream>,
    values: Vec<TokenStream>,
}

impl Parts {
    fn add(&mut self, parameter: &Parameter) {
        let Parameter { name, owned, arg, .. } = parameter;
        let index = self.parameters.len();
        // The compiler's errors show its name.
        let ident = match syn::parse_str::<Ident>(name) {
            Ok(ident) if name.chars().all(|letter| !letter.is_uppercase()) => {
                Ident::new(&ident.to_string(), Span::mixed_site())
            }
            _ => format_ident!("variable_{index}", span = Span::mixed_site()),
        };
        let ty = parameter.as_text.as_ref().filter(|_| !arg.parse).unwrap_or(owned);
        self.parameters.push(quote!(#ident: &#ty));
        if arg.parse {
            let marker = format_ident!("__Marker{index}");
            self.bounds.push(quote!(#owned: mcpfn::__private::ToText<#marker>));
            self.values.push(
                quote!((#name, mcpfn::__private::parsed_variable::<#owned, #marker>(#ident))),
            );
            self.markers.push(marker);
            return;
        }
        if parameter.as_text.is_none() {
            self.bounds.push(quote!(for<'__any> #owned: mcpfn::__private::serde::Serialize));
        }
        self.values
            .push(quote!((#name, mcpfn::__private::Shown(#ident).shown().unwrap_or_default())));
    }
}

/// `uri!(function, values..)`.
pub(crate) fn call(input: TokenStream) -> Result<TokenStream> {
    let parse = |input: ParseStream| {
        let fix = "name the function of a `#[resource(..)]` first, as in `uri!(note, id)`";
        let path: ExprPath = input.parse().map_err(|error| Error::new(error.span(), fix))?;
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
        Ok((path, Punctuated::<Expr, Token![,]>::parse_terminated(input)?))
    };
    let (mut path, values) = parse.parse2(input)?;
    if let Some(last) = path.path.segments.last_mut() {
        last.ident = builder_for(&last.ident);
    }
    // As with `format!`, the values are only borrowed.
    let values = values.iter().map(|value| {
        let span = Span::call_site().located_at(value.span());
        let group = proc_macro2::Group::new(proc_macro2::Delimiter::Parenthesis, quote!(#value));
        let mut group = proc_macro2::TokenTree::from(group);
        group.set_span(span);
        quote_spanned!(span=> &#group)
    });
    Ok(quote_spanned!(Span::call_site().located_at(path.span())=> #path(#(#values),*)))
}
