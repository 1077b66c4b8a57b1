//! Matches the credentials that the user has given with the document's security schemes.

use std::cell::RefCell;
use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn_wire::redact::{Redactor, names_secret};
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;

use crate::document::Document;
use crate::fault::Fault;
use crate::parameter::Place;
use crate::secret::Secret;
use crate::syntax::entries;

/// What the user has given.
#[derive(Default)]
pub(crate) struct Credentials {
    pub headers: Vec<(String, Secret)>,
    /// By the name of a security scheme, or else of a parameter.
    pub named: Vec<(String, Secret)>,
    pub sends_provider_token: bool,
    /// The names, as [`comparable`] spells them, that were found in the document.
    used: RefCell<BTreeSet<String>>,
}

/// A secret, and its place in a request.
#[derive(Clone)]
pub(crate) struct Credential {
    pub place: Place,
    pub name: String,
    pub secret: Secret,
    /// What comes before the secret in an `Authorization` header, such as `Bearer`.
    scheme: Option<String>,
    pub is_sensitive: bool,
}

impl Credentials {
    /// Adds those of `variables` that start with `prefix`. What was given in code wins.
    pub(crate) fn add_variables(
        &mut self,
        prefix: &str,
        variables: impl Iterator<Item = (String, String)>,
    ) {
        // Container tools pass on a variable that is not set as an empty one.
        for (variable, value) in variables.filter(|(_, value)| !value.trim().is_empty()) {
            let Some(rest) = variable.strip_prefix(prefix) else { continue };
            if let Some(name) = rest.strip_prefix("_HEADER_") {
                self.headers.insert(0, (name.replace('_', "-"), value.into()));
            } else if let Some(name) = rest.strip_prefix("_CREDENTIAL_") {
                self.named.insert(0, (name.to_owned(), value.into()));
            }
        }
    }

    pub(crate) fn check_headers(&self) -> Result<(), Fault> {
        for (name, secret) in &self.headers {
            if HeaderName::try_from(name).is_err() {
                // It is not shown, since a slip may have put the secret there.
                return Err(Fault::HeaderName);
            } else if secret.fixed().is_some_and(|value| HeaderValue::try_from(value).is_err()) {
                return Err(Fault::HeaderValue { name: name.to_string() });
            }
        }
        Ok(())
    }

    /// Fails if a name is of neither a scheme nor any parameter that has been seen.
    pub(crate) fn check_all_used(&self, document: &Document) -> Result<(), Fault> {
        let schemes: Vec<_> = entries(schemes(document)).map(|(name, _)| name.as_str()).collect();
        let is_known = |name: &str| {
            self.used.borrow().contains(&comparable(name)) || is_scheme(document, name)
        };
        match self.named.iter().find(|(name, _)| !is_known(name)) {
            Some((name, _)) => Err(Fault::UnusedCredential {
                name: name.to_string(),
                schemes: format!("{schemes:?}"),
            }),
            None => Ok(()),
        }
    }

    /// What to send for `operation`. Of two in one place, the later wins.
    pub(crate) fn for_operation(&self, document: &Document, operation: &Value) -> Vec<Credential> {
        let schemes = schemes(document);
        let of_scheme = |name: &String| {
            Credential::of_scheme(document.follow(&schemes[name]).ok()?, self.get(name)?)
        };
        let security = operation.get("security").or(document.root.get("security"));
        let mut credentials: Vec<_> = match security.and_then(Value::as_array) {
            Some(choices) => {
                let is_met = |choice: &&Value| {
                    entries(choice).next().is_some()
                        && entries(choice).all(|(name, _)| of_scheme(name).is_some())
                };
                let chosen = choices.iter().find(is_met).map_or(&choices[..], std::slice::from_ref);
                chosen.iter().flat_map(entries).filter_map(|(name, _)| of_scheme(name)).collect()
            }
            // Many documents declare a scheme, and never say where it applies.
            None => entries(schemes).filter_map(|(name, _)| of_scheme(name)).collect(),
        };
        credentials.extend(self.headers.iter().map(|(name, secret)| Credential {
            is_sensitive: secret.fixed().is_none() || names_secret(name),
            ..Credential::new(Place::Header, name, secret)
        }));
        credentials.extend(
            self.sends_provider_token
                .then(|| Credential::authorization("Bearer", &Secret::provider_token())),
        );
        credentials
    }

