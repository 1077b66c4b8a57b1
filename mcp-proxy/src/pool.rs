//! All of a gateway's connections: one to each upstream for everybody, and those of single callers and
//! sessions.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use mcpfn_client::Client;
use mcpfn_client::relay::Relaying;
use mcpfn_core::catalog::{Relayed, server_of};
use mcpfn_core::{Caller, Ctx, Error, Limits, Notifier, Result, Server};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::shared::lock;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::connection::{Connection, Listing, Owner, Shared};
use crate::origin::Origin;
use crate::recent::Recent;
use crate::report::Reporter;
use crate::view::ViewCache;

/// A connection that has been idle for this long gives up its place, if another needs it.
const IDLE_WHEN_FULL: Duration = Duration::from_secs(60);
const RETIREMENT_POLL: Duration = Duration::from_millis(50);
const LOSSES_SIZE: usize = 16 << 20;

pub(crate) struct Pool {
    reporter: Reporter,
    attached: OnceLock<Attached>,
    table: Mutex<Table>,
}

struct Attached {
    server: Notifier,
    limits: Limits,
    /// One for each own connection, until its process has ended.
    places: Arc<Semaphore>,
}

struct Table {
    /// By each upstream's index.
    upstreams: BTreeMap<usize, Connections>,
    /// Those of upstreams that have been taken away, until their calls have ended.
    retired: Vec<Arc<Entry>>,
    /// The owners whose connection to an upstream was ended, and who have not come back since.
    losses: Recent<(usize, Owner), ()>,
}

struct Connections {
    shared: Arc<Shared>,
    by_owner: HashMap<Owner, Arc<Entry>>,
}

/// Whose request it is.
#[derive(Clone)]
pub(crate) struct Asker {
    session: Option<String>,
    holder: Option<String>,
    pub caller: Option<Caller>,
}

impl Asker {
    pub(crate) fn of(ctx: &Ctx, has_session: bool) -> Asker {
        let session = ctx.session_id().filter(|_| has_session).map(String::from);
        Asker { session, holder: ctx.holder_subject(), caller: ctx.caller().cloned() }
    }
}

struct Entry {
    connection: Arc<Connection>,
    usage: Mutex<Usage>,
}

struct Usage {
    /// Calls and subscriptions.
    running: usize,
    last_used: Instant,
}

impl Entry {
    fn idle_time(&self) -> Duration {
        let usage = lock(&self.usage);
        if usage.running > 0 { Duration::ZERO } else { usage.last_used.elapsed() }
    }
}

/// A connection, which is kept open for as long as this is.
pub(crate) struct InUse {
    entry: Arc<Entry>,
    /// It is everybody's, and was chosen only because it has no session.
    needs_no_session: bool,
}

impl InUse {
    fn new(entry: Arc<Entry>, needs_no_session: bool) -> InUse {
        lock(&entry.usage).running += 1;
        InUse { entry, needs_no_session }
    }

    pub(crate) async fn client(&self) -> Result<Client> {
        let client = self.entry.connection.client().await?;
        if self.needs_no_session && client.has_session() {
            return Err(Error::msg("The upstream has changed since this call began. Try again."));
        }
        Ok(client)
    }
}

impl Clone for InUse {
    fn clone(&self) -> InUse {
        InUse::new(self.entry.clone(), self.needs_no_session)
    }
}

impl Deref for InUse {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.entry.connection
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let mut usage = lock(&self.entry.usage);
        *usage = Usage { running: usage.running - 1, last_used: Instant::now() };
    }
}

impl Pool {
    pub(crate) fn new(reporter: Reporter) -> Pool {
        let table = Table {
            upstreams: BTreeMap::new(),
            retired: Vec::new(),
            losses: Recent::new(LOSSES_SIZE),
        };
        Pool { reporter, attached: OnceLock::new(), table: Mutex::new(table) }
    }

