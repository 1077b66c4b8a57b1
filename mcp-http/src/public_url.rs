//! The endpoint's URL as clients see it, and what kind of host a name is.

use std::net::IpAddr;

use http::Uri;

use crate::setup_error::SetupError;

pub(crate) const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// The endpoint's URL as clients see it, in its parts.
#[derive(Clone)]
pub(crate) struct PublicUrl {
    pub host: String,
    pub origin: String,
    pub path: String,
    /// It was given with no path, so clients may come to `/` as well as to `/mcp`.
    pub has_root: bool,
}

impl PublicUrl {
    pub(crate) fn parse(text: &str) -> Result<PublicUrl, SetupError> {
        let fault = || SetupError::PublicUrl { text: text.to_owned() };
        let uri: Uri = text.trim().parse().map_err(|_| fault())?;
        let scheme = uri
            .scheme_str()
            .filter(|scheme| ["http", "https"].contains(scheme) && uri.query().is_none())
            .ok_or_else(fault)?;
        let host = uri.host().ok_or_else(fault)?.to_ascii_lowercase();
        let port = uri.port_u16().filter(|&port| port != if scheme == "https" { 443 } else { 80 });
        let origin =
            format!("{scheme}://{host}{}", port.map(|port| format!(":{port}")).unwrap_or_default());
        let path = Some(uri.path().trim_end_matches('/'))
            .filter(|path| !path.is_empty())
            .unwrap_or("/mcp");
        Ok(PublicUrl { host, origin, path: path.to_owned(), has_root: uri.path() == "/" })
    }

    /// What the other routes are under.
    pub(crate) fn parent(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(parent, _)| parent)
    }
}

pub(crate) fn ip_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}
