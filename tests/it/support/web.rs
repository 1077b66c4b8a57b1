//! An HTTP client for the tests, over real sockets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use mcpfn::Caller;
use mcpfn::http::{Auth, Options};
use mcpfn::{Builder, Value};
use ureq::http::{HeaderMap, Request};

use super::{TIMEOUT, initialize, stateless};

#[derive(Clone)]
pub struct Web {
    pub origin: String,
    path: String,
    headers: Vec<(String, String)>,
    agent: ureq::Agent,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    body: BufReader<ureq::BodyReader<'static>>,
}

/// Serves on a free port for the rest of the test run.
pub fn serve(builder: Builder) -> Web {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let service =
        mcpfn_http::setup::standalone(builder.build().unwrap(), address, Options::new()).unwrap();
    std::thread::spawn(|| {
        mcpfn::testing::block_on(async {
            service.serve(listener.try_into().unwrap(), std::future::pending()).await.unwrap()
        })
    });
    Web::at(&format!("http://{address}/mcp"))
}

/// The same, with each bearer token taken for the name of its caller.
pub fn serve_to_named_callers(builder: Builder) -> Web {
    let auth = Auth::verifier(|name| async { Ok(Some(Caller::new(name))) });
    serve(builder.http(Options::new().auth(auth)))
}

impl Web {
    pub fn at(url: &str) -> Web {
        let (origin, path) = url.split_at(7 + url[7..].find('/').unwrap());
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .accept("");
        let agent = config.timeout_global(Some(TIMEOUT * 2)).build().new_agent();
        let web =
            Web { origin: origin.to_owned(), path: path.to_owned(), headers: Vec::new(), agent };
        web.with("content-type", "application/json")
            .with("accept", "application/json, text/event-stream")
    }

    pub fn path(&self, path: &str) -> Web {
        Web { path: path.to_owned(), ..self.clone() }
    }

    /// Resolves a relative path.
    pub fn under(&self, parent: &str) -> Web {
        self.path(&format!("{parent}{}", self.path))
    }

    /// Sets a header, or removes it if `value` is empty.
    pub fn with(&self, name: &str, value: &str) -> Web {
        let mut web = self.clone();
        web.headers.retain(|(held, _)| held != name);
        if !value.is_empty() {
            web.headers.push((name.to_owned(), value.to_owned()));
        }
        web
    }

    pub fn bearer(&self, token: &str) -> Web {
        self.with("authorization", &format!("Bearer {token}"))
    }

    /// The same client, headers and all, at another server.
    pub fn via(&self, other: &Web) -> Web {
        Web { origin: other.origin.clone(), ..self.clone() }
    }

    pub fn send(&self, method: &str, body: impl ureq::AsSendBody) -> Response {
        let request =
            Request::builder().method(method).uri(format!("{}{}", self.origin, self.path));
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let (parts, body) = self.agent.run(request.body(body).unwrap()).unwrap().into_parts();
        Response {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: BufReader::new(body.into_reader()),
        }
    }

    pub fn get(&self) -> Response {
        self.send("GET", ())
    }

    pub fn post(&self, message: &Value) -> Response {
        self.send("POST", message.to_string())
    }

    /// Adds the headers that revision 2026-07-28 wants for `request`.
    pub fn mirroring(&self, request: &Value) -> Web {
        let name =
            ["name", "uri", "taskId"].into_iter().find_map(|key| request["params"][key].as_str());
        let web = self
            .with("mcp-protocol-version", "2026-07-28")
            .with("mcp-method", request["method"].as_str().unwrap());
        web.with("mcp-name", name.unwrap_or_default())
    }

    pub fn post_stateless(&self, request: Value) -> Response {
        self.mirroring(&request).post(&stateless(request))
    }

    pub fn session(&self, revision: &str) -> Web {
        self.with("mcp-session-id", self.post(&initialize(revision)).header("mcp-session-id"))
    }

    /// Opens an HTTP+SSE session: its stream, and where to post.
    pub fn sse(&self, path: &str) -> (Response, Web) {
        let mut stream = self.path(path).with("accept", "*/*").get();
        let endpoint = stream.block();
        (stream, self.path(endpoint.strip_prefix("event: endpoint\ndata: ").unwrap().trim()))
    }

    pub fn socket(&self) -> TcpStream {
        let socket = TcpStream::connect(&self.origin[7..]).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        socket
    }

    /// Posts on a socket of its own, for the test to hang up.
    pub fn post_on_socket(&self, message: &Value) -> TcpStream {
        let mut socket = self.socket();
        let body = message.to_string();
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        write!(
            socket,
            "POST {} HTTP/1.1\r\nhost: localhost\r\n{headers}content-length: {}\r\n\r\n{body}",
            self.path,
            body.len()
        )
        .unwrap();
        socket
    }
}

impl Response {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .unwrap_or_else(|| panic!("no {name} with status {}", self.status))
            .to_str()
            .unwrap()
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    #[track_caller]
    pub fn json(self) -> Value {
        assert_eq!(self.header("content-type"), "application/json");
        self.text().parse().unwrap()
    }

    /// Checks the status, and returns the error's message.
    #[track_caller]
    pub fn refused(self, status: u16) -> String {
        let got = self.status;
        let body = self.json();
        assert_eq!(got, status, "{body}");
        body["error"]["message"].as_str().unwrap().to_owned()
    }

    /// The next event or comment of a stream; empty at its end.
    pub fn block(&mut self) -> String {
        assert!(self.header("content-type").starts_with("text/event-stream"));
        let mut block = String::new();
        while self.body.read_line(&mut block).unwrap() > 0 && !block.ends_with("\n\n") {}
        block
    }

    /// The next message that has an id, with that id.
    pub fn numbered_event(&mut self) -> (String, Value) {
        let block = self.block();
        assert_ne!(block, "", "the stream has ended");
        match block
            .strip_prefix("id: ")
            .and_then(|rest| rest.split_once("\nevent: message\ndata: "))
        {
            Some((id, message)) => (id.to_owned(), message.parse().unwrap()),
            None => self.numbered_event(),
        }
    }

    /// The next message of a stream; null at its end.
    pub fn event(&mut self) -> Value {
        match self.block() {
            end if end.is_empty() => Value::Null,
            comment if comment.starts_with(':') => self.event(),
            event => event.strip_prefix("event: message\ndata: ").unwrap().parse().unwrap(),
        }
    }
}
