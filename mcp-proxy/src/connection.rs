//! Keeps one connection to an upstream open, and its lists up to date.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use mcpfn_client::relay::{Relaying, confined};
use mcpfn_client::{Change, Client, ErrorKind};
use mcpfn_core::catalog::foreign_error;
use mcpfn_core::{Caller, Error, LogLevel, Result};
use mcpfn_wire::extension::{APPS, PAGE_MIME_TYPE};
use mcpfn_wire::shared::lock;
use serde_json::json;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::failure::is_about_connection;
use crate::lists::{Fetch, Fetched, LIST_TIMEOUT, List};
use crate::origin::Origin;
use crate::pacing::Pacing;
use crate::report::{Report, Reporter};
use crate::status::Status;
use crate::subscriptions::{Follower, Subscriptions};
use crate::view::{ViewCache, Views};

/// The longest that a request waits for an upstream to come back.
const LONGEST_WAIT: Duration = Duration::from_secs(4);
/// How often it is asked for its lists unprompted, which also shows that it is still there.
const RELIST_INTERVAL: Duration = Duration::from_secs(60);
/// How many times in a row it may fail to give its lists because it is busy with calls.
const MOST_BUSY_LISTINGS: u32 = 10;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// A connection that lasted this long did not fail.
const STEADY: Duration = Duration::from_secs(10);

/// Whose requests a connection carries.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    /// It gives the lists of whoever has no connection of their own.
    Everybody,
    Caller(String),
    Session {
        id: String,
        holder: Option<String>,
    },
}

/// What all of one upstream's connections have in common.
pub(crate) struct Shared {
    pub origin: Arc<Origin>,
    pub views: ViewCache,
    pub reporter: Reporter,
}

/// What a connection has been told.
#[derive(Clone, Default)]
pub(crate) struct Listing {
    pub views: Views,
    pub instructions: Option<String>,
    /// Its resources have come, or its first attempt is over.
    pub has_settled_resources: bool,
}

pub(crate) struct Connection {
    shared: Arc<Shared>,
    pub owner: Owner,
    /// Whose credentials it has, as of their latest request.
    caller: Mutex<Option<Caller>>,
    listing: Mutex<Listing>,
    status: watch::Sender<Status>,
    started: Instant,
    /// It is cancelled once its first lists have all come, or it has failed.
    was_tried: CancellationToken,
    check_requested: Notify,
    subscriptions: Subscriptions,
    /// As of when it was last up.
    had_no_session: AtomicBool,
    /// The requests that it has been given.
    requests: AtomicU64,
    sessions_lost: AtomicU64,
    /// A request has reached its process or session, which may remember something of that.
    has_state: AtomicBool,
    /// That process or session has gone, and its owner has not been told.
    has_lost_state: AtomicBool,
    pub stop: CancellationToken,
}

impl Connection {
    /// It waits for one of `places`, which a connection that is closing may still have.
    pub(crate) fn open(
        shared: &Arc<Shared>,
        owner: Owner,
        caller: Option<Caller>,
        places: Option<Arc<Semaphore>>,
        has_lost_state: bool,
    ) -> Arc<Connection> {
        let connection = Arc::new(Connection {
            shared: shared.clone(),
            owner,
            caller: Mutex::new(caller),
            listing: Mutex::default(),
            status: watch::Sender::new(Status::Connecting),
            started: Instant::now(),
            was_tried: CancellationToken::new(),
            check_requested: Notify::new(),
            subscriptions: Subscriptions::default(),
            had_no_session: AtomicBool::new(false),
            requests: AtomicU64::new(0),
            sessions_lost: AtomicU64::new(0),
            has_state: AtomicBool::new(false),
            has_lost_state: AtomicBool::new(has_lost_state),
            stop: CancellationToken::new(),
        });
        tokio::spawn(connection.clone().keep_open(places));
        connection
    }

    fn origin(&self) -> &Origin {
        &self.shared.origin
    }

    pub(crate) fn listing(&self) -> Listing {
        lock(&self.listing).clone()
    }

    pub(crate) fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    pub(crate) fn set_caller(&self, caller: Option<&Caller>) {
        *lock(&self.caller) = caller.cloned();
    }

