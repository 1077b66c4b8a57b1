//! Lets the replicas of an [mcpfn](https://docs.rs/mcpfn) server share state through Redis.
//! Depend on `mcpfn` with its `redis` feature, not on this crate.
//!
//! Format 1: a record is the hash `mcpfn:1:SERVER:TABLE:KEY`, and events are published on the
//! channel `mcpfn:1:SERVER:DATABASE:events`. `SERVER` is the server's name in hex.

mod commands;
mod limits;
mod scripts;
mod subscriber;

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use commands::{Full, Job};
use limits::QUEUE;
use mcpfn_core::backend::{
    Backend, Condition, Entry, Inbox, KeyPage, Outcome, Record, Table, Write,
};
use mcpfn_core::lock;
use redis::{Client, FromRedisValue, Pipeline, pipe};
use scripts::millis;
use tokio::sync::{mpsc, oneshot};

/// A backend in Redis. It has a thread of its own, so it needs no particular runtime.
pub struct Redis {
    client: Client,
    prefix: OnceLock<String>,
    jobs: mpsc::Sender<Job>,
    waiting: Mutex<Option<mpsc::Receiver<Job>>>,
}

impl Redis {
    /// Checks the URL. Redis need not be up yet.
    pub fn new(url: &str) -> Result<Redis, String> {
        let client = Client::open(url.trim()).map_err(|error| {
            format!("the Redis URL must be like redis://:PASSWORD@HOST:6379/0 ({error})")
        })?;
        let (jobs, waiting) = mpsc::channel(QUEUE);
        Ok(Redis { client, prefix: OnceLock::new(), jobs, waiting: Mutex::new(Some(waiting)) })
    }

    fn name(&self, table: &str, key: &str) -> String {
        format!("{}:{table}:{key}", self.prefix.get().map_or("", String::as_str))
    }

    /// Channels, unlike keys, are shared by all of a Redis's databases.
    fn channel(&self) -> String {
        self.name(&self.client.get_connection_info().redis_settings().db().to_string(), "events")
    }

    fn run<T: FromRedisValue + 'static>(&self, commands: &Pipeline) -> Outcome<T> {
        let (reply, outcome) = oneshot::channel();
        let queued = self.jobs.try_send(Job { commands: commands.clone(), reply }).is_ok();
        Box::pin(async move {
            let value = match outcome.await.ok().filter(|_| queued) {
                Some(Ok(value)) => T::from_redis_value(value).ok(),
                Some(Err(Full)) => {
                    return Err("Redis has no room for this (its `maxmemory`).".to_owned());
                }
                None => None,
            };
            value.ok_or_else(|| {
                "Redis, which this request needs, cannot be reached. Try again shortly.".to_owned()
            })
        })
    }

    /// The reply to a pipeline that has one command.
    fn run_one<T: FromRedisValue + 'static>(&self, command: &Pipeline) -> Outcome<T> {
        let replies = self.run::<(T,)>(command);
        Box::pin(async { replies.await.map(|(only,)| only) })
    }
}

impl Backend for Redis {
    fn connect(&self, server_name: &str, inbox: Inbox) -> Result<(), String> {
        let jobs = lock(&self.waiting).take().ok_or("this Redis backend is in use already")?;
        self.prefix.get_or_init(|| format!("mcpfn:1:{}", hex::encode(server_name)));
        let client = self.client.clone();
        let channel = self.channel();
        let work = async move {
            tokio::select! {
                () = commands::serve(&client, jobs) => {}
                () = subscriber::listen(&client, &channel, inbox) => {}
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
            .map(drop)
            .map_err(|error| error.to_string())
    }

    fn read(&self, table: Table, key: &str) -> Outcome<Record> {
        self.run_one(pipe().hgetall(self.name(table.as_str(), key)))
    }

    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        let name = self.name(table.as_str(), key);
        let mut commands = pipe();
        self.run(match write {
            Write::Set { field, value, ttl } => {
                commands.atomic().hset(&name, field, value).pexpire(&name, millis(ttl))
            }
            Write::SetOnce { field, value, ttl } => {
                commands.atomic().hset_nx(&name, field, value).pexpire(&name, millis(ttl))
            }
            Write::Unset { field } => commands.hdel(name, field),
            Write::Delete => commands.del(name),
        })
    }

    fn write_if(
        &self,
        table: Table,
        key: &str,
        condition: Condition,
        write: Write,
    ) -> Outcome<bool> {
        self.run_one(&scripts::write_if(&self.name(table.as_str(), key), condition, write))
    }

    fn append(
        &self,
        table: Table,
        key: &str,
        text: String,
        keep: usize,
        ttl: Duration,
    ) -> Outcome<u64> {
        self.run_one(&scripts::append(&self.name(table.as_str(), key), text, keep, ttl))
    }

    fn range(&self, table: Table, key: &str, after: u64, limit: usize) -> Outcome<Vec<Entry>> {
        let range = scripts::range(&self.name(table.as_str(), key), after, limit);
        let pairs = self.run_one::<Vec<(u64, String)>>(&range);
        Box::pin(async {
            Ok(pairs.await?.into_iter().map(|(position, text)| Entry { position, text }).collect())
        })
    }

    fn scan(&self, table: Table, from: Option<String>) -> Outcome<KeyPage> {
        // The server's name is in hex, so the prefix has nothing that a pattern would obey.
        let prefix = self.name(table.as_str(), "");
        let mut scan = pipe();
        scan.cmd("SCAN").arg(from.as_deref().unwrap_or("0"));
        scan.arg("MATCH").arg(format!("{prefix}*")).arg("COUNT").arg(100);
        let page = self.run_one::<(String, Vec<String>)>(&scan);
        Box::pin(async move {
            let (cursor, names) = page.await?;
            let keys = names.iter().filter_map(|name| name.strip_prefix(&prefix));
            let keys = keys.map(str::to_owned).collect();
            Ok(KeyPage { keys, next: (cursor != "0").then_some(cursor) })
        })
    }

    fn publish(&self, event: String) -> Outcome<()> {
        self.run(pipe().publish(self.channel(), event))
    }
}
