//! Takes a request to the issuer's endpoint that it is for.

use std::sync::Arc;

use http::request::Parts;
use http::{Method, StatusCode};
use mcpfn_core::Server;
use mcpfn_core::login::Vault;

use crate::browser::Browser;
use crate::exchange::{self, Parameters, Refused, Response};
use crate::issuer::{Issuer, METADATA_PATH};
use crate::{authorize, client, link, page, token};

/// The most bytes in the body of a request to the issuer.
pub const LARGEST_BODY: usize = 32 << 10;

/// The issuer's endpoints.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Route {
    Metadata,
    Register,
    Authorize,
    Consent,
    Callback,
    Token,
    Revoke,
    Link,
    Linked,
}

impl Route {
    /// A proxy or a router may have taken any start off the path.
    pub fn of(path: &str) -> Option<Route> {
        if path.starts_with(METADATA_PATH) {
            return Some(Route::Metadata);
        }
        Some(match path.rsplit_once("/oauth/")?.1 {
            "register" => Route::Register,
            "authorize" => Route::Authorize,
            "consent" => Route::Consent,
            "callback" => Route::Callback,
            "token" => Route::Token,
            "revoke" => Route::Revoke,
            "link" => Route::Link,
            "linked" => Route::Linked,
            _ => return None,
        })
    }

    fn is_for_programs(self) -> bool {
        matches!(self, Route::Metadata | Route::Register | Route::Token | Route::Revoke)
    }

    fn method(self) -> Method {
        if matches!(self, Route::Register | Route::Consent | Route::Token | Route::Revoke) {
            Method::POST
        } else {
            Method::GET
        }
    }
}

/// `body` is `None` if it was too large, or did not arrive.
pub async fn respond(
    issuer: Arc<Issuer>,
    server: Server,
    route: Route,
    request: Arc<Parts>,
    body: Option<Vec<u8>>,
) -> Response {
    // In a task, since a client that hangs up must not leave a token spent and its successor unsaved.
    let serving = tokio::spawn(async move {
        let body = body.ok_or_else(|| {
            Refused::invalid(format!("The body is over {LARGEST_BODY} bytes, or did not arrive."))
        })?;
        serve(&Browser { issuer: &issuer, vault: &Vault(server), request: &request }, route, &body)
            .await
    });
    let outcome =
        serving.await.unwrap_or_else(|_| Err(Refused::unavailable("The server is stopping.")));
    outcome.unwrap_or_else(if route.is_for_programs() { Refused::into_json } else { page::failure })
}

async fn serve(browser: &Browser<'_>, route: Route, body: &[u8]) -> Result<Response, Refused> {
    let Browser { issuer, vault, request } = *browser;
    if request.method != route.method() {
        return Err(Refused {
            status: StatusCode::METHOD_NOT_ALLOWED,
            ..Refused::invalid(format!("Use {}.", route.method()))
        });
    }
    let given = if request.method == Method::GET {
        request.uri.query().unwrap_or_default().as_bytes()
    } else {
        body
    };
    let given = || Parameters::parse(given);
    match route {
        Route::Metadata => Ok(exchange::json(StatusCode::OK, &issuer.metadata())),
        Route::Register => client::register(issuer, vault, body),
        Route::Authorize => authorize::ask_consent(browser, &given()?).await,
        Route::Link => authorize::ask_to_link(browser, &given()?),
        Route::Consent => authorize::take_consent(browser, &given()?).await,
        Route::Token => token::issue(issuer, vault, request, &given()?).await,
        Route::Revoke => token::revoke(issuer, vault, request, &given()?).await,
        Route::Callback | Route::Linked => {
            let query = given()?;
            let outcome = match route {
                Route::Callback => authorize::come_back(browser, &query).await,
                _ => link::finish(browser, &query).await,
            };
            let mut response = outcome.unwrap_or_else(page::failure);
            browser.forget(&mut response, query.need("state")?);
            Ok(response)
        }
    }
}
