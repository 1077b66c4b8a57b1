//! Ties the steps of a login to one browser, with cookies.

use cookie::{Cookie, SameSite};
use http::header::{COOKIE, HeaderValue, ORIGIN, SET_COOKIE};
use http::request::Parts;
use mcpfn_core::catalog::random_id;
use mcpfn_core::login::Vault;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::exchange::{Parameters, Refused, Response, digest};
use crate::issuer::{Issuer, Purpose};

/// For how long a page can be answered, and for how long the step at a provider may take.
const STEP_SECONDS: u64 = 600;
/// Browsers keep 4,096 bytes, with the name and the attributes.
const LARGEST_COOKIE: usize = 3900;
const BROWSER: &str = "browser";

pub(crate) struct Browser<'a> {
    pub issuer: &'a Issuer,
    pub vault: &'a Vault,
    pub request: &'a Parts,
}

/// Each pending login has a cookie of its own, so that several can be under way.
fn pending_name(state: &str) -> String {
    format!("login-{}", &digest(state)[..8])
}

impl Browser<'_> {
    fn is_secure(&self) -> bool {
        self.issuer.urls.origin.starts_with("https:")
    }

    /// With that prefix, no other host can set it.
    fn full_name(&self, name: &str) -> String {
        format!("{}mcpfn-{name}", if self.is_secure() { "__Host-" } else { "" })
    }

    fn cookie(&self, name: &str) -> Option<String> {
        let name = self.full_name(name);
        let lines = self
            .request
            .headers
            .get_all(COOKIE)
            .iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        lines
            .flat_map(Cookie::split_parse)
            .flatten()
            .find(|cookie| cookie.name() == name)
            .map(|cookie| cookie.value().to_owned())
    }

    fn set_cookie(&self, response: &mut Response, name: &str, value: &str, seconds: u64) {
        let cookie = Cookie::build((self.full_name(name), value))
            .path("/")
            .http_only(true)
            .secure(self.is_secure());
        let cookie = cookie
            .same_site(SameSite::Lax)
            .max_age(cookie::time::Duration::seconds(seconds as i64));
        response.headers_mut().extend(
            HeaderValue::try_from(cookie.to_string()).ok().map(|value| (SET_COOKIE, value)),
        );
    }

    /// Shows a page whose form carries `question`, sealed so that only this browser can answer it.
    pub(crate) fn ask(
        &self,
        question: &impl Serialize,
        page: impl FnOnce(&str) -> Response,
    ) -> Result<Response, Refused> {
        let is_ours = |secret: &String| {
            secret.len() == 32 && secret.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let secret = self.cookie(BROWSER).filter(is_ours).unwrap_or_else(random_id);
        let mut response = page(&self.issuer.seal(
            self.vault,
            Purpose::Consent,
            STEP_SECONDS,
            &(digest(&secret), question),
        )?);
        self.set_cookie(&mut response, BROWSER, &secret, STEP_SECONDS);
        Ok(response)
    }

    /// The question that a form answers, and whether the answer is yes.
    pub(crate) fn answer<T: DeserializeOwned>(
        &self,
        form: &Parameters,
    ) -> Result<(T, bool), Refused> {
        let expired = || Refused::invalid("This page has expired. Start again from your app.");
        let (browser, question): (String, T) = self
            .issuer
            .open(self.vault, Purpose::Consent, form.need("request")?)
            .ok_or_else(expired)?;
        // On loopback, cookies are shared with every other port.
        let is_from_our_page = self
            .request
            .headers
            .get(ORIGIN)
            .is_none_or(|origin| *origin == *self.issuer.urls.origin);
        if !is_from_our_page || self.cookie(BROWSER).as_deref().map(digest) != Some(browser) {
            return Err(Refused::new(
                "access_denied",
                "This answer does not come from the page that this browser was shown. Allow cookies, and start again from your app.",
            ));
        }
        Ok((question, form.get("decision") == Some("allow")))
    }

    /// Has this browser keep `pending`, for when it comes back with `state`.
    pub(crate) fn leave(
        &self,
        response: &mut Response,
        state: &str,
        pending: &impl Serialize,
    ) -> Result<(), Refused> {
        let sealed = self.issuer.seal(
            self.vault,
            Purpose::Pending,
            STEP_SECONDS,
            &(digest(state), pending),
        )?;
        if sealed.len() > LARGEST_COOKIE {
            return Err(Refused::invalid(
                "The app's `state` and `redirect_uri` are too long. Together they may have about 2,000 bytes.",
            ));
        }
        self.set_cookie(response, &pending_name(state), &sealed, STEP_SECONDS);
        Ok(())
    }

    /// What it kept when it left.
    pub(crate) fn come_back<T: DeserializeOwned>(&self, state: &str) -> Result<T, Refused> {
        let kept = self.cookie(&pending_name(state)).and_then(|sealed| {
            self.issuer.open::<(String, T)>(self.vault, Purpose::Pending, &sealed)
        });
        let refusal = || {
            Refused::new(
                "access_denied",
                "This login was begun in another browser, has been finished already, or took over 10 minutes. Start again from your app.",
            )
        };
        kept.filter(|(own, _)| *own == digest(state))
            .map(|(_, pending)| pending)
            .ok_or_else(refusal)
    }

    pub(crate) fn forget(&self, response: &mut Response, state: &str) {
        self.set_cookie(response, &pending_name(state), "", 0);
    }
}