    pub(crate) fn add(&self, origin: &Arc<Origin>) {
        origin
            .accounts
            .iter()
            .zip(self.attached.get())
            .for_each(|(accounts, attached)| accounts.attach(&attached.server));
        let shared = Arc::new(Shared {
            origin: origin.clone(),
            views: ViewCache::default(),
            reporter: self.reporter.clone(),
        });
        lock(&self.table)
            .upstreams
            .insert(origin.index, Connections { shared, by_owner: HashMap::new() });
    }

    /// Takes an upstream away. Each of its connections ends once nothing uses it.
    pub(crate) fn retire(self: &Arc<Self>, origin: &Origin, successor: Option<&Origin>) {
        let mut table = lock(&self.table);
        let Some(old) = table.upstreams.remove(&origin.index) else { return };
        for (owner, entry) in old.by_owner {
            if let Some(successor) = successor {
                table.note_loss(successor.index, owner, &entry);
            }
            table.retired.push(entry.clone());
            let pool = Arc::downgrade(self);
            tokio::spawn(async move {
                while lock(&entry.usage).running > 0 {
                    sleep(RETIREMENT_POLL).await;
                }
                entry.connection.close().await;
                pool.upgrade().inspect(|pool| {
                    lock(&pool.table).retired.retain(|other| !Arc::ptr_eq(other, &entry))
                });
            });
        }
    }

    pub(crate) fn origins(&self) -> Vec<Arc<Origin>> {
        lock(&self.table).upstreams.values().map(|one| one.shared.origin.clone()).collect()
    }

    pub(crate) fn connections_of(&self, origin: &Origin) -> Vec<Arc<Connection>> {
        let table = lock(&self.table);
        let all =
            table.upstreams.get(&origin.index).into_iter().flat_map(|one| one.by_owner.values());
        all.map(|entry| entry.connection.clone()).collect()
    }

    pub(crate) fn attach(&self, server: Notifier) {
        for one in lock(&self.table).upstreams.values() {
            one.shared.origin.accounts.iter().for_each(|accounts| accounts.attach(&server));
        }
        let limits = server_of(&server).map(|server| server.limits().clone()).unwrap_or_default();
        let places = Arc::new(Semaphore::new(limits.max_upstream_connections));
        self.attached.get_or_init(|| Attached { server, limits, places });
    }

    pub(crate) fn server(&self) -> Option<Server> {
        server_of(&self.attached.get()?.server)
    }

    /// The connection without which this caller has no lists. It is opened if need be.
    pub(crate) fn listing_for(
        self: &Arc<Self>,
        origin: &Origin,
        caller: Option<&Caller>,
    ) -> Option<InUse> {
        if !origin.upstream.is_per_caller {
            return self.get(origin, Owner::Everybody, None).ok();
        }
        let has_account = |caller: &&Caller| {
            origin.accounts.iter().all(|accounts| accounts.is_linked(caller) == Some(true))
        };
        let owner = Owner::Caller(
            caller.filter(|_| origin.allows(caller)).filter(has_account)?.subject().to_owned(),
        );
        self.get(origin, owner, caller).ok()
    }

    /// The connection that carries this request.
    pub(crate) fn carrying(
        self: &Arc<Self>,
        origin: &Origin,
        asker: Asker,
    ) -> Result<InUse, RpcError> {
        let upstream = &origin.upstream;
        let refusal =
            |why: &str| RpcError::invalid_request(format!("The upstream `{}` {why}", origin.label));
        let needs_caller = upstream.is_per_caller || upstream.names_caller;
        let owner = match (asker.session, asker.holder, &asker.caller) {
            _ if upstream.is_shared => Owner::Everybody,
            (_, _, None) if needs_caller => {
                return Err(refusal(
                    "is set up for each caller, and the gateway authenticates nobody.",
                ));
            }
            (Some(id), holder, _) if upstream.is_per_session => Owner::Session { id, holder },
            (_, Some(subject), _) => Owner::Caller(subject),
            _ if upstream.is_per_session => {
                return Err(refusal(
                    "keeps each session apart (`perSession`), but this client has no session, and no login by which to tell it from others.",
                ));
            }
            (_, _, Some(caller)) if needs_caller => Owner::Caller(caller.subject().to_owned()),
            _ => Owner::Everybody,
        };
        if owner != Owner::Everybody && !needs_caller {
            let mut common = self.get(origin, Owner::Everybody, None)?;
            common.needs_no_session = true;
            if common.has_no_session() {
                return Ok(common);
            }
        }
        let caller = asker.caller.as_ref().filter(|_| owner != Owner::Everybody);
        self.get(origin, owner, caller)
    }

