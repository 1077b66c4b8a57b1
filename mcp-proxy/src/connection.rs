//! Keeps one connection to an upstream open, and its lists up to date.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_client::relay::Relaying;
use mcpfn_client::{Change, Client, ErrorKind};
use mcpfn_core::catalog::foreign_error;
use mcpfn_core::{Caller, Error, LogLevel, Result};
use mcpfn_wire::extension::{APPS, PAGE_MIME_TYPE};
use mcpfn_wire::shared::lock;
use serde_json::json;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::definition::text_of;
use crate::failure::is_about_connection;
use crate::lists::{self, LIST_TIMEOUT, Lists};
use crate::report::{Report, Reporter};
use crate::subscriptions::Subscriptions;
use crate::upstream::Upstream;

/// The longest that a request waits for an upstream to come up.
const LONGEST_WAIT: Duration = Duration::from_secs(4);
/// How often it is asked for its lists unprompted, which also shows that it is still there.
const RELIST_INTERVAL: Duration = Duration::from_secs(60);
/// How many times in a row it may fail to give its lists because it is busy with calls.
const MOST_BUSY_LISTINGS: u32 = 10;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// A connection that lasted this long did not fail.
const STEADY: Duration = Duration::from_secs(10);

#[derive(Clone)]
enum State {
    Connecting,
    Up(Client),
    /// It has failed, for this reason, and will be tried again.
    Down(String),
    Closed,
}

pub(crate) struct Connection {
    pub label: String,
    upstream: Upstream,
    /// Whose credentials it has, as of their latest request.
    caller: Mutex<Option<Caller>>,
    /// No other caller uses it.
    is_private: bool,
    /// Set if its items are served. Others only carry calls.
    reporter: Option<Reporter>,
    lists: Mutex<Lists>,
    state: watch::Sender<State>,
    started: Instant,
    check_requested: Notify,
    subscriptions: Subscriptions,
    pub stop: CancellationToken,
}

impl Connection {
    pub(crate) fn open(
        label: &str,
        upstream: &Upstream,
        caller: Option<Caller>,
        is_private: bool,
        reporter: Option<Reporter>,
    ) -> Arc<Connection> {
        let connection = Arc::new(Connection {
            label: label.to_owned(),
            upstream: upstream.clone(),
            caller: Mutex::new(caller),
            is_private,
            reporter: reporter.clone(),
            lists: Mutex::default(),
            state: watch::Sender::new(State::Connecting),
            started: Instant::now(),
            check_requested: Notify::new(),
            subscriptions: Subscriptions::new(label, reporter),
            stop: CancellationToken::new(),
        });
        tokio::spawn(connection.clone().keep_open());
        connection
    }

    pub(crate) fn lists(&self) -> Lists {
        lock(&self.lists).clone()
    }

    pub(crate) fn has_tool(&self, name: &str) -> bool {
        lock(&self.lists)
            .tools
            .iter()
            .any(|tool| text_of(tool, "name").is_some_and(|own| own == name))
    }

    pub(crate) fn set_caller(&self, caller: Option<&Caller>) {
        *lock(&self.caller) = caller.cloned();
    }

    /// Waits for its first lists, but only in its first few seconds.
    pub(crate) async fn settled(&self) {
        let _ = timeout_at(self.started + LONGEST_WAIT, self.first_attempt()).await;
    }

    /// Waits until it is up, or has failed.
    pub(crate) async fn first_attempt(&self) -> Result<()> {
        match self.wait_for(|state| !matches!(state, State::Connecting)).await {
            State::Down(why) => {
                Err(Error::msg(format!("`{}` is not available. {why}", self.label)))
            }
            _ => Ok(()),
        }
    }

    /// The caller is not told why it is down, since that may be what the upstream printed.
    pub(crate) async fn client(&self) -> Result<Client> {
        let is_up = |state: &State| matches!(state, State::Up(client) if !client.is_closed());
        let current = self.state.borrow().clone();
        let state = if is_up(&current) {
            Ok(current)
        } else {
            timeout(LONGEST_WAIT, self.wait_for(is_up)).await
        };
        match state {
            Ok(State::Up(client)) => Ok(client),
            _ => Err(Error::msg(format!(
                "The upstream `{}` is not available just now. Try again shortly.",
                self.label
            ))),
        }
    }

    /// Takes note of a request's failure, and words it for the caller.
    pub(crate) fn failed(&self, error: &mcpfn_client::Error) -> Error {
        let label = &self.label;
        if is_about_connection(error) {
            self.check_requested.notify_one();
        }
        if let Some(sent) = error.json() {
            return foreign_error(sent);
        }
        let why = self.upstream.secrets.hide(error.to_string());
        tracing::warn!(target: "mcpfn", error = ?why, "a request to the upstream `{label}` failed");
        match error.kind() {
            ErrorKind::Connection | ErrorKind::Unauthorized => Error::msg(format!(
                "The upstream `{label}` failed, and the call may or may not have run. The gateway's log has the details."
            )),
            _ => Error::msg(format!("The upstream `{label}` failed: {why}")),
        }
    }

