//! Several listeners of one server.

use std::thread::JoinHandle;

use mcpfn::http::Service;
use mcpfn::testing::block_on;
use mcpfn::{Server, Value, json};
use tokio::sync::oneshot;

use crate::support::web::{Response, Web};
use crate::support::*;

struct Listener {
    web: Web,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl Listener {
    fn start(service: Service) -> Listener {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let web = Web::at(&format!("http://{}/mcp", socket.local_addr().unwrap()));
        let (stop, stopped) = oneshot::channel();
        let shutdown = async { stopped.await.unwrap_or_default() };
        let thread = std::thread::spawn(|| {
            block_on(async { service.serve(socket.try_into().unwrap(), shutdown).await.unwrap() });
        });
        Listener { web, stop, thread }
    }

    fn stop(self) {
        self.stop.send(()).unwrap();
        eventually(|| self.thread.is_finished());
    }
}

/// One stream of each kind, subscribed to a note.
fn streams(web: &Web) -> [Response; 3] {
    let filter = json!({"notifications": {"resourceSubscriptions": ["notes://1"]}});
    let mut listening = web.post_stateless(request(1, "subscriptions/listen", filter));
    listening.event();
    let subscribe = request(1, "resources/subscribe", json!({"uri": "notes://1"}));
    let session = web.session("2025-11-25");
    session.post(&subscribe).json();
    let (mut sse, posts) = web.sse("/sse");
    let posts = posts.under("/");
    for message in [initialize("2024-11-05"), subscribe] {
        posts.post(&message);
        assert_eq!(sse.event()["id"], message["id"]);
    }
    [listening, session.get(), sse]
}

#[track_caller]
fn assert_open(server: &Server, streams: &mut [Response]) {
    server.notifier().resource_updated("notes://1");
    for stream in streams {
        assert_eq!(stream.event()["method"], "notifications/resources/updated");
    }
}

#[track_caller]
fn assert_ended([mut listening, standing, sse]: [Response; 3]) {
    assert_eq!(listening.event()["method"], "notifications/cancelled");
    assert_eq!(listening.event()["result"]["resultType"], "complete");
    for mut stream in [listening, standing, sse] {
        assert_eq!(stream.event(), Value::Null);
    }
}

/// Its deadline is so far off that to wait for it is to fail.
fn server() -> Server {
    fixture().limits(|limits| limits.shutdown_timeout = TIMEOUT * 20).build().unwrap()
}

#[test]
fn stopping_one_listener_leaves_the_others_and_later_ones_alone() {
    for is_cloned in [false, true] {
        let server = server();
        let shared = Service::new(server.clone()).unwrap();
        let service =
            || if is_cloned { shared.clone() } else { Service::new(server.clone()).unwrap() };
        let first = Listener::start(service());
        let second = Listener::start(service());
        let of_first = streams(&first.web);
        let mut of_second = streams(&second.web);
        let _call = second.web.post_on_socket(&tool_call(1, "wait", json!({"millis": 600_000})));
        let tally = || second.web.post(&tool_call(2, "tally", json!({}))).json();
        eventually(|| text(&tally()) == "[1, 0, 0]");

        first.stop();
        assert_ended(of_first);
        assert_open(&server, &mut of_second);
        assert_eq!(text(&tally()), "[1, 0, 0]");
        assert_open(&server, &mut streams(&second.web));
        let later = Listener::start(service());
        assert_open(&server, &mut streams(&later.web));
    }
}

#[test]
fn stopping_a_service_leaves_another_alone() {
    let server = server();
    let service = Service::new(server.clone()).unwrap();
    let first = Listener::start(service.clone());
    let second = Listener::start(Service::new(server.clone()).unwrap());
    let of_first = streams(&first.web);
    let mut of_second = streams(&second.web);
    service.stop();
    assert_ended(of_first);
    assert_open(&server, &mut of_second);
}

#[test]
fn shutdown_ends_every_listener() {
    let server = server();
    let listeners = [(); 2].map(|()| Listener::start(Service::new(server.clone()).unwrap()));
    let open = listeners.each_ref().map(|listener| streams(&listener.web));
    block_on(server.shutdown()).unwrap();
    open.into_iter().for_each(assert_ended);
    eventually(|| listeners.iter().all(|listener| listener.thread.is_finished()));
}
