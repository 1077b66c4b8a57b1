//! Some of a subscriber's events, and how they are read from a result of `events/poll`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mcpfn_wire::json::{self, find_member};

#[derive(Default)]
pub(super) struct Batch {
    pub events: Vec<Found>,
    /// Where to go on from. An upstream's event may have no cursors.
    pub cursor: Option<String>,
    pub is_truncated: bool,
    pub has_more: bool,
    /// How long an upstream wants between polls.
    pub pause: Option<Duration>,
}

pub(super) struct Found {
    /// Those of its object, but for its name and its cursor.
    pub members: Arc<str>,
    /// From here, nothing that comes after it is missed.
    pub cursor: Option<String>,
}

/// What is asked of a feed.
#[derive(Clone)]
pub(super) struct Wanted {
    pub cursor: Option<String>,
    pub limit: usize,
    /// Older events are passed over, as a gap.
    pub oldest: Option<SystemTime>,
}

impl Found {
    /// The members of the object that a client is sent. `name` is JSON text.
    pub(super) fn write(&self, name: &str, cursor: Option<&str>, out: &mut String) {
        out.extend([r#""name":"#, name, ",", &self.members]);
        if let Some(cursor) = cursor {
            out.push_str(r#","cursor":"#);
            json::push_string(out, cursor);
        }
    }
}

/// `result` comes from an upstream, or from a function that keeps its own history.
pub(super) fn read(result: &str, wanted: &Wanted) -> Batch {
    let text = |object, key| find_member(object, key).and_then(json::text).map(String::from);
    let member = |key| find_member(result, key).unwrap_or_default();
    let mut all = Vec::new();
    json::each_item(member("events"), &mut |event| all.push(event));
    let mut batch = Batch {
        events: Vec::new(),
        cursor: text(result, "cursor"),
        is_truncated: member("truncated") == "true",
        has_more: member("hasMore") == "true"
            || (member("hasMore").is_empty() && all.len() >= wanted.limit),
        pause: member("nextPollMs").parse().ok().map(Duration::from_millis),
    };
    let last_wanted = all.get(wanted.limit.saturating_sub(1)).filter(|_| all.len() > wanted.limit);
    if let Some(cursor) = last_wanted.and_then(|last| text(last, "cursor")) {
        all.truncate(wanted.limit);
        (batch.cursor, batch.has_more) = (Some(cursor), true);
    }
    for (index, event) in all.iter().enumerate() {
        let time = text(event, "timestamp").and_then(|time| humantime::parse_rfc3339(&time).ok());
        let mut members = json::members(event).unwrap_or_default();
        members.retain(|(key, _)| ["eventId", "timestamp", "data"].contains(&&**key));
        if members.is_empty() || time.zip(wanted.oldest).is_some_and(|(time, oldest)| time < oldest)
        {
            batch.is_truncated = true;
            continue;
        }
        let object = json::on_one_line(json::object(members));
        let otherwise = if index + 1 == all.len() { &batch.cursor } else { &wanted.cursor };
        let cursor = text(event, "cursor").or_else(|| otherwise.clone());
        batch.events.push(Found { members: object[1..object.len() - 1].into(), cursor });
    }
    // A source that does not move on must not be asked again at once, for ever.
    batch.has_more &= batch.cursor != wanted.cursor;
    batch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_result_gives_events_that_are_json() {
        let mut random = fastrand::Rng::with_seed(5);
        let events = [
            "1",
            "{}",
            "null",
            r#"{"data":{},"cursor":"c"}"#,
            "{\"eventId\":\n1,\"timestamp\":\"x\"}",
            r#"{"name":"a","data":[]}"#,
        ];
        for _ in 0..500 {
            let events =
                Vec::from_iter((0..random.usize(..5)).filter_map(|_| random.choice(events)))
                    .join(",");
            let wanted =
                Wanted { cursor: None, limit: random.usize(1..4), oldest: Some(SystemTime::now()) };
            for found in
                read(&format!(r#"{{"events":[{events}],"nextPollMs":-1}}"#), &wanted).events
            {
                let mut text = String::from("{");
                found.write("\"ours\"", found.cursor.as_deref(), &mut text);
                assert!(!text.contains('\n'));
                assert_eq!((text + "}").parse::<serde_json::Value>().unwrap()["name"], "ours");
            }
        }
    }
}
