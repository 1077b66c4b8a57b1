//! Lets the replicas of an [mcpfn](https://docs.rs/mcpfn) server share state through Redis.
//! Depend on `mcpfn` with its `redis` feature, not on this crate.
//!
//! Format 1: a record is the hash `mcpfn:1:SERVER:TABLE:KEY`, and events are published on the
//! channel `mcpfn:1:SERVER:DATABASE:events`. `SERVER` is the server's name in hex.

mod address;
mod commands;
mod connection;
mod eviction;
mod limits;
mod nodes;
mod queue;
mod scripts;
mod sentinels;
mod subscriber;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use address::Address;
use commands::Job;
use connection::Destination;
use limits::{QUEUE, TIMEOUT};
use mcpfn_store::backend::StoreError;
use mcpfn_store::backend::{Backend, Condition, Entry, Inbox, Outcome, Record, Table, Write};
use mcpfn_wire::shared::lock;
use nodes::Nodes;
use queue::{Queue, harmless, no_room};
use redis::cluster_routing::{Route, SlotAddr};
use redis::pipe;
use scripts::millis;
use subscriber::Subscriber;
use tokio::sync::{mpsc, watch};

const POLICY_INTERVAL: Duration = Duration::from_secs(60);

/// A backend in Redis. It has a thread of its own, so it needs no particular runtime.
pub struct Redis {
    nodes: Arc<Nodes>,
    prefix: OnceLock<String>,
    queue: Queue,
    waiting: Mutex<Option<mpsc::Receiver<Job>>>,
    is_subscribed: Arc<AtomicBool>,
    /// Why its eviction policy will not do, as last seen.
    policy_fault: Arc<Mutex<Option<String>>>,
}

impl Redis {
    /// Checks the URL. Redis need not be up yet.
    pub fn new(url: &str) -> Result<Redis, StoreError> {
        let (jobs, waiting) = mpsc::channel(QUEUE);
        Ok(Redis {
            nodes: Arc::new(Nodes {
                address: Address::parse(url)?,
                master: watch::Sender::new(None),
            }),
            policy_fault: Arc::default(),
            prefix: OnceLock::new(),
            queue: Queue(jobs),
            waiting: Mutex::new(Some(waiting)),
            is_subscribed: Arc::default(),
        })
    }

    fn name(&self, table: &str, key: &str) -> String {
        format!("{}:{table}:{key}", self.prefix.get().map_or("", String::as_str))
    }

    /// Channels, unlike keys, are shared by all of a Redis's databases.
    fn channel(&self) -> String {
        self.name(&self.nodes.address.database().to_string(), "events")
    }

    /// Shows that this user may write, read and publish, and that the node takes writes.
    fn probe(&self) -> Outcome<()> {
        let written = self.append(Table::Locks, "probe", String::new(), 1, Duration::from_secs(1));
        let read = self.read(Table::Locks, "probe");
        // A replica passes over an event that it cannot read.
        let published = self.publish(String::new());
        // One that is full still serves whatever needs no room.
        let written = async {
            written.await.or_else(|error| if error == no_room() { Ok(0) } else { Err(error) })
        };
        harmless(Box::pin(async { written.await.and(read.await).and(published.await) }))
    }
}

