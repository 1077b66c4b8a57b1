//! A server with its HTTP settings: what every route needs.

use std::net::SocketAddr;
use std::sync::Arc;

use http::StatusCode;
use http::request::Parts;
use mcpfn_core::transport::{Draining, Link, Outgoing, Runtime, Tracker, open_store, resume_tasks};
use mcpfn_core::{Caller, Server};
use mcpfn_wire::response::{RpcResponse, Status};
use mcpfn_wire::shared::boxed;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::discovery::Urls;
use crate::events::Events;
use crate::exposure::{Protection, is_loopback_address, refuse_open_address, refuse_open_url};
use crate::gate::Gate;
use crate::guard::Guard;
use crate::http_request::token_in;
use crate::options::{Options, OptionsSetup, Settings};
use crate::public_url::PublicUrl;
use crate::response::{self, Response};
use crate::setup_error::SetupError;
use crate::work::Work;

/// Marks a 403 whose challenge is still to be written.
#[derive(Clone)]
pub(crate) struct NeededScopes(pub String);

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub server: Server,
    pub options: Settings,
    pub public_url: Option<PublicUrl>,
    /// It has the port to itself, so it knows its whole paths.
    pub is_standalone: bool,
    pub guard: Guard,
    pub gate: Option<Gate>,
    /// It has no authorization, and nobody has said that this is meant.
    pub is_for_loopback: bool,
    /// Ends the streams that were opened here, and no others.
    pub stopping: Arc<CancellationToken>,
    /// The messages that came in here, and are being served apart from their connections.
    pub calls: Tracker,
}

impl Endpoint {
    /// `address` is the port that it has to itself, if any. `flags` come after the server's options.
    pub(crate) fn new(
        server: Server,
        address: Option<SocketAddr>,
        flags: Options,
    ) -> Result<Endpoint, SetupError> {
        let own = server.state::<Options>().map(|own| Options::clone(&own)).unwrap_or_default();
        let given = own.and(flags);
        given.check()?;
        let options = given.settings();
        let protection = Protection::of(given.auths.into_iter().next());
        let is_for_loopback = matches!(protection, Protection::LoopbackOnly);
        let loopback = address.filter(|address| is_loopback_address(*address));
        let public_url =
            given.public_url.or(loopback.map(|address| format!("http://{address}/mcp")));
        let mut public_url = public_url.as_deref().map(PublicUrl::parse).transpose()?;
        if let Some(url) = &mut public_url {
            // The root of a router is not a mounted service's to take.
            url.has_root &= address.is_some();
        }
        if is_for_loopback {
            address.into_iter().try_for_each(refuse_open_address)?;
            public_url.iter().try_for_each(refuse_open_url)?;
        }
        let guard = Guard::new(&given.hosts, &given.origins, public_url.as_ref())?;
        let urls = public_url.as_ref().map(|url| Urls::new(url, options.sse && address.is_some()));
        let gate = match protection {
            Protection::Auth(auth) => Some(Gate::new(*auth, urls)?),
            Protection::Open | Protection::LoopbackOnly => None,
        };
        #[cfg(feature = "login")]
        if let Some(login) = gate.as_ref().and_then(|gate| gate.login.clone()) {
            mcpfn_core::login::set_login(&server, login);
        }
        open_store(&server).map_err(|error| SetupError::Store { why: error.to_string() })?;
        resume_tasks(&server);
        Ok(Endpoint {
            gate,
            is_for_loopback,
            guard,
            is_standalone: address.is_some(),
            stopping: Arc::new(server.stopping().child_token()),
            calls: Tracker::default(),
            server,
            options,
            public_url,
        })
    }

    /// The path of Streamable HTTP, as clients see it.
    pub(crate) fn path(&self) -> &str {
        self.public_url.as_ref().map_or("/mcp", |url| &url.path)
    }

    /// A copy for one listener, which stops with this one, but can also stop alone.
    pub(crate) fn for_listener(&self) -> Endpoint {
        let stopping = Arc::new(self.stopping.child_token());
        Endpoint { stopping, calls: Tracker::default(), ..self.clone() }
    }

    /// What every message of this request has in common.
    pub(crate) fn link(&self, parts: Arc<Parts>, caller: Option<Caller>) -> Link {
        Link {
            caller,
            stopping: Some(self.stopping.clone()),
            token_in: Some(token_in),
            data: Some(parts),
            ..Link::default()
        }
    }

    /// A reply as plain JSON, with the status that it calls for.
    pub(crate) fn json(&self, reply: RpcResponse) -> Response {
        let status = match &reply.status {
            Status::Ok => StatusCode::OK,
            Status::BadRequest => StatusCode::BAD_REQUEST,
            Status::NotFound => StatusCode::NOT_FOUND,
            Status::Forbidden(_) => StatusCode::FORBIDDEN,
            Status::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        let mut response =
            response::json(status, Outgoing { text: reply.text, charge: reply.charge });
        if let Status::Forbidden(scopes) = &reply.status {
            response.extensions_mut().insert(NeededScopes(scopes.to_string()));
        }
        response
    }

    /// An event stream that lasts as long as `run`, which ends by itself when the client goes.
    pub(crate) fn events(
        &self,
        opening: String,
        messages: mpsc::Receiver<Outgoing>,
        run: impl Future<Output = ()> + Send + 'static,
    ) -> Events {
        let task = tokio::spawn(boxed(async {
            run.await;
            None
        }));
        let work = Work::Running { task, stops_with_client: false };
        let mut events = Events::new(messages, work, self.options.keep_alive);
        events.opening = Some(opening.into());
        events
    }

    /// Whether a balancer should send it requests.
    pub(crate) async fn readiness(&self) -> Response {
        let verdict = match self.stopping.is_cancelled() {
            true => Err("The server is shutting down.".to_owned()),
            false => self.server.check_ready().await.map_err(|error| error.to_string()),
        };
        match verdict {
            Ok(()) => response::json(StatusCode::OK, json!({"status": "ready"}).to_string()),
            Err(why) => response::json(
                StatusCode::SERVICE_UNAVAILABLE,
                json!({"status": "unavailable", "reason": why}).to_string(),
            ),
        }
    }
}
