//! Lets the replicas of an [mcpfn](https://docs.rs/mcpfn) server share state through Redis.
//! Depend on `mcpfn` with its `redis` feature, not on this crate.
//!
//! Format 1: a record is the hash `mcpfn:1:SERVER:TABLE:KEY`, and events are published on the
//! channel `mcpfn:1:SERVER:DATABASE:events`. `SERVER` is the server's name in hex.

mod commands;
mod limits;
mod subscriber;

use std::sync::{Mutex, OnceLock};

use commands::Job;
use limits::QUEUE;
use mcpfn_core::backend::{Backend, Inbox, Outcome, Record, Table, Write};
use mcpfn_core::lock;
use redis::{Client, FromRedisValue, Pipeline, pipe};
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
            let value = outcome
                .await
                .ok()
                .filter(|_| queued)
                .and_then(|value| T::from_redis_value(value).ok());
            value.ok_or_else(|| {
                "Redis, which this request needs, cannot be reached. Try again shortly.".to_owned()
            })
        })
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
        let outcome = self.run::<(Record,)>(pipe().hgetall(self.name(table.as_str(), key)));
        Box::pin(async { Ok(outcome.await?.0) })
    }

    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        let name = self.name(table.as_str(), key);
        let mut commands = pipe();
        self.run(match write {
            Write::Set { field, value, ttl } => {
                commands.atomic().hset(&name, field, value).pexpire(&name, ttl.as_millis() as i64)
            }
            Write::SetOnce { field, value, ttl } => commands
                .atomic()
                .hset_nx(&name, field, value)
                .pexpire(&name, ttl.as_millis() as i64),
            Write::Unset { field } => commands.hdel(name, field),
            Write::Delete => commands.del(name),
        })
    }

    fn publish(&self, event: String) -> Outcome<()> {
        self.run(pipe().publish(self.channel(), event))
    }
}
