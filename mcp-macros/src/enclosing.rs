//! Finds whether the attribute that is being expanded stands inside an `impl` block.
//!
//! The compiler does not tell a macro this, and its own errors for our output there name no cause.
//! So we look at the source file. Where that cannot be read, those errors are left to speak.

use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

const MARKER: &str = "__mcpfn_attribute";

pub(crate) fn is_in_impl() -> bool {
    look().unwrap_or(false)
}

fn look() -> Option<bool> {
    let attribute = Span::call_site();
    if attribute.column() <= 1 {
        return Some(false);
    }
    let source = std::fs::read_to_string(attribute.local_file()?).ok()?;
    let line_start: usize =
        source.split_inclusive('\n').take(attribute.line() - 1).map(str::len).sum();
    let (column, _) = source[line_start..].char_indices().nth(attribute.column() - 1)?;
    let (before, after) = source.split_at(line_start + column);
    // A doctest is compiled from text that is not the file's.
    if !after.starts_with(&attribute.source_text()?) || !may_be_in_impl(before) {
        return Some(false);
    }
    marker_is_in_impl(format!("{before} {MARKER} {after}").parse().ok()?, false)
}

/// A quick look at the indentation, so that a file is not read into tokens for each of its tools.
fn may_be_in_impl(before: &str) -> bool {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = before.rsplit('\n');
    let own = lines.next().unwrap_or_default();
    let outer = lines.find(|line| !line.trim().is_empty() && indent(line) < indent(own));
    own.contains("impl") || outer.is_some_and(|line| line.contains("impl") || line.trim() == "{")
}

/// `None` if the marker is not among `tokens`.
fn marker_is_in_impl(tokens: TokenStream, are_in_impl: bool) -> Option<bool> {
    // The first of these since the last item ended.
    const KEYWORDS: [&str; 6] = ["impl", "fn", "mod", "const", "static", "let"];
    let mut keyword = None;
    for token in tokens {
        match token {
            TokenTree::Ident(ident) => {
                let word = ident.to_string();
                if word == MARKER {
                    return Some(are_in_impl);
                }
                keyword = keyword.or(KEYWORDS.into_iter().find(|known| *known == word));
            }
            TokenTree::Group(group) => {
                let is_body = group.delimiter() == Delimiter::Brace;
                let found = marker_is_in_impl(group.stream(), is_body && keyword == Some("impl"));
                if found.is_some() {
                    return found;
                } else if is_body {
                    keyword = None;
                }
            }
            TokenTree::Punct(punct) if punct == ';' => keyword = None,
            _ => {}
        }
    }
    None
}
