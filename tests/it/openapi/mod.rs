//! `.openapi(..)`, on small documents and against a server that records what it is sent.

mod bodies;
mod credentials;
mod documents;
mod parameters;
mod replies;
mod schemas;
mod vendors;

use std::sync::LazyLock;

use mcpfn::openapi::OpenApi;
use mcpfn::testing::{Reply, block_on};
use mcpfn::{Builder, Server, Value, json};
use tokio::runtime::Runtime;

use crate::support::mock::{Answer, Mock, Seen, plain};
use crate::support::*;

/// A document whose one operation is named `it`.
fn document(method: &str, path: &str, mut operation: Value) -> Value {
    operation["operationId"] = "it".into();
    json!({"openapi": "3.0.3", "paths": {path: {method: operation}}})
}

fn swagger(method: &str, path: &str, operation: Value) -> Value {
    json!({"swagger": "2.0", "paths": document(method, path, operation)["paths"]})
}

fn with_body(method: &str, media_type: &str, content: Value) -> Value {
    let body = json!({"required": true, "content": {media_type: content}});
    document(method, "/it", json!({"requestBody": body}))
}

fn parsed(document: &Value) -> OpenApi {
    OpenApi::parse(document.to_string()).unwrap()
}

fn server_of(api: OpenApi) -> Server {
    Builder::new("api", "1").openapi(api).build().unwrap()
}

/// A server that is only looked at.
fn described(document: &Value) -> Server {
    server_of(parsed(document).base_url("http://127.0.0.1:1"))
}

fn mock(answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Mock {
    // It must outlive the runtime of each call.
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(Mock::start(move |seen, _| answer(seen)))
}

struct Rig {
    server: Server,
    mock: Mock,
}

impl Rig {
    fn new(document: &Value) -> Rig {
        Rig::of(parsed(document), |_| plain(200, "{}"))
    }

    fn of(api: OpenApi, answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Rig {
        let mock = mock(answer);
        Rig { server: server_of(api.base_url(&mock.origin)), mock }
    }

    fn call(&self, arguments: Value) -> Reply {
        call(&self.server, "it", arguments)
    }

    /// The request that a call makes.
    #[track_caller]
    fn sent(&self, arguments: Value) -> Seen {
        let reply = self.call(arguments);
        assert!(!reply.is_error(), "{}", reply.text());
        self.mock.last().unwrap()
    }

    /// The error of a call that must send nothing.
    #[track_caller]
    fn refusal(&self, arguments: Value) -> String {
        let reply = self.call(arguments);
        assert!(reply.is_error() && self.mock.last().is_none(), "{}", reply.text());
        reply.text()
    }

    fn properties(&self) -> Value {
        definition(&self.server, "it")["inputSchema"]["properties"].take()
    }
}
