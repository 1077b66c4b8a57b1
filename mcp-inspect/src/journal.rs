//! All that the page shows, as numbered entries. A page that is reloaded reads them from the start.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::SystemTime;

use mcpfn_wire::shared::lock;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;

/// Past this, a topic loses its oldest entries.
const MOST_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Topic {
    Status,
    Catalog,
    Run,
    /// A read that an update of a subscribed resource has caused. It is kept out of the history.
    Reread,
    /// What a run has reported. It is apart so that each report costs only its own size.
    Progress,
    /// The roots that the developer last gave.
    Roots,
    Question,
    Subscription,
    Message,
    Log,
}

impl Topic {
    fn most_entries(self) -> usize {
        match self {
            Topic::Run | Topic::Progress => 100,
            Topic::Reread => 20,
            _ => 1000,
        }
    }
}

struct Entry {
    number: u64,
    key: Option<String>,
    json: String,
    /// A run that is going on stays, so that it can be cancelled.
    is_running: bool,
}

#[derive(Default)]
pub(crate) struct Journal {
    topics: Mutex<BTreeMap<Topic, VecDeque<Entry>>>,
    last_number: watch::Sender<u64>,
}

impl Journal {
    pub(crate) fn append(&self, topic: Topic, data: Value) {
        self.write(topic, None, data);
    }

    /// Takes the place of any earlier entry with this key.
    pub(crate) fn put(&self, topic: Topic, key: &str, data: Value) {
        self.write(topic, Some(key.to_owned()), data);
    }

    fn write(&self, topic: Topic, key: Option<String>, data: Value) {
        let mut topics = lock(&self.topics);
        let number = *self.last_number.borrow() + 1;
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let is_running = data["state"] == "running";
        let json =
            json!({"number": number, "topic": topic, "key": key, "time": time, "data": data});
        let entries = topics.entry(topic).or_default();
        if key.is_some() {
            entries.retain(|entry| entry.key != key);
        }
        entries.push_back(Entry { number, key, json: json.to_string(), is_running });
        let mut bytes: usize = entries.iter().map(|entry| entry.json.len()).sum();
        while entries.len() > topic.most_entries() || bytes > MOST_BYTES {
            let can_go = |entry: &Entry| !entry.is_running && entry.number != number;
            let Some(oldest) = entries.iter().position(can_go) else { break };
            bytes -= entries.remove(oldest).map_or(0, |entry| entry.json.len());
        }
        self.last_number.send_replace(number);
    }

    /// Waits for entries after the one with this number, and gives them as a JSON array.
    pub(crate) async fn after(&self, number: u64) -> String {
        let _ = self.last_number.subscribe().wait_for(|last| *last > number).await;
        let topics = lock(&self.topics);
        let mut entries: Vec<_> =
            topics.values().flatten().filter(|entry| entry.number > number).collect();
        entries.sort_by_key(|entry| entry.number);
        let texts: Vec<_> = entries.iter().map(|entry| entry.json.as_str()).collect();
        format!("[{}]", texts.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_running_call_outlasts_later_ones() {
        let journal = Journal::default();
        journal.put(Topic::Run, "long", json!({"state": "running"}));
        for index in 0..200 {
            journal.put(Topic::Run, &index.to_string(), json!({"state": "done"}));
        }
        let kept: Vec<Value> = serde_json::from_str(&journal.after(0).await).unwrap();
        assert_eq!(kept.len(), 100);
        assert_eq!([&kept[0]["key"], &kept[1]["key"]], ["long", "101"]);
    }
}
