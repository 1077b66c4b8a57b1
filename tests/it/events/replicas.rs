//! Two replicas that are killed in turn.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn::client::{Client, Watched};
use mcpfn::testing::block_on;
use mcpfn::{Value, json};

use super::webhooks::{receiver, secret};
use crate::support::mock::plain;
use crate::support::process::{Process, example};
use crate::support::redis::{Redis, free_port};

const EVENTS: u64 = 10_000;
const AT_A_TIME: u64 = 100;

type Numbers = Arc<Mutex<BTreeSet<u64>>>;

/// It moves to the other replica whenever it hears nothing for a while, as a balancer would move it.
async fn read(urls: [String; 2], polls: bool, mut cursor: String, seen: Numbers) {
    for url in urls.iter().cycle() {
        let reading = async {
            let request = connect(url).await?.watch("counted", ()).after(&cursor);
            let mut watch = if polls { request.polling() } else { request }.await?;
            while let Ok(next) =
                tokio::time::timeout(Duration::from_millis(1500), watch.next()).await
            {
                let Watched::Event(event) = next? else { panic!("a gap") };
                seen.lock().unwrap().insert(event.data["number"].as_u64().unwrap());
                cursor = watch.cursor().unwrap();
            }
            Ok::<_, mcpfn::client::Error>(())
        };
        let _ = reading.await;
        mcpfn::sleep(Duration::from_millis(20)).await;
    }
}

async fn connect(url: &str) -> mcpfn::client::Result<Client> {
    Client::builder().bearer("t").connect(url).await
}

fn each_mode_gets_every_acknowledged_event(store: (&str, &str)) {
    let ports = [free_port(), free_port()].map(|port| port.to_string());
    let urls = ports.clone().map(|port| format!("http://127.0.0.1:{port}/mcp"));
    let start = |index: usize| {
        let mut command = example("fixture");
        let key = "ab".repeat(32);
        command.args(["--http", &ports[index]]).envs([
            ("FIXTURE_PART", "events"),
            ("FIXTURE_LEASE_MILLIS", "1000"),
            store,
        ]);
        let process = Process::start(command.envs([
            ("MCPFN_TOKEN", "t"),
            ("MCPFN_KEY", &key),
            ("MCPFN_WEBHOOK_ORIGINS", "loopback"),
        ]));
        process.logged("listening");
        process
    };
    let mut replicas = [start(0), start(1)];
    block_on(async {
        let [polled, streamed, posted]: [Numbers; 3] = Default::default();
        let seen = posted.clone();
        let hook = receiver(move |request| {
            seen.lock().unwrap().extend(request.message["data"]["number"].as_u64());
            plain(200, "")
        })
        .await;
        let subscription = json!({"name": "counted", "delivery": {"mode": "webhook", "url": hook.url(), "secret": secret(1)}});
        let subscribed: Value = connect(&urls[0])
            .await
            .unwrap()
            .request("events/subscribe", subscription)
            .await
            .unwrap()
            .to_value();
        for (polls, seen) in [(true, &polled), (false, &streamed)] {
            mcpfn::spawn(read(
                urls.clone(),
                polls,
                subscribed["cursor"].as_str().unwrap().to_owned(),
                seen.clone(),
            ));
        }
        for (round, from) in (0..EVENTS).step_by(AT_A_TIME as usize).enumerate() {
            let index = round / 20 % 2;
            let emit = async || {
                connect(&urls[index])
                    .await?
                    .call("count", json!({"from": from, "to": from + AT_A_TIME}))
                    .await
            };
            if round % 20 == 19 {
                let _ = tokio::time::timeout(Duration::from_millis(15), emit()).await;
                replicas[index].child.kill().unwrap();
                replicas[index].exit();
                replicas[index] = start(index);
            }
            assert!(!emit().await.unwrap().is_error());
        }
        let counts = || [&polled, &streamed, &posted].map(|seen| seen.lock().unwrap().len() as u64);
        for _ in 0..1200 {
            if counts() != [EVENTS; 3] {
                mcpfn::sleep(Duration::from_millis(100)).await;
            }
        }
        assert_eq!(counts(), [EVENTS; 3]);
    });
}

#[test]
#[ignore = "it is slow"]
fn on_one_sqlite_file() {
    let folder = tempfile::tempdir().unwrap();
    each_mode_gets_every_acknowledged_event((
        "MCPFN_SQLITE_PATH",
        folder.path().join("store").to_str().unwrap(),
    ));
}

#[test]
#[ignore = "needs redis-server"]
fn on_redis() {
    let redis = Redis::start();
    each_mode_gets_every_acknowledged_event(("MCPFN_REDIS_URL", &redis.url()));
}