    /// A scheme's secret fills no parameter, whatever that is called.
    pub(crate) fn for_parameter(&self, document: &Document, name: &str) -> Option<&Secret> {
        let secret = self.get(name).filter(|_| !is_scheme(document, name))?;
        self.used.borrow_mut().insert(comparable(name));
        Some(secret)
    }

    fn get(&self, name: &str) -> Option<&Secret> {
        let found = self.named.iter().rfind(|(given, _)| comparable(given) == comparable(name));
        found.map(|(_, secret)| secret)
    }
}

impl Credential {
    fn new(place: Place, name: &str, secret: &Secret) -> Credential {
        let name = name.to_owned();
        Credential { place, name, secret: secret.clone(), scheme: None, is_sensitive: true }
    }

    pub(crate) fn authorization(scheme: &str, secret: &Secret) -> Credential {
        let header = Credential::new(Place::Header, "Authorization", secret);
        Credential { scheme: Some(scheme.to_owned()), ..header }
    }

    fn of_scheme(scheme: &Value, secret: &Secret) -> Option<Credential> {
        let lowercase = |key: &str| scheme[key].as_str().unwrap_or_default().to_lowercase();
        Some(match (lowercase("type").as_str(), lowercase("scheme").as_str()) {
            ("apikey", _) => {
                Credential::new(Place::named(&lowercase("in"))?, scheme["name"].as_str()?, secret)
            }
            ("basic", _) | ("http", "basic") => Credential::authorization("Basic", secret),
            ("oauth2" | "openidconnect", _) | ("http", "bearer") => {
                Credential::authorization("Bearer", secret)
            }
            ("http", _) => Credential::authorization(scheme["scheme"].as_str()?, secret),
            _ => return None,
        })
    }

    /// Whether it takes the place of a parameter.
    pub(crate) fn covers(&self, place: Place, name: &str) -> bool {
        self.place == place && place.equates(&self.name, name)
    }

    /// What is sent for `secret`. `redactor` learns each form in which it may come back.
    pub(crate) fn written(&self, secret: &str, redactor: &mut Redactor) -> String {
        let value = match self.scheme.as_deref() {
            // People paste a token along with its scheme.
            Some(scheme)
                if secret
                    .split(' ')
                    .next()
                    .is_some_and(|word| word.eq_ignore_ascii_case(scheme)) =>
            {
                secret.to_owned()
            }
            Some("Basic") => {
                let pair =
                    if secret.contains(':') { secret.to_owned() } else { format!("{secret}:") };
                // A user's name is no secret, unless it is all that there is.
                let password = pair.split_once(':').map(|(_, password)| password);
                redactor.add(
                    password
                        .filter(|word| !word.is_empty())
                        .unwrap_or(secret.trim_end_matches(':')),
                );
                format!("Basic {}", BASE64_STANDARD.encode(pair))
            }
            Some(scheme) => format!("{scheme} {secret}"),
            None => secret.to_owned(),
        };
        if self.name.eq_ignore_ascii_case("cookie") {
            let cookies = value.split(';').filter_map(|cookie| cookie.split_once('='));
            cookies.for_each(|(_, value)| redactor.add(value.trim()));
        } else {
            redactor.add(value.split_once(' ').map_or(&value, |(_, token)| token));
        }
        value
    }
}

fn is_scheme(document: &Document, name: &str) -> bool {
    entries(schemes(document)).any(|(scheme, _)| comparable(scheme) == comparable(name))
}

fn schemes(document: &Document) -> &Value {
    let root = &document.root;
    let schemes = root.get("securityDefinitions").unwrap_or(&root["components"]["securitySchemes"]);
    document.follow(schemes).unwrap_or(&Value::Null)
}

/// A name as an environment variable can spell it.
fn comparable(name: &str) -> String {
    name.replace(|letter: char| !letter.is_alphanumeric(), "_").to_uppercase()
}
