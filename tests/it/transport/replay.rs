//! `Options::replay`.

use std::time::Duration;

use mcpfn::http::Options;
use mcpfn::{Builder, Ctx, Item, Value, json, sleep};

use crate::support::web::{Web, serve};
use crate::support::*;

fn replaying() -> Builder {
    not_replaying().http(Options::new().replay())
}

fn not_replaying() -> Builder {
    let closing = Item::tool("closing", async |ctx: Ctx, ()| {
        ctx.log(mcpfn::LogLevel::Error, "before");
        ctx.close_stream();
        ctx.log(mcpfn::LogLevel::Error, "after");
        sleep(Duration::from_millis(100)).await;
        Ok("Done.")
    });
    fixture().item(closing)
}

fn resumed(session: &Web, id: &str) -> crate::support::web::Response {
    session.with("last-event-id", id).get()
}

#[test]
fn a_stream_goes_on_from_its_last_event_for_its_own_session_alone() {
    let web = serve(replaying());
    let session = web.session("2025-11-25");
    let mut call = session.post(&tool_call("a-1", "closing", json!({})));
    assert_eq!(call.header("content-type"), "text/event-stream; charset=utf-8");
    let priming = call.block();
    let start =
        priming.strip_prefix("id: ").unwrap().strip_suffix("\nretry: 1000\ndata: \n\n").unwrap();
    let (id, before) = call.numbered_event();
    assert_eq!((&before["params"]["data"], call.block()), (&json!("before"), String::new()));

    let mut rest = resumed(&session, &id);
    assert_eq!(rest.numbered_event().1["params"]["data"], "after");
    let (last, reply) = rest.numbered_event();
    assert_eq!((text(&reply), rest.block()), ("Done.", String::new()));
    assert_eq!(resumed(&session, start).numbered_event(), (id.clone(), before));
    assert_eq!(resumed(&session, &last).status, 204);

    let mut stolen = resumed(&web.session("2025-11-25"), &id);
    stolen.block();
    let refusal = stolen.event();
    assert_has(&refusal["error"]["message"], "is lost");
    assert_eq!((&refusal["id"], stolen.event()), (&json!("a-1"), Value::Null));
}

#[test]
fn a_question_outlives_its_connection_and_older_clients_get_no_empty_event() {
    let session = serve(replaying()).session("2025-06-18");
    assert_eq!(text(&session.post(&tool_call(1, "echo", json!({"text": "a"}))).json()), "a");
    let whole = session.post(&tool_call(1, "closing", json!({}))).text();
    assert!(whole.contains("Done.") && !whole.contains("data: \n"), "{whole}");
    let (id, question) = session.post(&tool_call(2, "delete", json!({"id": 1}))).numbered_event();
    session.post(&agreement(&question));
    assert_eq!(text(&resumed(&session, &id).numbered_event().1), "Deleted.");
}

#[test]
fn a_sessions_own_stream_misses_no_change() {
    let session = serve(replaying()).session("2025-11-25");
    session.post(&request(1, "resources/subscribe", json!({"uri": "notes://1"}))).json();
    let announce = || session.post(&tool_call(1, "announce", json!({"uri": "notes://1"}))).text();
    let mut stream = session.get();
    announce();
    let (id, _) = stream.numbered_event();
    drop(stream);
    announce();
    let mut stream = resumed(&session, &id);
    let mut events = std::iter::repeat_with(|| stream.numbered_event()).take(4);
    assert!(events.any(|(new, event)| new != id && event["params"]["uri"] == "notes://1"));
}

#[test]
fn with_no_room_or_with_replay_off_a_stream_is_plain() {
    for builder in [replaying().limits(|limits| limits.max_replay_size = 1), not_replaying()] {
        let whole =
            serve(builder).session("2025-11-25").post(&tool_call(1, "closing", json!({}))).text();
        assert!(whole.contains("Done.") && !whole.contains(".1\n"), "{whole}");
    }
}

#[test]
fn a_stream_outlasts_a_silence_longer_than_its_events_are_kept() {
    let brief = replaying().limits(|limits| {
        limits.replay_ttl = Duration::from_millis(1500);
        limits.lease = Duration::from_secs(2);
    });
    let session = serve(brief).session("2025-11-25");
    let (id, question) = session.post(&tool_call(2, "delete", json!({"id": 1}))).numbered_event();
    let mut rest = resumed(&session, &id);
    std::thread::sleep(Duration::from_secs(3));
    session.post(&agreement(&question));
    assert_eq!(text(&rest.numbered_event().1), "Deleted.");
}
