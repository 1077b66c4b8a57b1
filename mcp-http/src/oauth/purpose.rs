//! Tells an access token from the other tokens that an issuer signs, such as ID tokens.

use serde_json::Value;

/// What a token says that it is for.
#[derive(Debug, PartialEq)]
pub(super) enum Purpose {
    Access,
    Unstated,
    /// One such mark outweighs any number that say "access".
    Other,
}

/// What issuers call their other tokens, in a `typ` claim.
const OTHER_TYPES: [&str; 6] = ["id", "id_token", "refresh", "refresh_token", "offline", "logout"];
/// OpenID Connect puts these in ID tokens. Some issuers copy them to access tokens, which have scopes.
const ID_TOKEN_CLAIMS: [&str; 3] = ["nonce", "at_hash", "c_hash"];

/// `header_type` is the `typ` of a JWT's header.
pub(super) fn purpose(header_type: Option<&str>, claims: &Value) -> Purpose {
    let marks = [
        header_type.map(of_type),
        claims["typ"].as_str().map(of_type),
        claims["token_use"].as_str().map(of_use),
        is_like_id_token(claims).then_some(Purpose::Other),
    ];
    let has = |purpose| marks.contains(&Some(purpose));
    match (has(Purpose::Other), has(Purpose::Access)) {
        (true, _) => Purpose::Other,
        (false, true) => Purpose::Access,
        (false, false) => Purpose::Unstated,
    }
}

/// RFC 9068 says `at+jwt`, and Keycloak `Bearer`.
fn of_type(name: &str) -> Purpose {
    let name = name.to_ascii_lowercase();
    let name = name.strip_prefix("application/").unwrap_or(&name);
    match name.strip_suffix("+jwt") {
        Some(kind) if kind == "at" || kind.ends_with("-at") || kind.starts_with("access") => {
            Purpose::Access
        }
        Some(_) => Purpose::Other,
        None if name == "bearer" => Purpose::Access,
        None if OTHER_TYPES.contains(&name) => Purpose::Other,
        None => Purpose::Unstated,
    }
}

/// Cognito says `access` or `id`.
fn of_use(name: &str) -> Purpose {
    let is_access = ["access", "access_token", "bearer"].contains(&&*name.to_ascii_lowercase());
    if is_access { Purpose::Access } else { Purpose::Other }
}

fn is_like_id_token(claims: &Value) -> bool {
    let has = |name: &str| !claims[name].is_null();
    // Entra marks neither kind, but only its access tokens name the client that they were given to.
    let is_entras = has("tid") && has("ver") && !has("azp") && !has("appid");
    !has("scope") && !has("scp") && (ID_TOKEN_CLAIMS.into_iter().any(has) || is_entras)
}