    /// What each of an upstream's connections lists, with the subject that alone sees it.
    pub(crate) fn listings(&self, index: usize) -> Vec<(Option<String>, Listing)> {
        let listing = |(owner, entry): (&Owner, &Arc<Entry>)| match owner {
            Owner::Everybody => Some((None, entry.connection.listing())),
            Owner::Caller(subject) => Some((Some(subject.clone()), entry.connection.listing())),
            Owner::Session { .. } => None,
        };
        let table = lock(&self.table);
        let mut all: Vec<_> = table
            .upstreams
            .get(&index)
            .into_iter()
            .flat_map(|one| &one.by_owner)
            .filter_map(listing)
            .collect();
        all.sort_by(|(one, _), (other, _)| one.cmp(other));
        all
    }

    pub(crate) fn end_session(&self, ended: &str) {
        let is_its = |owner: &Owner| matches!(owner, Owner::Session { id, .. } if id == ended);
        let mut table = lock(&self.table);
        for one in
            table.upstreams.values_mut().filter(|one| one.shared.origin.upstream.is_per_session)
        {
            let ended = one.by_owner.extract_if(|owner, _| is_its(owner));
            ended.for_each(|(_, entry)| entry.connection.stop.cancel());
        }
    }

    pub(crate) fn close_all_of(&self, origin: &Origin, subject: &str) {
        let is_theirs = |owner: &Owner| matches!(owner, Owner::Caller(own) | Owner::Session { holder: Some(own), .. } if own == subject);
        let mut table = lock(&self.table);
        let Some(one) = table.upstreams.get_mut(&origin.index) else { return };
        one.by_owner
            .extract_if(|owner, _| is_theirs(owner))
            .for_each(|(_, entry)| entry.connection.stop.cancel());
    }

    pub(crate) fn take_all(&self) -> Vec<Arc<Connection>> {
        let mut table = lock(&self.table);
        let retired = std::mem::take(&mut table.retired);
        let all = table
            .upstreams
            .values_mut()
            .flat_map(|one| one.by_owner.drain())
            .map(|(_, entry)| entry);
        all.chain(retired).map(|entry| entry.connection.clone()).collect()
    }

    fn get(
        self: &Arc<Self>,
        origin: &Origin,
        owner: Owner,
        caller: Option<&Caller>,
    ) -> Result<InUse, RpcError> {
        let mut table = lock(&self.table);
        let Some(Connections { shared, by_owner }) = table.upstreams.get(&origin.index) else {
            return Err(RpcError::unavailable(format!(
                "The upstream `{}` has just been set up anew, and this did not run. Try again.",
                origin.label
            )));
        };
        if let Some(entry) = by_owner.get(&owner) {
            entry.connection.set_caller(caller);
            return Ok(InUse::new(entry.clone(), false));
        }
        let shared = shared.clone();
        let own = self.attached.get().filter(|_| owner != Owner::Everybody);
        if let Some(attached) = own {
            table.make_room(origin, &owner, attached.limits.max_upstream_connections)?;
        }
        let has_lost_state = table.losses.remove(&(origin.index, owner.clone())).is_some();
        let places = own.map(|attached| attached.places.clone());
        let connection =
            Connection::open(&shared, owner.clone(), caller.cloned(), places, has_lost_state);
        let usage = Mutex::new(Usage { running: 0, last_used: Instant::now() });
        let entry = Arc::new(Entry { connection, usage });
        table
            .upstreams
            .entry(origin.index)
            .and_modify(|one| drop(one.by_owner.insert(owner, entry.clone())));
        if let Some(attached) = own {
            let longest = attached.limits.upstream_idle_timeout;
            let closing =
                close_when_idle(Arc::downgrade(self), origin.index, entry.clone(), longest);
            tokio::spawn(entry.connection.stop.clone().run_until_cancelled_owned(closing));
        }
        Ok(InUse::new(entry, false))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.take_all().iter().for_each(|connection| connection.stop.cancel());
    }
}

