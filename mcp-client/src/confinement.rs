//! What a gateway's child gets of the gateway's environment.

use std::env;
use std::ffi::OsStr;

use tokio::process::Command;

/// What programs need to run at all: the path, the home, the locale, the temporary folder, proxies and
/// certificates.
const BASICS: &str = "PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE TMPDIR TMP TEMP \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME __CF_USER_TEXT_ENCODING \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY \
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA \
    PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT USERDOMAIN USERNAME \
    USERPROFILE WINDIR";

/// A child that is started with this has only the variables that are set for it, the basics, and
/// those that it may inherit. It also ends if this process is killed.
#[derive(Clone, Default)]
#[allow(missing_docs)]
pub struct Confinement {
    pub inherits_all: bool,
    pub inherited: Vec<String>,
    pub variables: Vec<(String, String)>,
}

impl Confinement {
    pub(crate) fn apply(&self, command: &mut Command) {
        let own: Vec<_> = command.as_std().get_envs().map(|(name, _)| name.to_owned()).collect();
        let is_own = |name: &OsStr| own.iter().any(|own| is_same(own, name));
        for (name, value) in env::vars_os() {
            if self.inherited.iter().any(|wanted| is_same(wanted.as_ref(), &name)) {
                // This brings back one of mcpfn's own secrets, but not what the command sets.
                let is_set =
                    command.as_std().get_envs().any(|(set, to)| set == name && to.is_some());
                if !is_set && (!is_own(&name) || name.as_encoded_bytes().starts_with(b"MCPFN_")) {
                    command.env(name, value);
                }
            } else if !self.inherits_all && !is_own(&name) && !is_basic(&name) {
                command.env_remove(name);
            }
        }
        for (name, value) in &self.variables {
            command.env(name, value);
        }
    }
}

fn is_same(one: &OsStr, other: &OsStr) -> bool {
    if cfg!(windows) { one.eq_ignore_ascii_case(other) } else { one == other }
}

fn is_basic(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    let locale = ["ALL", "COLLATE", "CTYPE", "MESSAGES", "MONETARY", "NUMERIC", "TIME"];
    BASICS.split_whitespace().any(|basic| basic == name)
        || name.strip_prefix("LC_").is_some_and(|part| locale.contains(&part))
}