    /// Whether the upstream has nothing by which to tell this connection from another.
    pub(crate) fn has_no_session(&self) -> bool {
        let status = self.status.borrow();
        status.client().map_or(self.had_no_session.load(SeqCst), |client| !client.has_session())
    }

    /// Whether ending it would lose something of its owner's, or has already.
    pub(crate) fn may_hold_state(&self) -> bool {
        self.has_state.load(SeqCst) || self.has_lost_state.load(SeqCst)
    }

    /// Whether its owner's state has been lost since this was last asked.
    pub(crate) fn take_loss(&self) -> bool {
        let lost = self.status.borrow().client().map_or(0, Client::sessions_lost);
        let was_forgotten =
            self.sessions_lost.swap(lost, SeqCst) < lost && self.requests.load(SeqCst) > 1;
        self.has_lost_state.swap(false, SeqCst) || was_forgotten
    }

    /// Waits for its first lists, but only in its first few seconds.
    pub(crate) async fn settled(&self) {
        let has_begun = self.wait_for(|status| !matches!(status, Status::Connecting));
        let _ = timeout_at(self.started + LONGEST_WAIT, has_begun).await;
    }

    /// Waits until it has given all of its lists, or has failed.
    pub(crate) async fn first_attempt(&self) -> Result<()> {
        self.was_tried.cancelled().await;
        match self.status() {
            Status::Down(why) => {
                Err(Error::msg(format!("`{}` is not available. {why}", self.origin().label)))
            }
            _ => Ok(()),
        }
    }

    /// The caller is not told why it is down, since that may be what the upstream printed.
    pub(crate) async fn client(&self) -> Result<Client> {
        let mut status = self.status();
        // A caller's own process starts with their call, and may take a while.
        if self.owner != Owner::Everybody && matches!(status, Status::Connecting) {
            status = self.wait_for(|status| !matches!(status, Status::Connecting)).await;
        }
        if status.client().is_none() {
            let back = timeout(LONGEST_WAIT, self.wait_for(|status| status.client().is_some()));
            status = back.await.unwrap_or(Status::Closed);
        }
        let Status::Up(client) = status else {
            let label = &self.origin().label;
            return Err(Error::msg(format!(
                "The upstream `{label}` is not available just now. Try again shortly."
            )));
        };
        self.requests.fetch_add(1, SeqCst);
        self.has_state.store(client.has_session(), SeqCst);
        Ok(client)
    }

    /// Takes note of a request's failure, and words it for the caller.
    pub(crate) fn failed(&self, error: &mcpfn_client::Error) -> Error {
        let label = &self.origin().label;
        if is_about_connection(error) {
            self.check_requested.notify_one();
        }
        if let Some(sent) = error.json() {
            return foreign_error(sent);
        }
        let why = self.origin().upstream.secrets.hide(error.to_string());
        tracing::warn!(target: "mcpfn", error = ?why, "a request to the upstream `{label}` failed");
        match error.kind() {
            ErrorKind::Connection | ErrorKind::Unauthorized => Error::msg(format!(
                "The upstream `{label}` failed, and the call may or may not have run. The gateway's log has the details."
            )),
            _ => Error::msg(format!("The upstream `{label}` failed: {why}")),
        }
    }

    /// Starts to follow the upstream's `uri`, unless `most` others are followed.
    pub(crate) fn follow(&self, uri: &str, most: usize) -> Option<Follower> {
        self.subscriptions.add(uri, most, self.status.subscribe())
    }

    /// Waits a little for the upstream to take a subscription. If it is down, it does when it returns.
    pub(crate) fn until_followed(&self, follower: &Follower) -> impl Future<Output = ()> + use<> {
        let is_starting =
            self.owner != Owner::Everybody && matches!(self.status(), Status::Connecting);
        let deadline = Instant::now() + LONGEST_WAIT * if is_starting { 2 } else { 1 };
        let tried = timeout_at(deadline, follower.was_tried.clone().cancelled_owned());
        async { tried.await.unwrap_or_default() }
    }

    /// Waits until any child has ended.
    pub(crate) async fn close(&self) {
        self.stop.cancel();
        self.wait_for(|_| false).await;
    }

