//! Everything that a release left in a Redis, loaded into a new one. The samples were written by the
//! fixture of the release that their files name, with every `Limits::*_ttl` at a century.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use mcpfn::http::Options;
use mcpfn::{Builder, json};
use serde::Deserialize;

use super::fleet::*;
use crate::support::redis::Redis;
use crate::support::web::{Web, serve};
use crate::support::*;

const SAMPLES: [&str; 2] = [
    include_str!("../../data/redis-1-be40d5c.json"),
    include_str!("../../data/redis-1-9e8bdd2.json"),
];
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// The server's name is in hex.
const PREFIX: &str = "mcpfn:1:736861726564";

#[derive(Deserialize)]
struct Sample {
    /// The tokens and ids that its clients were given.
    given: BTreeMap<String, String>,
    records: BTreeMap<String, BTreeMap<String, String>>,
}

struct Restored {
    redis: Redis,
    sample: Sample,
}

impl Restored {
    fn from(text: &str) -> Restored {
        let restored =
            Restored { redis: Redis::start(), sample: serde_json::from_str(text).unwrap() };
        for (key, fields) in &restored.sample.records {
            restored.store(key, fields);
        }
        restored
    }

    fn store(&self, key: &str, fields: &BTreeMap<String, String>) {
        for (field, value) in fields {
            self.redis.command(&["hset", key, field, value]);
        }
    }

    /// The one record of a table, with its own key.
    fn record_of(&self, table: &str) -> (&str, &BTreeMap<String, String>) {
        let prefix = format!("{PREFIX}:{table}:");
        let mut records = self.sample.records.iter();
        records.find_map(|(key, fields)| Some((key.strip_prefix(&prefix)?, fields))).unwrap()
    }

    fn serve(&self, builder: Builder) -> Web {
        let web = serve(builder.name("shared").redis(self.redis.url()).key("ab".repeat(32)));
        eventually(|| readiness(&web) == 200);
        web
    }

    fn session(&self, web: &Web, name: &str) -> Web {
        web.with("mcp-session-id", &self.sample.given[name])
    }

    /// Makes the replica look in the store for what it may have missed.
    fn break_the_link(&self) {
        self.redis.command(&["client", "kill", "type", "pubsub"]);
    }
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn sessions_rounds_and_tasks_of_format_1_open() {
    for restored in SAMPLES.map(Restored::from) {
        let web = restored.serve(fixture());
        let session = restored.session(&web, "session");
        let mut notifications = session.get();
        let mut call = session.post(&tool_call(1, "announce", json!({"uri": "notes://7"})));
        assert_eq!(call.event()["params"]["data"], "loud", "its log level leaves out `quiet`");
        assert_eq!(notifications.event()["params"]["uri"], "notes://7");

        let ended = restored.session(&web, "endedSession");
        assert_has(ended.post(&request(1, "ping", json!({}))).refused(404), "has ended");

        let task = json!({"taskId": restored.sample.given["task"]});
        assert_eq!(text(&view(&web, &task)), "Agreed: false");

        let mut retry = tool_call(1, "delete", json!({"id": 1}));
        retry["params"]["requestState"] = restored.sample.given["requestState"].as_str().into();
        retry["params"]["inputResponses"] = json!({"sure": {"action": "accept"}});
        assert_eq!(text(&web.post_stateless(retry).json()), "Deleted.");
    }
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn pages_rates_and_replay_events_of_format_1_open() {
    let restored = Restored::from(SAMPLES[1]);
    let paged = restored.serve(fixture().page_results(100));
    let read_more = tool_call(1, "read_more", json!({"cursor": restored.sample.given["cursor"]}));
    assert_eq!(text(&paged.post_stateless(read_more).json()), "rest");

    let limited = restored.serve(fixture().shared_rate_limit(1, CENTURY));
    let refusal = limited.post_stateless(tool_call(1, "echo", json!({"text": "a"}))).json();
    assert_has(text(&refusal), "Over the limit");

    let replaying = restored.serve(fixture().http(Options::new().replay()));
    let session = restored.session(&replaying, "session");
    let mut rest = session.with("last-event-id", &restored.sample.given["lastEventId"]).get();
    assert_eq!(rest.numbered_event().1["method"], "notifications/progress");
    let mut events = std::iter::repeat_with(|| rest.numbered_event().1);
    assert_eq!(text(&events.find(|event| event["id"] == 5).unwrap()), "Waited.");
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn mail_and_signals_of_format_1_open() {
    let restored = Restored::from(SAMPLES[1]);
    let web = restored.serve(fixture());

    // Mail is kept for an open stream, and signals for a few minutes, so both get today's keys.
    let (mut stream, _) = web.sse("/sse");
    let key = restored.redis.command(&["keys", &format!("{PREFIX}:stream:*")]);
    restored.store(&key.trim().replace(":stream:", ":mail:"), restored.record_of("mail").1);
    let (key, signals) = restored.record_of("signals");
    let session = key.split(':').next().unwrap();
    let period = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 300;
    restored.store(&format!("{PREFIX}:signals:{session}:{period}"), signals);

    let waiting = tool_call(9, "wait", json!({"millis": 600_000}));
    let _socket = restored.session(&web, "session").post_on_socket(&waiting);
    eventually(|| tally(&web) == "[1, 0, 0]");
    restored.break_the_link();
    eventually(|| tally(&web) == "[1, 1, 0]");
    assert!(std::iter::repeat_with(|| stream.event()).take(5).any(|message| message["id"] == 4));
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn session_state_and_handles_of_format_1_open() {
    let restored = Restored::from(SAMPLES[1]);
    let (_process, web) = ready(
        sharing(process::example("fixture"), &restored.redis.url()).env("FIXTURE_PART", "baskets"),
    );
    let alice = web.bearer("alice");
    let status = restored.session(&alice, "visitSession").post(&tool_call(1, "status", json!({})));
    assert_eq!(text(&status.json()), "0 steps in [deli] with [tea]");
    let look = tool_call(1, "look", json!({"basket": restored.sample.given["handle"]}));
    assert_eq!(text(&alice.post_stateless(look).json()), r#"["tea"]"#);
}
