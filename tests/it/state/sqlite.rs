//! The store on one machine.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use mcpfn::store::{
    Backend, Condition, Delivery, Entry, Inbox, Memory, Outcome, Record, StoreError, Table, Write,
    check_contract,
};
use mcpfn::testing::block_on;
use mcpfn::{Value, json};
use mcpfn_sqlite::Sqlite;
use tempfile::{TempDir, tempdir};

use crate::support::process::{Process, example};
use crate::support::web::Web;
use crate::support::*;

fn unopened(path: &Path, max_size: usize) -> Sqlite {
    Sqlite::new(Some(path.to_owned()), max_size, Memory::new(0, 0))
}

fn opened(path: &Path, max_size: usize, server: &str, inbox: Inbox) -> Sqlite {
    let store = unopened(path, max_size);
    store.connect(server, inbox).unwrap();
    store.open().unwrap();
    store
}

fn set(value: impl ToString, millis: u64) -> Write {
    Write::Set { field: "a".into(), value: value.to_string(), ttl: Duration::from_millis(millis) }
}

/// The contract connects a store, and knows nothing of opening one.
struct OpenedOnConnect(Sqlite);

macro_rules! forward {
    ($($name:ident($($parameter:ident: $kind:ty),*) -> $output:ty;)*) => {$(
        fn $name(&self, $($parameter: $kind),*) -> Outcome<$output> {
            self.0.$name($($parameter),*)
        }
    )*};
}

impl Backend for OpenedOnConnect {
    fn connect(&self, server: &str, inbox: Inbox) -> Result<(), StoreError> {
        self.0.connect(server, inbox).and_then(|()| self.0.open())
    }

    forward! {
        read(table: Table, key: &str) -> Record;
        write(table: Table, key: &str, write: Write) -> ();
        write_if(table: Table, key: &str, condition: Condition, write: Write) -> bool;
        append(table: Table, key: &str, text: String, keep: usize, ttl: Duration) -> u64;
        range(table: Table, key: &str, after: u64, limit: usize) -> Vec<Entry>;
        spend(key: &str, cost: Duration, period: Duration) -> Option<Duration>;
        check() -> ();
        publish(event: String) -> ();
    }
}

#[test]
fn it_keeps_the_contract() {
    let folder = tempdir().unwrap();
    block_on(check_contract(&OpenedOnConnect(unopened(&folder.path().join("a"), 1 << 30))));
}

#[test]
fn those_who_share_a_file_and_a_name_share_records_and_events() {
    let folder = tempdir().unwrap();
    let (heard, events) = mpsc::channel();
    let [one, other, stranger] = std::thread::scope(|scope| {
        let open = |(server, listener): (&'static str, &'static str)| {
            let (path, heard) = (folder.path().join("a"), heard.clone());
            let inbox = move |delivery| match delivery {
                Delivery::Event(text) if listener != "one" => {
                    drop(heard.send(format!("{listener}: {text}")))
                }
                _ => {}
            };
            scope.spawn(move || opened(&path, 1 << 30, server, Box::new(inbox)))
        };
        [("s", "one"), ("s", "other"), ("t", "stranger")]
            .map(open)
            .map(|thread| thread.join().unwrap())
    });
    block_on(async {
        one.write(Table::Tasks, "k", set(1, 60_000)).await.unwrap();
        assert_eq!(other.read(Table::Tasks, "k").await.unwrap()["a"], "1");
        assert!(stranger.read(Table::Tasks, "k").await.unwrap().is_empty());
        for (from, text, expected) in
            [(&one, "a", "other: a"), (&stranger, "b", "stranger: b"), (&one, "c", "other: c")]
        {
            from.publish(text.to_owned()).await.unwrap();
            assert_eq!(events.recv_timeout(TIMEOUT).unwrap(), expected);
        }
    });
}

#[test]
fn a_full_file_refuses_only_what_needs_room_and_expired_records_make_room() {
    let folder = tempdir().unwrap();
    let store = opened(&folder.path().join("a"), 1 << 20, "s", Box::new(drop));
    block_on(async {
        store.write(Table::Tasks, "kept", set("kept", 600_000)).await.unwrap();
        let refusal = store.write(Table::Tasks, "large", set("x".repeat(2 << 20), 600_000)).await;
        assert_has(refusal.unwrap_err(), "`Limits::max_sqlite_size`");
        store.check().await.unwrap();
        // Together these are five times what fits.
        for round in 0..10_000 {
            store.write(Table::Tasks, &round.to_string(), set("x".repeat(400), 1)).await.unwrap();
        }
        assert_eq!(store.read(Table::Tasks, "kept").await.unwrap()["a"], "kept");
    });
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_left_as_it_is() {
    let folder = tempdir().unwrap();
    let file = |name: &str, sql: &str| {
        let path = folder.path().join(name);
        rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        path
    };
    let [text, cut] =
        ["text", "cut"].map(|name| file(name, "CREATE TABLE a (b); CREATE TABLE c (d)"));
    std::fs::write(&text, "These are my notes, and no database at all.").unwrap();
    std::fs::write(&cut, &std::fs::read(&cut).unwrap()[..3000]).unwrap();
    for (path, cause) in [
        (text.clone(), "is damaged"),
        (cut, "is damaged"),
        (file("own", "CREATE TABLE notes (text)"), "another program's tables"),
        (
            file("later", "PRAGMA application_id = 0x6d637066; PRAGMA user_version = 2"),
            "format 2, from a later release",
        ),
        (text.join("below"), "cannot be made"),
        (folder.path().to_owned(), "cannot be made"),
    ] {
        let before = std::fs::read(&path).ok();
        let fault = fixture().sqlite(&path).build().unwrap_err();
        assert_has(&fault, cause);
        assert_has(&fault, path.to_str().unwrap());
        assert_eq!(std::fs::read(&path).ok(), before);
    }
}

#[test]
fn a_file_of_format_1_opens() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a");
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch(include_str!("../../data/sqlite-1.sql"))
        .unwrap();
    let store = opened(&path, 1 << 30, "s", Box::new(drop));
    assert_eq!(block_on(store.read(Table::Handles, "k")).unwrap()["type:u64"], "7");
}