    async fn wait_for(&self, is_wanted: impl Fn(&Status) -> bool) -> Status {
        let mut statuses = self.status.subscribe();
        let status =
            statuses.wait_for(|status| is_wanted(status) || matches!(status, Status::Closed)).await;
        status.map_or(Status::Closed, |status| status.clone())
    }

    async fn keep_open(self: Arc<Self>, places: Option<Arc<Semaphore>>) {
        let _place = match places {
            Some(places) => self.stop.run_until_cancelled(places.acquire_owned()).await,
            None => None,
        };
        let mut retry = FIRST_RETRY;
        while !self.stop.is_cancelled() {
            let start = Instant::now();
            let mut client = None;
            if let Some(Err(error)) = self.stop.run_until_cancelled(self.serve(&mut client)).await {
                self.go_down(error.to_string()).await;
            }
            if let Some(client) = client {
                client.close().await;
            }
            retry = if start.elapsed() > STEADY { FIRST_RETRY } else { LAST_RETRY.min(retry * 2) };
            let wait = if self.origin().upstream.is_tried_once { Duration::MAX } else { retry };
            self.stop.run_until_cancelled(sleep(wait)).await;
        }
        if matches!(self.owner, Owner::Caller(_)) {
            self.report_listing().await;
        }
        self.was_tried.cancel();
        self.status.send_replace(Status::Closed);
    }

    async fn go_down(&self, why: String) {
        let why = self.origin().upstream.secrets.hide(why);
        let label = &self.origin().label;
        *lock(&self.origin().last_error) = Some((SystemTime::now(), why.clone()));
        tracing::warn!(target: "mcpfn", error = ?why, "the upstream `{label}` is not available, and will be tried again");
        self.has_lost_state.fetch_or(self.has_state.swap(false, SeqCst), SeqCst);
        self.sessions_lost.store(0, SeqCst);
        // Its items stay while it gets one chance to come straight back.
        if !matches!(self.status(), Status::Up(_)) {
            *lock(&self.listing) = Listing::default();
        }
        lock(&self.listing).has_settled_resources = true;
        self.report_listing().await;
        self.status.send_replace(Status::Down(why));
        self.was_tried.cancel();
    }

    fn come_up(&self, client: &Client) {
        if matches!(self.status.send_replace(Status::Up(client.clone())), Status::Down(_)) {
            // It is a warning so that it is seen wherever the failure was.
            tracing::warn!(target: "mcpfn", "the upstream `{}` is back", self.origin().label);
        }
    }

    /// Has it ask for its lists again.
    pub(crate) fn list_again(&self) {
        self.check_requested.notify_one();
    }

    async fn connect(&self) -> Result<Client> {
        // An old server is told once what its client can do. Each question then goes to a caller,
        // who may be unable to answer. It may keep the roots that it is given, so those need privacy.
        let mut builder = Client::builder()
            .capability("elicitation", json!({"form": {}, "url": {}}))
            .capability("sampling", json!({"tools": {}}))
            // Some servers offer their pages only to a client that can show them.
            .capability("extensions", json!({APPS: {"mimeTypes": [PAGE_MIME_TYPE]}}))
            .limits(|limits| limits.max_cache_size = 0)
            .on_log(LogLevel::Debug, drop);
        if self.owner != Owner::Everybody {
            builder = builder.capability("roots", json!({}));
        }
        let upstream = &self.origin().upstream;
        let caller = lock(&self.caller).clone();
        if let Some(accounts) = &self.origin().accounts {
            builder = builder.oauth(accounts.oauth_for(caller.as_ref())?);
        }
        (upstream.connect)(confined(builder, upstream.confinement.clone()), caller).await
    }

    /// Connects, and goes on until the connection is lost. The client is left in `slot`, to be closed.
    async fn serve(&self, slot: &mut Option<Client>) -> Result<()> {
        let client = &*slot.insert(self.connect().await?);
        self.had_no_session.store(!client.has_session(), SeqCst);
        if !self.is_needed_for_lists() {
            self.come_up(client);
        }
        tokio::select! {
            biased;
            why = client.closed() => Err(why.into()),
            // A list cannot differ from session to session.
            outcome = self.keep_listing(client), if !matches!(self.owner, Owner::Session { .. }) => outcome,
        }
    }

