//! Puts a page of mcpfn's own manual in its API docs, with links that work there.

use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, LitStr, Result};

pub(crate) fn expand(input: TokenStream) -> Result<TokenStream> {
    let path: LitStr = syn::parse2(input)?;
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let text = std::fs::read_to_string(package.join(path.value()))
        .map_err(|error| Error::new(path.span(), error))?;
    let text = for_rustdoc(&text);
    Ok(quote!(#text))
}

fn for_rustdoc(page: &str) -> String {
    let mut out = String::new();
    for (index, part) in page.split("```").enumerate() {
        match index % 2 {
            0 => out += &relink(part),
            _ => out += &format!("```{part}```"),
        }
    }
    out
}

/// A link to a page leads to its module. One to any other file becomes text, and a picture goes.
fn relink(mut prose: &str) -> String {
    let mut out = String::new();
    while let Some(link) = Link::first_in(prose) {
        let Link { before, text, target, after } = link;
        prose = after;
        if let Some(before) = before.strip_suffix('!') {
            out += before;
        } else if target.starts_with('#') || target.contains("://") {
            out += &format!("{before}[{text}]({target})");
        } else if let Some((file, anchor)) = target.split_once(".md") {
            out += &format!("{before}[{text}]({}{anchor})", module_of(file));
        } else {
            out += &format!("{before}{text}");
        }
    }
    out + prose
}

/// `file` has no extension. A folder's README is named after the folder.
fn module_of(file: &str) -> String {
    let path = Path::new(file.strip_suffix("README").unwrap_or(file));
    match path.file_name().and_then(|name| name.to_str()) {
        Some(name) => format!("crate::manual::{}", name.to_lowercase().replace('-', "_")),
        None => "crate".to_owned(),
    }
}

struct Link<'a> {
    before: &'a str,
    text: &'a str,
    target: &'a str,
    after: &'a str,
}

impl Link<'_> {
    fn first_in(prose: &str) -> Option<Link<'_>> {
        let (head, tail) = prose.split_once("](")?;
        let (target, after) = tail.split_once(')')?;
        // The text may have brackets of its own, as in "[`#[tool]`](attributes.md)".
        let mut depth = 1;
        let start = head.rfind(|c| {
            depth += i32::from(c == ']') - i32::from(c == '[');
            depth == 0
        })?;
        Some(Link { before: &head[..start], text: &head[start + 1..], target, after })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_lead_to_modules() {
        let cases = [
            ("[a](docs/command-line.md#b).", "[a](crate::manual::command_line#b)."),
            (
                "[a](../README.md) [b](examples/README.md)",
                "[a](crate) [b](crate::manual::examples)",
            ),
            ("[x] [`#[tool]`](demo.rs)", "[x] `#[tool]`"),
            ("a ![b](c.png)", "a "),
        ];
        for (page, expected) in cases {
            assert_eq!(for_rustdoc(page), expected);
        }
        let unchanged = "[a](#b) [c](https://example.com/d.md)\n```text\n[e](f.md)\n```\n](";
        assert_eq!(for_rustdoc(unchanged), unchanged);
    }
}
