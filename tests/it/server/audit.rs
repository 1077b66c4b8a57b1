//! The audit trail.

use std::io::{self, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn::Builder;
use mcpfn::prelude::*;
use mcpfn::testing::{Client, block_on};

use crate::support::*;

/// A disk with room for so many bytes.
#[derive(Clone)]
struct Disk(Arc<Mutex<(Vec<u8>, usize)>>);

impl Disk {
    fn new(room: usize) -> Disk {
        Disk(Arc::new(Mutex::new((Vec::new(), room))))
    }

    fn lines(&self) -> Vec<Value> {
        String::from_utf8_lossy(&self.0.lock().unwrap().0)
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    }

    fn outcomes(&self) -> Vec<String> {
        let summary = |line: &Value| {
            ["kind", "item", "outcome"].map(|key| line[key].as_str().unwrap()).join(" ")
        };
        self.lines().iter().map(summary).collect()
    }
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (written, room) = &mut *self.0.lock().unwrap();
        match *room - written.len() {
            0 => Err(io::ErrorKind::StorageFull.into()),
            left => written.write(&bytes[..bytes.len().min(left)]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tool]
fn count(runs: State<AtomicUsize>, note: Option<String>) -> Result<usize> {
    if note.as_deref() == Some("fail") {
        bail!("Failed.");
    }
    Ok(runs.fetch_add(1, SeqCst) + 1)
}

#[tool]
async fn count_too(ctx: Ctx) -> Result<Output> {
    ctx.call("count", json!({})).await
}

#[tool(scopes = ["admin"])]
fn wipe() {}

#[tool]
fn hidden() {}

#[tool(task, poll_interval = "5ms")]
async fn slow(millis: u64) {
    mcpfn::sleep(Duration::from_millis(millis)).await;
}

#[tool]
async fn endless() {
    std::future::pending().await
}

#[resource("notes://{id}")]
fn note(id: u8) -> u8 {
    id
}

#[prompt]
fn review() -> &'static str {
    "Review."
}

fn builder() -> Builder {
    server!(self).state(AtomicUsize::new(0)).transform("hidden", |tool| tool.allow(["group:admin"]))
}

#[test]
fn each_call_read_and_get_has_one_line() {
    let disk = Disk::new(usize::MAX);
    let server = builder().audit(disk.clone()).build().unwrap();
    block_on(async {
        let client = Client::builder(&server).caller(Caller::new("ada\n")).connect().await;
        for (name, arguments) in [
            ("count", json!({"note": "hunter2"})),
            ("count", json!({"note": "fail"})),
            ("wipe", json!({})),
            ("hidden", json!({})),
            ("no\"\nsuch", json!({})),
            ("count_too", json!({})),
            ("slow", json!({"millis": 30})),
        ] {
            let _ = client.call(name, arguments).await;
        }
        client.tools().await.unwrap();
        client.read("notes://7").await.unwrap();
        client.prompt("review", json!({})).await.unwrap();
        tokio::time::timeout(Duration::from_millis(50), client.call("endless", json!({})))
            .await
            .unwrap_err();
        while disk.lines().len() < 11 {
            mcpfn::sleep(Duration::from_millis(5)).await;
        }
    });
    let expected = "tool count ok,tool count error,tool wipe refused,tool hidden refused,tool no\"\nsuch unknown,\
        tool count ok,tool count_too ok,tool slow ok,resource notes://7 ok,prompt review ok,tool endless cancelled";
    assert_eq!(disk.outcomes().join(","), expected);
    let lines = disk.lines();
    assert_eq!((&lines[0]["caller"], &lines[5]["within"]), (&json!("ada\n"), &json!("count_too")));
    assert!(lines[0]["client"].is_string() && lines[0]["time"].as_str().unwrap().ends_with('Z'));
    assert!(
        lines[0]["request_bytes"].as_u64() > Some(50)
            && lines[0]["reply_bytes"].as_u64() > Some(50)
    );
    assert!(lines[7]["duration_ms"].as_f64() >= Some(30.0));
    assert!(!lines[0].to_string().contains("hunter2"));
}

#[test]
fn arguments_are_there_if_asked_for_but_for_fixed_ones() {
    let disk = Disk::new(usize::MAX);
    let server = builder()
        .audit_with_arguments(disk.clone())
        .transform("slow", |tool| tool.fix("millis", 0));
    let server = server.build().unwrap();
    call(&server, "count", json!({"note": "a\nb"}));
    call(&server, "slow", json!({}));
    assert_eq!(
        Vec::from_iter(disk.lines().iter().map(|line| line["arguments"].clone())),
        [json!({"note": "a\nb"}), json!({})]
    );
}

#[test]
fn nothing_runs_while_a_line_cannot_be_written_and_no_line_is_lost() {
    let disk = Disk::new(0);
    let server = builder().audit(disk.clone()).build().unwrap();
    block_on(async {
        let client = Client::connect(&server).await;
        assert_has(client.call("count", json!({})).await.unwrap_err(), "This did not run");
        disk.0.lock().unwrap().1 = 300;
        assert_has(
            client.call("count", json!({})).await.unwrap_err(),
            "This has run, but its result is withheld",
        );
        assert_has(client.call("count", json!({})).await.unwrap_err(), "This did not run");
        disk.0.lock().unwrap().1 = usize::MAX;
        assert_eq!(client.call("count", json!({})).await.unwrap().text(), "2");
    });
    assert_eq!(
        disk.outcomes(),
        ["tool count refused", "tool count ok", "tool count refused", "tool count ok"]
    );
}

#[test]
fn a_mounted_servers_trail_is_not_dropped_silently() {
    let inner = builder().audit(io::sink()).build().unwrap();
    assert_has(
        Builder::new("outer", "1").mount("in", inner).build().unwrap_err(),
        "has an audit trail",
    );
}

#[cfg(all(feature = "audit", target_os = "linux"))]
#[test]
fn a_file_can_be_moved_or_emptied_and_a_full_one_stops_the_first_call() {
    use std::fs;

    let folder = tempfile::tempdir().unwrap();
    let [path, moved] = ["audit.jsonl", "audit.1"].map(|name| folder.path().join(name));
    let server = builder().audit(mcpfn::AuditFile::open(&path).unwrap()).build().unwrap();
    let lines_after_call = || {
        std::thread::sleep(Duration::from_millis(20));
        call(&server, "count", json!({}));
        fs::read_to_string(&path)
            .unwrap()
            .lines()
            .map(|line| line.parse::<Value>().unwrap())
            .count()
    };
    assert_eq!([lines_after_call(), lines_after_call()], [1, 2]);
    fs::rename(&path, &moved).unwrap();
    assert_eq!(lines_after_call(), 1);
    fs::write(&path, "").unwrap();
    assert_eq!(lines_after_call(), 1);
    assert_eq!(fs::read_to_string(&moved).unwrap().lines().count(), 2);
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o77, 0);

    let full = builder().audit(mcpfn::AuditFile::open("/dev/full").unwrap()).build().unwrap();
    block_on(async { Client::connect(&full).await.call("count", json!({})).await.unwrap_err() });
    assert_eq!(full.state::<AtomicUsize>().unwrap().load(SeqCst), 0);
}