impl Table {
    /// The own connections that `is_wanted` picks, each with the index of its upstream.
    fn own(&self, is_wanted: &dyn Fn(usize, &Owner) -> bool) -> Vec<(usize, &Arc<Entry>)> {
        let all = self.upstreams.iter();
        let all = all.flat_map(|(index, one)| {
            one.by_owner.iter().map(|(owner, entry)| (*index, owner, entry))
        });
        let own =
            all.filter(|(index, owner, _)| **owner != Owner::Everybody && is_wanted(*index, owner));
        own.map(|(index, _, entry)| (index, entry)).collect()
    }

    /// No one caller, and no one upstream, may take all of the `most` places.
    fn make_room(&mut self, origin: &Origin, owner: &Owner, most: usize) -> Result<(), RpcError> {
        let holder_of = |owner: &Owner| match owner {
            Owner::Session { holder, .. } => holder.clone(),
            _ => None,
        };
        let holder = holder_of(owner);
        let is_callers = |_, other: &Owner| holder.is_some() && holder_of(other) == holder;
        let of_others = self.own(&|index, _| index != origin.index).len();
        let share = if self.upstreams.len() > 1 {
            most.saturating_sub(of_others).div_ceil(2)
        } else {
            most
        };
        let of_upstream = format!("The upstream `{}` has", origin.label);
        type IsCounted<'a> = &'a dyn Fn(usize, &Owner) -> bool;
        let bounds: [(IsCounted, usize, &str); 3] = [
            (&is_callers, most.div_ceil(8), "Your sessions have"),
            (&|_, _| true, most, "The gateway has"),
            (&|index, _| index == origin.index, share.max(1), &of_upstream),
        ];
        for (is_counted, most, who) in bounds {
            let counted = self.own(is_counted);
            if counted.len() < most {
                continue;
            }
            let stalest = counted.iter().max_by_key(|(_, entry)| entry.idle_time());
            let Some((index, entry)) =
                stalest.filter(|(_, entry)| entry.idle_time() > IDLE_WHEN_FULL)
            else {
                return Err(RpcError::unavailable(format!(
                    "{who} {} processes or connections for callers, which is all that `Limits::max_upstream_connections` allows. Try again in a minute.",
                    counted.len()
                )));
            };
            let (index, owner) = (*index, entry.connection.owner.clone());
            self.close(index, owner);
        }
        Ok(())
    }

    fn close(&mut self, index: usize, owner: Owner) {
        let Some(entry) =
            self.upstreams.get_mut(&index).and_then(|one| one.by_owner.remove(&owner))
        else {
            return;
        };
        entry.connection.stop.cancel();
        self.note_loss(index, owner, &entry);
    }

    fn note_loss(&mut self, index: usize, owner: Owner, entry: &Entry) {
        if entry.connection.may_hold_state() {
            let size = match &owner {
                Owner::Caller(subject) => subject.len(),
                _ => 128,
            };
            self.losses.insert((index, owner), (), size);
        }
    }
}

async fn close_when_idle(pool: Weak<Pool>, index: usize, entry: Arc<Entry>, longest: Duration) {
    loop {
        sleep(longest.saturating_sub(entry.idle_time()).max(Duration::from_millis(10))).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut table = lock(&pool.table);
        // With the table locked, no request can take it meanwhile.
        if entry.idle_time() > longest && !entry.connection.stop.is_cancelled() {
            return table.close(index, entry.connection.owner.clone());
        }
    }
}
