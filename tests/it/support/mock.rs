//! An HTTP server whose answers are a test's closure.

use std::io::Read;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, Response, Uri};
use flate2::read::{GzEncoder, ZlibEncoder};
use mcpfn::{Value, json};

pub type Answer = Response<String>;

#[derive(Clone)]
pub struct Seen {
    pub verb: Method,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: String,
    /// The body, if it is JSON.
    pub message: Value,
}

impl Seen {
    pub fn method(&self) -> &str {
        self.message["method"].as_str().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// A parameter of its query or of its form.
    pub fn parameter(&self, name: &str) -> String {
        let all = format!("{}&{}", self.query, self.body);
        let mut pairs = url::form_urlencoded::parse(all.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into()).unwrap_or_default()
    }

    pub fn response(&self, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.message["id"], "result": result})
    }

    pub fn result(&self, result: Value) -> Answer {
        plain(200, self.response(result))
    }

    /// What a tidy server of 2025-11-25 answers, if a test has nothing else to say.
    pub fn as_old_server(&self, session: &str) -> Answer {
        match self.method() {
            "initialize" => {
                let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
                with(self.result(hello), "mcp-session-id", session)
            }
            "server/discover" => plain(400, "No session."),
            _ if self.verb != Method::POST => plain(405, ""),
            _ if self.message["id"].is_null() => plain(202, ""),
            _ => self.result(saying("done")),
        }
    }

    /// The same for 2026-07-28.
    pub fn as_new_server(&self) -> Answer {
        match self.method() {
            "server/discover" => self.result(json!({"supportedVersions": ["2026-07-28"]})),
            _ => self.result(saying("done")),
        }
    }
}

pub fn saying(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub fn plain(status: u16, body: impl ToString) -> Answer {
    Response::builder()
        .status(status)
        .header("content-type", "application/json")
        .body(body.to_string())
        .unwrap()
}

/// The mock never sends this one.
pub fn hanging() -> Answer {
    plain(599, "")
}

/// An answer that names an encoding is compressed with it.
async fn sent(answer: Answer) -> Response<axum::body::Body> {
    if answer.status() == hanging().status() {
        std::future::pending::<()>().await;
    }
    let coding = answer.headers().get("content-encoding").cloned();
    answer.map(|text| {
        let (level, mut bytes) = (flate2::Compression::fast(), Vec::new());
        match coding.as_ref().map(|name| name.as_bytes()) {
            Some(b"gzip") => GzEncoder::new(text.as_bytes(), level).read_to_end(&mut bytes),
            Some(b"deflate") => ZlibEncoder::new(text.as_bytes(), level).read_to_end(&mut bytes),
            _ => return text.into(),
        }
        .unwrap();
        bytes.into()
    })
}

pub fn events(body: impl ToString) -> Answer {
    with(plain(200, body), "content-type", "text/event-stream")
}

pub fn with(mut answer: Answer, name: &'static str, value: &str) -> Answer {
    answer.headers_mut().insert(name, value.parse().unwrap());
    answer
}

#[derive(Clone)]
pub struct Mock {
    pub origin: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Mock {
    /// `answer` also gets the mock, which has seen the request already.
    pub async fn start(answer: impl Fn(&Seen, &Mock) -> Answer + Send + Sync + 'static) -> Mock {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Mock {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let answer = Arc::new(answer);
        let shared = mock.clone();
        let app = axum::Router::new().fallback(
            move |verb: Method, uri: Uri, headers: HeaderMap, body: String| {
                let query = uri.query().unwrap_or_default().to_owned();
                let message = body.parse().unwrap_or_default();
                let seen =
                    Seen { verb, path: uri.path().to_owned(), query, headers, body, message };
                shared.seen.lock().unwrap().push(seen.clone());
                sent(answer(&seen, &shared))
            },
        );
        tokio::spawn(async { axum::serve(listener, app).await });
        mock
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    /// The requests with this method of MCP's, this path, or this method of HTTP's.
    pub fn seen(&self, what: &str) -> Vec<Seen> {
        let all = self.seen.lock().unwrap();
        all.iter()
            .filter(|seen| [seen.method(), &seen.path, seen.verb.as_str()].contains(&what))
            .cloned()
            .collect()
    }

    #[cfg(feature = "openapi")]
    pub fn last(&self) -> Option<Seen> {
        self.seen.lock().unwrap().last().cloned()
    }

    pub fn count(&self, what: &str) -> usize {
        self.seen(what).len()
    }
}
