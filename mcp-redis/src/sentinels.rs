//! Keeps asking the sentinels which node is the master, over connections that stay open.
//!
//! In a planned failover the old master takes writes for seconds after it has been replaced, and then
//! loses them. But a sentinel shows that a failover has begun at least 100 ms before it promotes a
//! replica. So while one is under way there is no master here, and commands wait.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use mcpfn_wire::shared::lock;
use mcpfn_wire::throttle::Throttle;
use redis::{Client, ConnectionInfo, ErrorKind, RedisResult, cmd};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::connection::{connect, report};
use crate::limits::TIMEOUT;

const INTERVAL: Duration = Duration::from_millis(40);

/// A host and a port.
pub(crate) type Node = (String, u16);

/// What one sentinel says.
#[derive(Clone)]
struct View {
    /// It rises with each failover.
    epoch: u64,
    /// `None` while it is choosing another.
    master: Option<Node>,
}

/// Never returns. If no sentinel answers, the last master stands.
pub(crate) async fn follow(
    sentinels: &[ConnectionInfo],
    name: &str,
    current: &watch::Sender<Option<Node>>,
) {
    let views = Mutex::new(vec![None; sentinels.len()]);
    let note = |index: usize, view: Option<View>| {
        let mut views = lock(&views);
        views[index] = view;
        if let Some(newest) =
            views.iter().flatten().max_by_key(|view| (view.epoch, view.master.is_none()))
        {
            current
                .send_if_modified(|held| std::mem::replace(held, newest.master.clone()) != *held);
        }
    };
    let note = &note;
    let following = sentinels.iter().enumerate().map(|(index, sentinel)| async move {
        loop {
            let Err(error) = keep_asking(sentinel, name, |view| note(index, Some(view))).await;
            static FAILURES: Throttle = Throttle::new();
            report(&FAILURES, "cannot ask a sentinel", &error);
            note(index, None);
            sleep(TIMEOUT / 4).await;
        }
    });
    join_all(following).await;
}

async fn keep_asking(
    sentinel: &ConnectionInfo,
    name: &str,
    note: impl Fn(View),
) -> RedisResult<Infallible> {
    let mut connection = connect(&Client::open(sentinel.clone())?).await?;
    loop {
        let all: Vec<HashMap<String, String>> =
            cmd("SENTINEL").arg("MASTERS").query_async(&mut connection).await?;
        let found = all.iter().find(|master| master.get("name").is_some_and(|own| own == name));
        let found =
            found.ok_or((ErrorKind::InvalidClientConfig, "it knows no master of that name"))?;
        let field = |name: &str| found.get(name).map_or("", String::as_str);
        let mut master = field("port").parse().ok().map(|port| (field("ip").to_owned(), port));
        if field("flags").split(',').any(|flag| flag == "failover_in_progress") {
            // This names the new master once it is promoted, long before the failover has ended.
            let promoted = cmd("SENTINEL")
                .arg("GET-MASTER-ADDR-BY-NAME")
                .arg(name)
                .query_async(&mut connection)
                .await;
            master = promoted.ok().filter(|node: &Node| Some(node) != master.as_ref());
        }
        note(View { epoch: field("config-epoch").parse().unwrap_or_default(), master });
        sleep(INTERVAL).await;
    }
}