impl Backend for Redis {
    fn connect(&self, server_name: &str, inbox: Inbox) -> Result<(), StoreError> {
        let jobs = lock(&self.waiting)
            .take()
            .ok_or_else(|| StoreError::setup("this Redis backend is in use already"))?;
        self.prefix.get_or_init(|| format!("mcpfn:1:{}", hex::encode(server_name)));
        let (nodes, policy_fault) = (self.nodes.clone(), self.policy_fault.clone());
        let (first_look, policy_at_start) = std::sync::mpsc::sync_channel(1);
        let subscriber =
            Subscriber { channel: self.channel(), inbox, is_up: self.is_subscribed.clone() };
        // So that the log says what is wrong at once, and not at the first request that needs Redis.
        let probe = self.probe();
        let work = async move {
            let listening = async {
                let _ = probe.await;
                subscriber.listen(&nodes).await;
            };
            // It may have been down at the start, or have been set up anew since.
            let inspecting = async {
                loop {
                    let fault = eviction::fault(&nodes).await;
                    if first_look.try_send(fault.clone()).is_err() {
                        fault.iter().for_each(|fault| tracing::error!(target: "mcpfn", "{fault}"));
                    }
                    *lock(&policy_fault) = fault;
                    tokio::time::sleep(POLICY_INTERVAL).await;
                }
            };
            let following = async {
                match &nodes.address {
                    Address::Sentinel { sentinels, master, .. } => {
                        sentinels::follow(sentinels, master, &nodes.master).await
                    }
                    _ => std::future::pending().await,
                }
            };
            tokio::select! {
                () = commands::serve(&nodes, jobs) => {}
                _ = async { tokio::join!(listening, inspecting, following) } => {}
            }
        };
        // The runtime is made on its thread: dropping one inside another would panic.
        let thread =
            move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime.block_on(work),
                Err(error) => {
                    tracing::error!(target: "mcpfn", %error, "could not start the Redis client")
                }
            };
        std::thread::Builder::new()
            .name("mcpfn-redis".to_owned())
            .spawn(thread)
            .map_err(StoreError::setup)?;
        policy_at_start
            .recv_timeout(TIMEOUT)
            .ok()
            .flatten()
            .map_or(Ok(()), |fault| Err(StoreError::setup(fault)))
    }

    fn read(&self, table: Table, key: &str) -> Outcome<Record> {
        let name = self.name(table.as_str(), key);
        harmless(self.queue.run_one(pipe().hgetall(&name), Destination::key(&name)))
    }

    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        let name = self.name(table.as_str(), key);
        let mut commands = pipe();
        let commands = match write {
            Write::Set { field, value, ttl } => {
                commands.atomic().hset(&name, field, value).pexpire(&name, millis(ttl))
            }
            Write::SetOnce { field, value, ttl } => {
                commands.atomic().hset_nx(&name, field, value).pexpire(&name, millis(ttl))
            }
            Write::Unset { field } => commands.hdel(&name, field),
            Write::Delete => commands.del(&name),
        };
        self.queue.run(commands, Destination::key(&name))
    }

    fn write_if(
        &self,
        table: Table,
        key: &str,
        condition: Condition,
        write: Write,
    ) -> Outcome<bool> {
        let name = self.name(table.as_str(), key);
        self.queue.run_one(&scripts::write_if(&name, condition, write), Destination::key(&name))
    }

    fn append(
        &self,
        table: Table,
        key: &str,
        text: String,
        keep: usize,
        ttl: Duration,
    ) -> Outcome<u64> {
        let name = self.name(table.as_str(), key);
        self.queue.run_one(&scripts::append(&name, text, keep, ttl), Destination::key(&name))
    }

    fn range(&self, table: Table, key: &str, after: u64, limit: usize) -> Outcome<Vec<Entry>> {
        let name = self.name(table.as_str(), key);
        let range = scripts::range(&name, after, limit);
        let pairs =
            harmless(self.queue.run_one::<Vec<(u64, String)>>(&range, Destination::key(&name)));
        Box::pin(async {
            Ok(pairs.await?.into_iter().map(|(position, text)| Entry { position, text }).collect())
        })
    }

    fn spend(&self, key: &str, cost: Duration, period: Duration) -> Outcome<Option<Duration>> {
        let name = self.name(Table::Rates.as_str(), key);
        let spend = scripts::spend(&name, cost, period);
        let wait = self.queue.run_one::<u64>(&spend, Destination::key(&name));
        Box::pin(async {
            Ok(Some(Duration::from_micros(wait.await?)).filter(|wait| !wait.is_zero()))
        })
    }

    fn check(&self) -> Outcome<()> {
        let probe = self.probe();
        let is_subscribed = self.is_subscribed.clone();
        let policy_fault = lock(&self.policy_fault).clone();
        Box::pin(async move {
            probe.await?;
            policy_fault.map_or(Ok(()), |fault| Err(StoreError::unavailable(fault)))?;
            match is_subscribed.load(Ordering::Relaxed) {
                true => Ok(()),
                false => Err(StoreError::unavailable(
                    "The other replicas' events are not arriving from Redis.",
                )),
            }
        })
    }

    fn publish(&self, event: String) -> Outcome<()> {
        // In a Cluster, events stay in order only if they all go through one node.
        let route = Route::with_key(self.channel(), SlotAddr::Master);
        self.queue.run(pipe().publish(self.channel(), event), Destination::Node(route))
    }
}