fn durable(home: &TempDir) -> Command {
    let mut command = example("fixture");
    command.env("HOME", home.path()).env_remove("XDG_DATA_HOME").env("FIXTURE_PART", "durable");
    command.env("FIXTURE_LEASE_MILLIS", "1000").env("FIXTURE_ATTEMPTS", "100");
    command
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn only_a_server_that_serves_makes_files_and_they_are_private() {
    let home = tempdir().unwrap();
    for words in [&["list"][..], &["manifest"], &["--help"]] {
        assert!(durable(&home).args(words).output().unwrap().status.success());
        durable(&home)
            .env("MCPFN_SQLITE_PATH", home.path().join("a"))
            .args(words)
            .output()
            .unwrap();
    }
    assert_eq!(files_in(home.path()), [] as [PathBuf; 0]);

    let mut server = Process::start(&mut durable(&home));
    server.ask(stateless(tool_call(1, "new_counter", json!({}))));
    let files = files_in(home.path());
    assert!(
        files.iter().any(|file| file.ends_with("mcpfn/stores/fixture.sqlite.key")),
        "{files:?}"
    );
    assert!(files.iter().all(|file| file.metadata().unwrap().permissions().mode() & 0o077 == 0));
}

struct Served {
    process: Process,
    web: Option<Web>,
}

impl Served {
    fn start(home: &TempDir, is_http: bool) -> Served {
        if !is_http {
            return Served { process: Process::start(&mut durable(home)), web: None };
        }
        let (process, web) = Process::http(&mut durable(home));
        Served { process, web: Some(web.bearer("token")) }
    }

    fn ask(&mut self, request: Value) -> Value {
        match &self.web {
            Some(web) => web.post_stateless(request).json(),
            None => self.process.ask(stateless(request)),
        }
    }

    fn call(&mut self, tool: &str, arguments: Value) -> String {
        text(&self.ask(tool_call(1, tool, arguments))).to_owned()
    }
}

/// Each life of the server begins a task and changes a handle, and is killed at a random point.
fn kill_twenty_times(is_http: bool) {
    const STEPS: u32 = 60;
    let home = tempdir().unwrap();
    let log = home.path().join("log");
    std::fs::write(&log, "").unwrap();
    let mut random = fastrand::Rng::with_seed(u64::from(is_http));
    let mut server = Served::start(&home, is_http);
    let (mut tasks, mut counters) = (Vec::new(), Vec::new());
    for life in 0..20 {
        let arguments = json!({"log": log, "name": life.to_string(), "steps": STEPS, "millis": 25});
        tasks.push(server.ask(tool_call(1, "pipeline", arguments))["result"]["taskId"].take());
        let counter = server.call("new_counter", json!({}));
        // Some lives last long enough to take over the tasks of earlier ones.
        std::thread::sleep(Duration::from_millis(if life % 5 == 4 {
            random.u64(1300..1450)
        } else {
            random.u64(..100)
        }));
        let updates = random.u32(1..30);
        (0..updates)
            .for_each(|_| drop(server.call("count", json!({"counter": counter, "add": 1}))));
        counters.push((counter, updates));
        drop(server);
        server = Served::start(&home, is_http);
    }
    for task in tasks {
        let mut view =
            || server.ask(request(1, "tasks/get", json!({"taskId": task})))["result"].take();
        eventually(|| view()["status"] != "working");
        assert_has(text(&view()), &format!("{} for", (0..STEPS).sum::<u32>()));
    }
    for (counter, updates) in counters {
        assert_eq!(
            server.call("count", json!({"counter": counter, "add": 0})),
            updates.to_string()
        );
    }
    let mut last_start = BTreeMap::new();
    for line in std::fs::read_to_string(log).unwrap().lines() {
        let [task, step, process] =
            Vec::from_iter(line.split(' ').map(|word| word.parse::<u32>().unwrap()))[..]
        else {
            panic!("{line}")
        };
        // A step that was followed by another had finished. Only one that was cut off runs again.
        let earlier = last_start.insert(task, (step, process));
        assert!(
            earlier.is_none_or(|(last, by)| step == last + 1 || (step == last && by != process)),
            "{line}"
        );
    }
}

#[test]
fn a_stdio_server_that_is_killed_twenty_times_loses_nothing() {
    kill_twenty_times(false);
}

#[test]
fn an_http_server_that_is_killed_twenty_times_loses_nothing() {
    kill_twenty_times(true);
}
