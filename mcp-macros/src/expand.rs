//! Emits a function's registration: what it declares, and the shim that calls it.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;
use syn::spanned::Spanned;

use crate::checks;
use crate::model::{Function, Parameter, Source};
use crate::options::Kind;

/// `defaults` are those of its `impl`.
pub(crate) fn registration(function: &Function, defaults: Option<&TokenStream>) -> TokenStream {
    let Function { ident, name, options, .. } = function;
    let (path, owner) = match &function.owner {
        Some(owner) => (quote!(<#owner>::#ident), quote!(::core::any::type_name::<#owner>())),
        None => (quote!(#ident), quote!("")),
    };
    let (kind, key, check) = match (&options.uri, function.kind) {
        (Some(uri), _) => (quote!(Resource), uri, quote!(template_fault)),
        (None, Kind::Prompt) => (quote!(Prompt), name, quote!(name_fault)),
        (None, Kind::Event) => (quote!(Event), name, quote!(name_fault)),
        (None, _) => (quote!(Tool), name, quote!(name_fault)),
    };
    let check = respan(
        quote!(const _: () = mcpfn::__private::refuse(mcpfn::__private::#check(#key));),
        key.span(),
    );
    let declarations = function.parameters.iter().map(declaration);
    let checks = function.parameters.iter().map(|parameter| compiler_checks(parameter, function));
    let list = options.list.iter().map(|list| quote_spanned!(at(list)=> __signature.list(#list);));
    let has_callbacks = options.list.is_some()
        || function.parameters.iter().any(|parameter| parameter.arg.complete.is_some());
    let guards =
        function.parameters.iter().filter(|one| has_callbacks && one.source != Source::Client);
    let guards = guards.map(as_param);
    let resource_name = options.uri.as_ref().map(|_| quote!(.name(#name)));
    let description = function.description.iter();
    let count = function.parameters.len();
    let declare_result = match event_trait(function) {
        Some(declarer) => quote!(#declarer::declare(&mut __signature)),
        None => {
            let shape = shape(function);
            quote!(#shape.declare(&mut __signature))
        }
    };
    let shim = shim(function, &path);
    let calls = &options.calls;
    let keep = keep_registration();
    let item = quote_spanned!(at(ident)=> mcpfn::__private::new_item(mcpfn::Kind::#kind, #key, __signature, ::std::sync::Arc::new(#shim)));
    let item = quote!(#item #resource_name #(.description(#description))* #calls);
    let item = defaults.map_or(item.clone(), |defaults| quote!((#defaults).apply(#item)));
    quote! {
        #check
        const _: () = {
            #[allow(unused_imports)]
            use mcpfn::__private::fallbacks::*;

            #(#checks)*

            #[mcpfn::__private::linkme::distributed_slice(mcpfn::__private::REGISTRY)]
            #[linkme(crate = mcpfn::__private::linkme)]
            static __REGISTRATION: mcpfn::__private::Registration = mcpfn::__private::Registration {
                package: ::core::env!("CARGO_PKG_NAME"),
                module: ::core::module_path!(),
                owner: || #owner,
                function: || mcpfn::__private::type_id_of(&#path),
                item: || {
                    let mut __signature = mcpfn::__private::Signature::with_room_for(#count);
                    #(#declarations)*
                    #(#list)*
                    #(#guards::declare_guard(&mut __signature);)*
                    #declare_result;
                    #item
                },
            };

            #keep
        };
    }
}

/// MinGW's linker drops a static that nothing refers to, even a `#[used]` one. It keeps the functions
/// that run before `main`, so one of those refers to `__REGISTRATION`.
pub(crate) fn keep_registration() -> TokenStream {
    quote! {
        #[cfg(all(windows, target_env = "gnu"))]
        #[used]
        #[unsafe(link_section = ".CRT$XCU")]
        static __KEEP: extern "C" fn() = {
            extern "C" fn __keep() {
                ::core::hint::black_box(&__REGISTRATION);
            }
            __keep
        };
    }
}

/// Points at the user's tokens, but still sees our local variables, even if those tokens came
/// through a `macro_rules!`.
fn at(tokens: &impl Spanned) -> Span {
    Span::call_site().located_at(tokens.span())
}

/// Makes the compiler's errors about `tokens` point at `span`.
fn respan(tokens: TokenStream, span: Span) -> TokenStream {
    let each = tokens.into_iter().map(|mut token| {
        token.set_span(span);
        token
    });
    each.collect()
}

/// An expression that picks the schema and the conversion for the return type.
fn shape(function: &Function) -> TokenStream {
    let returns = &function.returns;
    quote_spanned!(returns.span()=> mcpfn::__private::Returns::<#returns>::NEW.result().error().option().leaf())
}

/// For an event, the type that says what it delivers, as the trait that declares that.
fn event_trait(function: &Function) -> Option<TokenStream> {
    let returns = &function.returns;
    match &function.payload {
        Some((_, payload)) => {
            Some(quote_spanned!(payload.span()=> <#payload as mcpfn::__private::EventPayload>))
        }
        None => function
            .options
            .has_history
            .then(|| quote_spanned!(returns.span()=> <#returns as mcpfn::__private::Recalled>)),
    }
}

/// The parameter's type as a `Param`. It is spelled alike in each use, so a bad one is one error.
fn as_param(parameter: &Parameter) -> TokenStream {
    let owned = &parameter.owned;
    if parameter.arg.parse {
        return quote_spanned!(owned.span()=> <#owned as mcpfn::__private::FromText<_>>);
    }
    let marker = if parameter.source == Source::Client {
        quote!(mcpfn::__private::FromClient)
    } else {
        quote!(_)
    };
    let param = if parameter.is_state { quote!(StateParam) } else { quote!(Param) };
    let param = respan(param, owned.span());
    quote_spanned!(owned.span()=> <#owned as mcpfn::__private::#param<#marker>>)
}

fn default(Parameter { owned, arg, borrowed_within, .. }: &Parameter) -> Option<TokenStream> {
    let default = arg.default_value(owned, *borrowed_within == Some(0))?;
    Some(quote!({ let __default: #owned = #default; __default }))
}

/// A constant that fails the build, if the compiler can tell that the parameter has a fault.
fn compiler_checks(parameter: &Parameter, function: &Function) -> TokenStream {
    let Parameter { owned, arg, .. } = parameter;
    if function.options.has_input_schema
        || !matches!(parameter.source, Source::Either | Source::Client)
    {
        return TokenStream::new();
    }
    let facts = checks::facts(owned);
    let mut statements = checks::bounds(arg, owned);
    statements.extend(checks::default(arg, owned));
    if let Some(flatten) = arg.option("flatten") {
        statements.extend(checks::refuse(flatten.span(), quote!(#facts.can_flatten())));
    }
    if parameter.is_in_query && arg.default.is_none() {
        statements.extend(checks::refuse(owned.span(), quote!(#facts.can_be_absent())));
    }
    let fields = (!arg.parse).then(|| quote!(mcpfn::__private::Probe::<#owned>::LEVEL_3));
    let warning = checks::warning(arg);
    quote!(const _: () = { #statements #fields }; #warning)
}

fn some_or_none(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or_else(
        || quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}

fn declaration(parameter: &Parameter) -> TokenStream {
    let Parameter { name, owned, arg, .. } = parameter;
    let param = as_param(parameter);
    let bounds = arg.bounds();
    let optional = arg.default.is_some();
    let description = some_or_none(parameter.description.as_ref());
    let title = some_or_none(arg.title.as_ref());
    let header = some_or_none(
        arg.header
            .as_ref()
            .map(|header| header.as_ref().map_or_else(|| quote!(#name), |own| quote!(#own))),
    );
    let default = match default(parameter) {
        // The text is what the client would send; the value itself may serialize quite differently.
        _ if arg.parse => some_or_none(arg.default_text().map(|text| quote!(#text.into()))),
        Some(default) => quote!(mcpfn::__private::Shown(#default).shown()),
        None => quote!(::core::option::Option::None),
    };
    let is_injected = match parameter.source {
        // If it is not, that is because it cannot be shared, which has an error of its own.
        Source::NotInUri | Source::Unnamed if parameter.is_state => TokenStream::new(),
        Source::NotInUri => {
            quote_spanned!(owned.span()=> mcpfn::__private::not_in_uri::<#owned, _>();)
        }
        Source::Unnamed => quote_spanned!(owned.span()=> mcpfn::__private::unnamed::<#owned, _>();),
        Source::Either | Source::Client => TokenStream::new(),
    };
    let complete = arg
        .complete
        .iter()
        .map(|complete| quote_spanned!(at(complete)=> __signature.complete(#name, #complete);));
    quote! {
        #is_injected
        #param::declare(&mut __signature, mcpfn::__private::Argument {
            name: #name,
            title: #title,
            description: #description,
            optional: #optional,
            is_clearable: false,
            default: #default,
            bounds: mcpfn::__private::Bounds { #bounds ..::core::default::Default::default() },
            header: #header,
        });
        #(#complete)*
    }
}

/// Moves a reference inside so many `Option`s, where it can be coerced as any argument is.
fn borrowed(reference: TokenStream, options: usize) -> TokenStream {
    let Some(rest) = options.checked_sub(1) else { return reference };
    let inner = borrowed(quote!(__inner), rest);
    quote!(match #reference {
        ::core::option::Option::Some(__inner) => ::core::option::Option::Some(#inner),
        ::core::option::Option::None => ::core::option::Option::None,
    })
}

/// The closure that reads the arguments, calls the function and converts what it returns.
fn shim(function: &Function, path: &TokenStream) -> TokenStream {
    let parameters = &function.parameters;
    let values: Vec<Ident> =
        (0..parameters.len()).map(|index| format_ident!("__{index}")).collect();
    let params: Vec<_> = parameters.iter().map(as_param).collect();
    let names = parameters.iter().map(|parameter| &parameter.name);
    let defaults = parameters
        .iter()
        .map(|parameter| some_or_none(default(parameter).map(|default| quote!(|| #default))));
    let passed = parameters.iter().zip(&values).map(|(parameter, value)| {
        parameter
            .borrowed_within
            .map_or(quote!(#value), |options| borrowed(quote!(&#value), options))
    });
    let mut passed = Vec::from_iter(passed);
    let (returns, event) = (&function.returns, event_trait(function));
    let read_payload = function.payload.as_ref().map(|(place, _)| {
        passed.insert(*place, quote!(&__payload));
        quote! {
            let ::core::option::Option::Some(__payload) = #event::of(&__ctx)? else {
                return ::core::result::Result::Ok(::core::default::Default::default());
            };
        }
    });
    let call = quote!(#path(#(#passed),*));
    let convert = match event {
        Some(recalled) if function.options.has_history => quote!(#recalled::into_output),
        Some(_) => {
            quote_spanned!(returns.span()=> <#returns as mcpfn::__private::Verdict>::into_output)
        }
        None => {
            let shape = shape(function);
            quote!(#shape.convert)
        }
    };
    let run = match function.is_async {
        true => quote!(let __returned = #call.await; #convert(__returned)),
        false => quote! {
            static __PACE: mcpfn::__private::Pace = mcpfn::__private::Pace::unknown();
            mcpfn::__private::blocking(&__ctx, &__PACE, move || { let __returned = #call; #convert(__returned) }).await
        },
    };
    let finished =
        parameters.iter().zip(&params).zip(&values).map(|((parameter, param), value)| {
            let ctx = format_ident!("__ctx");
            quote_spanned!(parameter.owned.span()=> #param::finish(#value, &#ctx).await?)
        });
    let begin_task =
        function.options.is_task.then(|| quote!(mcpfn::__private::begin_task(&__ctx).await;));
    let body = quote! {
        let (#(#values,)*) = mcpfn::__private::read(&__ctx, |__arguments| {
            #(let #values = #params::read(__arguments, #names, #defaults);)*
            ::core::option::Option::Some((#(#values?,)*))
        })?;
        #(let #values = #finished;)*
        #read_payload
        #begin_task
        #run
    };
    quote_spanned!(at(&function.ident)=> |__ctx| ::std::boxed::Box::pin(async move { #body }))
}
