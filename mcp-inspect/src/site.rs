//! The inspector's HTTP server: who may ask, and the page's files.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use mcpfn_wire::shared::lock;
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::time::sleep;

use crate::commands::Commands;
use crate::util::random_id;

const LARGEST_COMMAND: usize = 16 << 20;
/// Trusted types make the browser refuse any text as markup, should the page's code ever slip.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; media-src data:; \
    connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files!(
    "app.js" "backend.js" "data.js" "dom.js" "drafts.js" "editor.js" "form.js" "guards.js" "item.js" "items.js" "json.js" "list.js"
    "main.js" "panels.js" "questions.js" "result.js" "schema.js" "status.js" "style.css"
);

type Response = hyper::Response<Full<Bytes>>;

pub(crate) struct Site {
    commands: Commands,
    port: u16,
    token: String,
    /// A path that leads to the page once.
    entrance: Mutex<Option<String>>,
}

impl Site {
    pub(crate) fn new(commands: Commands, port: u16) -> Site {
        Site { commands, port, token: random_id(), entrance: Mutex::default() }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// A URL to start a browser with. Other users can read a command line, so it has no token.
    pub(crate) fn url_for_one_use(&self) -> String {
        let path = format!("/open/{}", random_id());
        *lock(&self.entrance) = Some(path.clone());
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub(crate) async fn serve(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                // Most likely the process is out of files for now.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let site = self.clone();
            let service = hyper::service::service_fn(move |request| {
                let site = site.clone();
                async move { Ok::<_, Infallible>(site.respond(request).await) }
            });
            let mut http = hyper::server::conn::http1::Builder::new();
            tokio::spawn(
                http.timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service),
            );
        }
    }

    async fn respond(&self, request: Request<Incoming>) -> Response {
        if !self.is_addressed_here(&request) {
            return refusal(
                StatusCode::FORBIDDEN,
                "The inspector answers only its own page, at 127.0.0.1 or localhost.",
            );
        }
        let uri = request.uri().clone();
        let is_entrance = |path: &mut String| path.as_bytes().ct_eq(uri.path().as_bytes()).into();
        if lock(&self.entrance).take_if(is_entrance).is_some() {
            let mut redirect = refusal(StatusCode::SEE_OTHER, "");
            let location = HeaderValue::from_str(&self.url()).expect("it is printable ASCII");
            redirect.headers_mut().insert(header::LOCATION, location);
            return redirect;
        }
        let app = uri.path().strip_prefix("/app/");
        if let Some(page) = app.and_then(|id| self.commands.apps.take(id)) {
            return response("text/html", &page.policy, page.html);
        }
        // The page's own requests have the token in their path, so that its modules can import each other.
        let (token, name) = match uri.path().trim_start_matches('/').split_once('/') {
            Some(parts) => parts,
            None => {
                (uri.query().and_then(|query| query.strip_prefix("token=")).unwrap_or_default(), "")
            }
        };
        if !bool::from(token.as_bytes().ct_eq(self.token.as_bytes())) {
            return refusal(
                StatusCode::UNAUTHORIZED,
                "Open the URL that the inspector printed when it last started, with its token.",
            );
        }
        match (name, FILES.iter().find(|(known, _)| *known == name)) {
            ("", _) => response(
                "text/html",
                POLICY,
                include_str!("page/index.html").replace("TOKEN", token),
            ),
            ("command", _) if request.method() == Method::POST => {
                self.take_command(request.into_body()).await
            }
            (_, Some((_, text))) if name.ends_with(".css") => response("text/css", POLICY, *text),
            (_, Some((_, text))) => response("text/javascript", POLICY, *text),
            (_, None) => refusal(StatusCode::NOT_FOUND, "There is no such file."),
        }
    }

    /// Any port passes, as a forwarded one may differ. A page of another origin does not.
    fn is_addressed_here(&self, request: &Request<Incoming>) -> bool {
        let host = request
            .headers()
            .get(header::HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or_default();
        let name = host.split(':').next().unwrap_or_default();
        let origin = request.headers().get(header::ORIGIN);
        ["127.0.0.1", "localhost"].contains(&name)
            && origin.is_none_or(|origin| *origin == format!("http://{host}"))
    }

    async fn take_command(&self, body: Incoming) -> Response {
        let Ok(body) = Limited::new(body, LARGEST_COMMAND).collect().await else {
            return refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                "The inspector sends at most 16 MiB of arguments.",
            );
        };
        match serde_json::from_slice(&body.to_bytes()) {
            // A browser logs any other status as a fault of the page's.
            Ok(command) => {
                let reply = self
                    .commands
                    .obey(command)
                    .await
                    .unwrap_or_else(|error| json!({"failure": error.to_string()}).to_string());
                response("application/json", POLICY, reply)
            }
            Err(error) => refusal(StatusCode::BAD_REQUEST, &error.to_string()),
        }
    }
}

fn response(media_type: &str, policy: &str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    let headers = [
        (header::CONTENT_TYPE, &*format!("{media_type}; charset=utf-8")),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::CACHE_CONTROL, "no-store"),
        // The browser then tells nobody the path and its token, and still sends `Origin`.
        (header::REFERRER_POLICY, "strict-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    for (name, value) in headers {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_str(value).expect("each value is printable ASCII"));
    }
    response
}

fn refusal(status: StatusCode, why: &str) -> Response {
    let mut response = response("text/plain", POLICY, format!("{why}\n"));
    *response.status_mut() = status;
    response
}
