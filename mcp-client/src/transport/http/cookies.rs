//! The cookies of one connection, with which a load balancer keeps it at one replica. All of a
//! connection's requests go to one origin.

use std::sync::{Arc, Mutex};

use cookie_store::CookieStore;
use mcpfn_wire::shared::lock;
use reqwest::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};
use reqwest::{Response, Url};

/// These are the least that RFC 6265 asks of a browser.
const MOST_COOKIES: usize = 50;
const LARGEST_COOKIE: usize = 4096;

#[derive(Clone, Default)]
pub(crate) struct Cookies(Arc<Mutex<CookieStore>>);

impl Cookies {
    pub(crate) fn is_empty(&self) -> bool {
        lock(&self.0).iter_unexpired().next().is_none()
    }

    pub(super) fn take_from(&self, response: &Response) {
        let lines = response.headers().get_all(SET_COOKIE).iter().flat_map(HeaderValue::to_str);
        for line in lines.filter(|line| line.len() <= LARGEST_COOKIE) {
            let mut store = lock(&self.0);
            if store.iter_any().count() >= MOST_COOKIES {
                store.clear();
            }
            // A browser also passes over one that is not valid.
            let _ = store.parse(line, response.url());
        }
    }

    /// They follow any that the user gave in a header.
    pub(super) fn added_to(&self, mut headers: HeaderMap, url: &Url) -> HeaderMap {
        let pair = |(name, value)| format!("{name}={value}");
        let mut pairs = Vec::from_iter(lock(&self.0).get_request_values(url).map(pair));
        if !pairs.is_empty() {
            pairs.splice(
                ..0,
                headers.get(COOKIE).and_then(|own| own.to_str().ok()).map(String::from),
            );
            if let Ok(mut value) = HeaderValue::try_from(pairs.join("; ")) {
                value.set_sensitive(true);
                headers.insert(COOKIE, value);
            }
        }
        headers
    }
}
