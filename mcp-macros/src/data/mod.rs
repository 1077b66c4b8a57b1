//! `#[data]`: the three derives, and `#[arg]` on fields.

mod attrs;
mod field;
mod known;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Data, DeriveInput, Error, Fields, Result, Variant, parse_quote};

use crate::arg::{self, Arg};
use crate::{checks, docs};
use attrs::{aliases, keep_shape, serde_has, settings};
use field::Container;
use known::FieldChecks;

/// The serde options that say how variants are told apart, and leave their fields as they are.
const TAGGING: &[&str] = &["tag", "content", "untagged"];

/// What is gathered from the fields, to be emitted beside the type.
struct Expansion {
    container: Container,
    /// The type's path with its generics, as in `Page::<T>`.
    path: TokenStream,
    /// What the attributes of serde and schemars name, since they take no expression.
    functions: Vec<TokenStream>,
    checks: FieldChecks,
    /// Errors and warnings.
    messages: TokenStream,
}

pub(crate) fn expand(options: TokenStream, input: &mut DeriveInput) -> Result<TokenStream> {
    let direction = options.to_string();
    let container = Container {
        serializes: direction != "input",
        deserializes: direction != "output",
        is_generic: !input.generics.params.is_empty(),
        has_default: serde_has(&input.attrs, &["default"]),
        is_transparent: serde_has(&input.attrs, &["transparent"]),
    };
    let facts = known::facts(input);
    let ident = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let turbofish = type_generics.as_turbofish();
    let mut expansion = Expansion {
        container,
        path: quote!(#ident #turbofish),
        functions: Vec::new(),
        checks: FieldChecks::default(),
        messages: TokenStream::new(),
    };
    if !["", "input", "output"].contains(&direction.as_str()) {
        let why = "write `#[data]`, `#[data(input)]` or `#[data(output)]`";
        expansion.report(Error::new_spanned(options, why));
    }
    let is_checked = keep_shape(&input.attrs, TAGGING);
    match &mut input.data {
        Data::Struct(data) => expansion.fields(&mut data.fields, is_checked),
        Data::Enum(data) => {
            let is_untagged = serde_has(&input.attrs, &["untagged"]);
            for variant in &mut data.variants {
                expansion
                    .fields(&mut variant.fields, is_checked && keep_shape(&variant.attrs, TAGGING));
                expansion.variant(variant, is_untagged);
            }
            keep_order(data.variants.iter_mut());
        }
        Data::Union(_) => {}
    }
    correct_description(&mut input.attrs);
    input.attrs.splice(..0, derives(container));

    let Expansion { functions, checks, messages, .. } = expansion;
    let target = quote!(#ident #type_generics #where_clause);
    let functions =
        (!functions.is_empty()).then(|| quote!(impl #impl_generics #target { #(#functions)* }));
    let facts = facts.into_iter();
    let checks = checks.into_constants();
    let mut with_use = input.generics.clone();
    with_use.params.push(parse_quote!(__Use));
    let (with_use, ..) = with_use.split_for_impl();
    Ok(quote! {
        #functions
        #messages
        const _: () = {
            #[allow(unused_imports)]
            use mcpfn::__private::fallbacks::*;

            #(impl #impl_generics mcpfn::__private::Known for #target {
                const FACTS: mcpfn::__private::Facts = #facts;
            })*
            impl #with_use mcpfn::__private::CheckedFields<__Use> for #target { #checks }
        };
    })
}

fn derives(container: Container) -> [Attribute; 3] {
    let serialize = container.serializes.then(|| quote!(mcpfn::__private::serde::Serialize,));
    let deserialize = container.deserializes.then(|| quote!(mcpfn::__private::serde::Deserialize,));
    [
        parse_quote!(#[derive(#serialize #deserialize mcpfn::__private::schemars::JsonSchema)]),
        parse_quote!(#[serde(crate = "mcpfn::__private::serde")]),
        parse_quote!(#[schemars(crate = "mcpfn::__private::schemars")]),
    ]
}

/// schemars puts the unit variants that have nothing to say for themselves before the others.
fn keep_order<'a>(variants: impl Iterator<Item = &'a mut Variant>) {
    let is_plain = |variant: &Variant| {
        let says = |attr: &Attribute| {
            ["doc", "schemars", "deprecated"].iter().any(|name| attr.path().is_ident(name))
        };
        !variant.attrs.iter().any(says)
    };
    let units = variants.filter(|variant| matches!(variant.fields, Fields::Unit));
    for variant in units.skip_while(|variant| is_plain(variant)) {
        if is_plain(variant) {
            let attr = parse_quote!(#[schemars(transform = mcpfn::__private::keep_in_place)]);
            variant.attrs.push(attr);
        }
    }
}

fn correct_description(attrs: &mut Vec<Attribute>) {
    let has_own = settings(attrs, "schemars").iter().any(|setting| setting.name == "description");
    if let Some(description) = docs::corrected_description(attrs).filter(|_| !has_own) {
        attrs.push(parse_quote!(#[schemars(description = #description)]));
    }
}

impl Expansion {
    /// The rest of the type is still expanded, so that one mistake gives one error.
    fn report(&mut self, error: Error) {
        self.messages.extend(error.into_compile_error());
    }

    /// Adds a function, given all that follows its name, and returns its path.
    fn function(&mut self, rest: TokenStream) -> String {
        let name = format_ident!("__field_{}", self.functions.len());
        self.functions.push(quote!(fn #name #rest));
        format!("{}::{name}", self.path)
    }

    fn variant(&mut self, Variant { attrs, .. }: &mut Variant, enum_is_untagged: bool) {
        match arg::variant_title(&arg::detach(attrs)) {
            Ok(Some(title)) => attrs.push(parse_quote!(#[schemars(title = #title)])),
            Ok(None) => {}
            Err(error) => self.report(error),
        }
        let aliases = aliases(attrs);
        if !aliases.is_empty() && !enum_is_untagged && !serde_has(attrs, &["untagged"]) {
            attrs.push(parse_quote! {
                #[schemars(transform = mcpfn::__private::VariantAliases(&[#(#aliases),*]))]
            });
        }
        correct_description(attrs);
    }

    /// `are_checked` says that nothing around the fields keeps their schemas from being used.
    fn fields(&mut self, fields: &mut Fields, are_checked: bool) {
        for field in fields {
            let arg = Arg::parse(&arg::detach(&mut field.attrs), &[], "a field");
            let arg = arg.unwrap_or_else(|error| {
                self.report(error);
                Arg::default()
            });
            if are_checked {
                self.checks.add(&arg, field);
            }
            self.messages.extend(checks::warning(&arg));
            let ty = &field.ty;
            if let Some(default) = arg.default_value(ty, false) {
                let path = self.function(quote!(() -> #ty { #default }));
                field.attrs.push(parse_quote!(#[serde(default = #path)]));
            }
            if arg.parse {
                let path = self.function(field::text_schema(ty));
                field.attrs.push(parse_quote!(#[schemars(schema_with = #path)]));
            }
            field::translate(&arg, field, self.container);
            correct_description(&mut field.attrs);
        }
    }
}
