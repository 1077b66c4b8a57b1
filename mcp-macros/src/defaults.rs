//! The options of `#[mcp(..)]`, and that attribute on a module.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Error, ItemMod, LitBool, Result, Token};

use crate::expand::keep_registration;
use crate::options::{known, names, value};

const OPTIONS: &[&str] =
    &["scopes", "tags", "read_only", "destructive", "idempotent", "open_world"];

/// An expression for the `Defaults`, unless there are no options.
pub(crate) fn parse(options: TokenStream) -> Result<Option<TokenStream>> {
    let mut seen = Vec::new();
    let mut fields = TokenStream::new();
    let parser = syn::meta::parser(|meta| {
        let option = known(&meta, OPTIONS, "#[mcp]", &mut seen)?;
        fields.extend(if option == "scopes" || option == "tags" {
            let names = names(&option, &meta)?;
            quote!(#option: &[#names],)
        } else {
            let hint = !meta.input.peek(Token![=]) || value::<LitBool>(&meta)?.value;
            quote!(#option: ::core::option::Option::Some(#hint),)
        });
        Ok(())
    });
    parser.parse2(options)?;
    Ok((!seen.is_empty()).then(|| quote! {{
        #[allow(clippy::needless_update)]
        let __defaults = mcpfn::__private::Defaults { #fields ..::core::default::Default::default() };
        __defaults
    }}))
}

/// What stands beside the module. Its items are left as they are.
pub(crate) fn of_module(options: TokenStream, module: &ItemMod) -> Result<TokenStream> {
    let Some(defaults) = parse(options)? else {
        let why = "on a module, `#[mcp(..)]` gives defaults, such as `scopes = [\"admin\"]`; add some, or remove it";
        return Err(Error::new_spanned(module.mod_token, why));
    };
    // `module_path!` spells a keyword with its `r#`, and any other name without.
    let is_keyword = syn::parse_str::<syn::Ident>(&module.ident.unraw().to_string()).is_err();
    let name = if is_keyword { module.ident.to_string() } else { module.ident.unraw().to_string() };
    let keep = keep_registration();
    Ok(quote! {
        const _: () = {
            #[mcpfn::__private::linkme::distributed_slice(mcpfn::__private::MODULE_DEFAULTS)]
            #[linkme(crate = mcpfn::__private::linkme)]
            static __REGISTRATION: mcpfn::__private::ModuleDefaults = mcpfn::__private::ModuleDefaults {
                package: ::core::env!("CARGO_PKG_NAME"),
                module: ::core::concat!(::core::module_path!(), "::", #name),
                apply: |__item| (#defaults).apply(__item),
            };

            #keep
        };
    })
}
