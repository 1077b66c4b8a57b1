//! Reads the attributes that a user has written for serde and schemars.

use proc_macro2::TokenTree;
use syn::Attribute;

/// One of the options inside an attribute, such as `alias = "id"`.
pub(super) struct Setting {
    pub name: String,
    /// What follows the name: nothing, `=` and a value, or a group.
    pub rest: Vec<TokenTree>,
}

/// The options of each `#[serde(..)]`, or whichever `tool` it is.
pub(super) fn settings(attrs: &[Attribute], tool: &str) -> Vec<Setting> {
    let is_comma =
        |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    let mut settings = Vec::new();
    for attr in attrs.iter().filter(|attr| attr.path().is_ident(tool)) {
        let Ok(list) = attr.meta.require_list() else { continue };
        let tokens: Vec<_> = list.tokens.clone().into_iter().collect();
        for (name, rest) in tokens.split(is_comma).filter_map(<[_]>::split_first) {
            settings.push(Setting { name: name.to_string(), rest: rest.to_vec() });
        }
    }
    settings
}

/// Whether serde is given any of these options.
pub(super) fn serde_has(attrs: &[Attribute], names: &[&str]) -> bool {
    settings(attrs, "serde").iter().any(|setting| names.contains(&setting.name.as_str()))
}

/// The values of `#[serde(alias = "..")]`, which schemars leaves out of the schema.
pub(super) fn aliases(attrs: &[Attribute]) -> Vec<TokenTree> {
    let aliases = settings(attrs, "serde").into_iter().filter(|setting| setting.name == "alias");
    aliases.filter_map(|mut setting| setting.rest.pop()).collect()
}

/// Whether the attributes are known to leave the JSON as the Rust type alone would have it, but for
/// the serde options in `also`.
pub(super) fn keep_shape(attrs: &[Attribute], also: &[&str]) -> bool {
    const ATTRIBUTES: &[&str] = &[
        "doc",
        "arg",
        "serde",
        "derive",
        "default",
        "allow",
        "expect",
        "must_use",
        "non_exhaustive",
        "repr",
    ];
    const OPTIONS: &[&str] =
        &["rename", "rename_all", "rename_all_fields", "alias", "default", "deny_unknown_fields"];
    let is_harmless =
        |setting: &Setting| OPTIONS.iter().chain(also).any(|name| setting.name == *name);
    attrs.iter().all(|attr| ATTRIBUTES.iter().any(|name| attr.path().is_ident(name)))
        && settings(attrs, "serde").iter().all(is_harmless)
}
