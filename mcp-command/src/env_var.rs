//! The environment variables that a server declares.

use mcpfn_core::Result;

/// An environment variable that the server reads, to declare with
/// `Builder::env`.
///
/// The `registry` and `bundle` commands list it, so that a host can ask the user for its value.
/// They never hold the value. Your code still reads that with [`std::env::var`].
///
/// ```
/// use mcpfn::EnvVar;
///
/// let builder = mcpfn::server!()
///     .env(EnvVar::required("WEATHER_KEY", "Your key for the weather API.").secret())
///     .env(EnvVar::optional("WEATHER_CITY", "The city to use when none is named."));
/// ```
#[derive(Clone, Debug)]
#[must_use = "pass it to `.env(..)`"]
pub struct EnvVar {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) is_required: bool,
    pub(crate) is_secret: bool,
}

impl EnvVar {
    /// A variable without which the server refuses to start. An empty value counts as none.
    pub fn required(name: impl Into<String>, description: impl Into<String>) -> EnvVar {
        EnvVar { is_required: true, ..EnvVar::optional(name, description) }
    }

    /// A variable that the user may leave out. A host that installs a bundle then sets it to the
    /// empty string.
    pub fn optional(name: impl Into<String>, description: impl Into<String>) -> EnvVar {
        EnvVar {
            name: name.into(),
            description: description.into(),
            is_required: false,
            is_secret: false,
        }
    }

    /// Tells hosts that the value is a secret, to hide as it is typed and to store safely.
    pub fn secret(self) -> EnvVar {
        EnvVar { is_secret: true, ..self }
    }
}

/// Adds `variable`, or merges it with an earlier one of its name. Returns whether that name is valid.
pub fn declare(variables: &mut Vec<EnvVar>, variable: EnvVar) -> bool {
    let EnvVar { ref name, mut is_required, mut is_secret, .. } = variable;
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return false;
    }
    for earlier in variables.extract_if(.., |earlier| earlier.name == *name) {
        is_required |= earlier.is_required;
        is_secret |= earlier.is_secret;
    }
    variables.push(EnvVar { is_required, is_secret, ..variable });
    true
}

/// A variable's value. Container tools and hosts pass on one that is not set as an empty one.
pub fn value_of(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().into_owned();
    (!value.trim().is_empty()).then_some(value)
}

/// Fails with the name of each required variable that has no value.
pub fn check_required(variables: &[EnvVar]) -> Result<()> {
    let missing: Vec<_> = variables
        .iter()
        .filter(|variable| variable.is_required && value_of(&variable.name).is_none())
        .map(|variable| format!("\n  {}: {}", variable.name, variable.description))
        .collect();
    if !missing.is_empty() {
        bail!("the server needs these environment variables:{}", missing.concat());
    }
    Ok(())
}
