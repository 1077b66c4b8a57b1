//! Picks out what may be secret in an entry, so that it can be hidden if an upstream repeats it.

use mcpfn_wire::redact::names_secret;

/// The password, and the values in the query.
pub(crate) fn in_url(url: &str) -> Vec<String> {
    let Some((_, rest)) = url.split_once("://") else { return Vec::new() };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let password = place.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    password.into_iter().chain(pairs).map(|(_, value)| value.to_owned()).collect()
}

/// Those of any URL, and the values of flags such as `--api-key`. The other arguments are mostly
/// paths and packages, which an error needs to name.
pub(crate) fn in_arguments(arguments: &[String]) -> Vec<String> {
    let joined = arguments.iter().filter_map(|argument| argument.split_once('='));
    let apart = arguments.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
    let flagged =
        joined.chain(apart.filter(|(flag, _)| flag.starts_with('-') && !flag.contains('=')));
    let values = flagged.filter(|(flag, _)| names_secret(flag) || flag.contains("header"));
    let values = values.filter_map(|(_, value)| value.split_whitespace().last().map(String::from));
    values.chain(arguments.iter().flat_map(|argument| in_url(argument))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_may_be_secret_is_picked() {
        let arguments = ["-y", "server", "--api-key", "a", "--token=b", "pg://al:c@host/db?ssl=d"];
        assert_eq!(in_arguments(&arguments.map(String::from)), ["b", "a", "c", "d"]);
    }
}
