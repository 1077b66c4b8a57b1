//! HTTP requests to the URLs that a server or an issuer names. None carries the server's headers.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use mcpfn_web::http::Web;
use mcpfn_web::issuer::{self, IssuerError};
use mcpfn_wire::json::{excerpt, shorten};
use reqwest::Url;

use crate::error::Error;
use crate::web::sentence;

const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 3;

#[derive(Clone)]
pub(crate) struct Fetcher {
    requests: Arc<issuer::Fetcher>,
    pub server: Url,
}

impl Fetcher {
    pub(crate) fn new(web: Arc<Web>, url: Url) -> Fetcher {
        let server = Some(url.clone());
        let requests =
            issuer::Fetcher { web, server, timeout: TIMEOUT, most_redirects: MOST_REDIRECTS };
        Fetcher { requests: Arc::new(requests), server: url }
    }

    /// One for the URLs that the program itself has named.
    pub(super) fn for_trusted(&self) -> Fetcher {
        let requests = issuer::Fetcher { web: self.web.clone(), server: None, ..*self.requests };
        Fetcher { requests: Arc::new(requests), server: self.server.clone() }
    }
}

impl Deref for Fetcher {
    type Target = issuer::Fetcher;

    fn deref(&self) -> &issuer::Fetcher {
        &self.requests
    }
}

pub(super) fn failure(error: IssuerError) -> Error {
    Error::unauthorized(format!("Logging in failed. {}", sentence(error)))
}

/// What an issuer says is wrong, from the `error` and `error_description` that it sent.
pub(super) fn complaint(error: Option<&str>, description: Option<&str>) -> String {
    let error = excerpt(error.unwrap_or("no reason given"));
    match description {
        Some(description) => {
            format!("{error} ({})", shorten(description, 300).replace(char::is_control, " "))
        }
        None => error,
    }
}