    /// Whether some caller would have no lists without it.
    fn is_needed_for_lists(&self) -> bool {
        match self.owner {
            Owner::Everybody => true,
            Owner::Caller(_) => self.origin().upstream.is_per_caller,
            Owner::Session { .. } => false,
        }
    }

    async fn keep_listing(&self, client: &Client) -> Result<()> {
        let subscribed = timeout(LONGEST_WAIT / 2, client.subscribe_to_lists()).await;
        let mut changes = subscribed.ok().and_then(Result::ok);
        let mut pacing = Pacing::new();
        let (mut change, mut requests, mut busy_listings) = (None, 0, 0);
        let mut has_slow_list = false;
        loop {
            let mut fetch = Fetch::start(client);
            fetch.most(self.origin()).await;
            let start = Instant::now();
            let mut has_changed = self.publish(client, &mut fetch).await?;
            let work = start.elapsed();
            // A list that hangs must not hold up each change of the others.
            if !(fetch.is_done() || has_slow_list && change.is_some()) {
                fetch.rest(self.origin()).await;
                has_slow_list = !fetch.is_done();
                has_changed |= self.publish(client, &mut fetch).await?;
            }
            let is_up = matches!(self.status(), Status::Up(_));
            match fetch.into_outcome() {
                _ if !self.is_needed_for_lists() => {}
                Fetched::Alive => busy_listings = 0,
                Fetched::Lost(error) => return Err(error.into()),
                // A server that does one thing at a time may only be busy.
                Fetched::Silent
                    if is_up && client.is_relaying() && busy_listings < MOST_BUSY_LISTINGS =>
                {
                    busy_listings += 1;
                }
                Fetched::Silent => {
                    return Err(Error::msg(format!("It gave no lists in {LIST_TIMEOUT:?}.")));
                }
            }
            if !std::mem::replace(&mut lock(&self.listing).has_settled_resources, true) {
                self.report_listing().await;
            }
            self.was_tried.cancel();
            let was_used = std::mem::replace(&mut requests, self.requests.load(SeqCst)) != requests;
            if let (false, true, Some(Change::List(kind))) = (has_changed, was_used, change) {
                (self.shared.reporter)(Report::Announced(kind)).await;
            }
            pacing.note(work, has_changed || was_used);
            let changed = async { Some(changes.as_mut()?.next().await) };
            let next = tokio::select! {
                biased;
                Some(change) = changed => Some(change),
                () = self.check_requested.notified() => None,
                () = sleep(RELIST_INTERVAL), if self.is_needed_for_lists() => None,
            };
            if matches!(next, Some(Err(_))) {
                changes = None;
            }
            change = next.and_then(Result::ok);
            pacing.wait().await;
        }
    }

    /// Serves the lists that have come, and returns whether they differ from those before.
    async fn publish(&self, client: &Client, fetch: &mut Fetch) -> Result<bool> {
        if !matches!(fetch.outcome, Fetched::Alive) {
            return Ok(false);
        }
        let (shared, lists, earlier) =
            (self.shared.clone(), fetch.lists.clone(), self.listing().views);
        // Calls are served on this thread, and a list may take long to mend.
        let said = client.instructions().map(String::from);
        let views = move || {
            (
                shared.views.views_of(&shared.origin, &lists, earlier),
                shared.origin.instructions(said),
            )
        };
        let (views, instructions) = tokio::task::spawn_blocking(views).await?;
        let has_changed = {
            let mut listing = lock(&self.listing);
            let is_new =
                |(kind, view)| listing.views.get(kind).is_none_or(|old| !Arc::ptr_eq(old, view));
            let has_changed = views.iter().any(is_new);
            listing.views = views;
            listing.instructions = instructions;
            listing.has_settled_resources |= [List::Resources, List::Templates]
                .iter()
                .all(|list| fetch.lists.contains_key(list));
            has_changed
        };
        if has_changed {
            self.report_listing().await;
        }
        if self.status.borrow().client().is_none() {
            self.come_up(client);
        }
        Ok(has_changed)
    }

    async fn report_listing(&self) {
        (self.shared.reporter)(Report::Listed(self.origin().index)).await;
    }
}