    /// Reports the changes of `theirs` as those of `ours`, for as long as this connection is kept.
    pub(crate) async fn subscribe(&self, ours: String, theirs: String) {
        if !self.subscriptions.add(&ours, &theirs) {
            return;
        }
        // If it is down, it subscribes when it returns.
        if let Ok(client) = self.client().await {
            self.subscriptions.follow(&client, ours, theirs).await;
        }
    }

    /// Waits until any child has ended.
    pub(crate) async fn close(&self) {
        self.stop.cancel();
        self.wait_for(|state| matches!(state, State::Closed)).await;
    }

    async fn wait_for(&self, is_wanted: impl Fn(&State) -> bool) -> State {
        let mut states = self.state.subscribe();
        let state =
            states.wait_for(|state| is_wanted(state) || matches!(state, State::Closed)).await;
        state.map_or(State::Closed, |state| state.clone())
    }

    async fn keep_open(self: Arc<Self>) {
        let mut retry = FIRST_RETRY;
        loop {
            let start = Instant::now();
            let mut client = None;
            let lost = self.stop.run_until_cancelled(self.serve(&mut client)).await;
            if let Some(Err(error)) = lost {
                let why = self.upstream.secrets.hide(error.to_string());
                tracing::warn!(target: "mcpfn", error = ?why, "the upstream `{}` is not available, and will be tried again", self.label);
                // Its items stay while it gets one chance to come straight back.
                if !matches!(*self.state.borrow(), State::Up(_)) {
                    self.publish(Lists::default());
                }
                self.state.send_replace(State::Down(why));
            }
            if let Some(client) = client {
                client.close().await;
            }
            retry = if start.elapsed() > STEADY { FIRST_RETRY } else { LAST_RETRY.min(retry * 2) };
            if self.stop.run_until_cancelled(sleep(retry)).await.is_none() {
                break;
            }
        }
        self.state.send_replace(State::Closed);
    }

    /// Connects, and goes on until the connection is lost. The client is left in `slot`, to be closed.
    async fn serve(&self, slot: &mut Option<Client>) -> Result<()> {
        // An old server is told once what its client can do. Each question then goes to a caller,
        // who may be unable to answer. It may keep the roots that it is given, so those need privacy.
        let mut builder = Client::builder()
            .capability("elicitation", json!({"form": {}, "url": {}}))
            .capability("sampling", json!({"tools": {}}))
            // Some servers offer their pages only to a client that can show them.
            .capability("extensions", json!({APPS: {"mimeTypes": [PAGE_MIME_TYPE]}}))
            .on_log(LogLevel::Debug, drop);
        if self.is_private {
            builder = builder.capability("roots", json!({}));
        }
        let caller = lock(&self.caller).clone();
        let client = &*slot.insert((self.upstream.connect)(builder, caller).await?);
        let mut changes = None;
        if self.reporter.is_some() {
            changes = timeout(LONGEST_WAIT / 2, client.subscribe_to_lists())
                .await
                .ok()
                .and_then(Result::ok);
        }
        let silent = || Error::msg(format!("It gave no lists in {LIST_TIMEOUT:?}."));
        let first = lists::fetch(client, &self.label, &self.upstream).await?;
        self.publish(first.ok_or_else(silent)?);
        self.state.send_replace(State::Up(client.clone()));
        self.subscriptions.stop_following();
        let mut busy_listings = 0;
        loop {
            self.subscriptions.resubscribe(client).await;
            let changed = async { Some(changes.as_mut()?.next().await) };
            let change = tokio::select! {
                biased;
                why = client.closed() => return Err(why.into()),
                Some(change) = changed => Some(change),
                () = self.check_requested.notified() => None,
                () = sleep(RELIST_INTERVAL) => None,
            };
            if matches!(change, Some(Err(_))) {
                changes = None;
            }
            match lists::fetch(client, &self.label, &self.upstream).await? {
                Some(lists) => {
                    busy_listings = 0;
                    if let (false, Some(Ok(Change::List(kind)))) = (self.publish(lists), change) {
                        self.report(Report::Announced(kind));
                    }
                }
                // A server that does one thing at a time may only be busy.
                None if client.is_relaying() && busy_listings < MOST_BUSY_LISTINGS => {
                    busy_listings += 1
                }
                None => return Err(silent()),
            }
        }
    }

    /// Returns whether they differ from those before.
    fn publish(&self, lists: Lists) -> bool {
        let has_changed = std::mem::replace(&mut *lock(&self.lists), lists.clone()) != lists;
        if has_changed {
            self.report(Report::ListsChanged);
        }
        has_changed
    }

    fn report(&self, report: Report) {
        if let Some(reporter) = &self.reporter {
            reporter(report);
        }
    }
}
