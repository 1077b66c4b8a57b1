//! Checks a folder of skills, and embeds its files.

use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, LitStr, Result};

/// A slice of each file's path among the skills, and its bytes.
pub(crate) fn expand(input: TokenStream) -> Result<TokenStream> {
    let folder: LitStr = syn::parse2(input)?;
    let fault = |why: String| Error::new(folder.span(), why);
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let mut entries = Vec::new();
    for found in mcpfn_skills::find(&package.join(folder.value()))
        .map_err(|error| fault(error.to_string()))?
    {
        let path = found.path;
        let source = found.source.to_str();
        let source = source.ok_or_else(|| fault(format!("{path}: its full path is not UTF-8")))?;
        // With `include_bytes!`, cargo knows to build again when the file changes.
        entries.push(quote!((#path, ::core::include_bytes!(#source) as &[u8])));
    }
    Ok(quote!(&[#(#entries),*]))
}
