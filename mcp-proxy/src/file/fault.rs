//! What is wrong with one field of a host's file.

/// It never quotes a value, which may be a secret.
pub(super) struct Fault {
    /// The names that lead to it, from its entry or from the top of the file.
    pub place: Vec<String>,
    pub why: String,
}

pub(super) fn fault<T>(field: &str, why: impl ToString) -> Result<T, Fault> {
    Err(Fault { place: vec![field.to_owned()], why: why.to_string() })
}

pub(super) fn cannot_honour(field: &str) -> String {
    format!(
        "`{}` seems to restrict what is served, and the gateway cannot honour it. Remove it, or use `includeTools`, `excludeTools`, `allow`, `overrides`, `scopes` or `disabled`",
        field.escape_debug()
    )
}
