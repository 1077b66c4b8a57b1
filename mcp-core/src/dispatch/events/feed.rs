//! One subscriber's events: from the log, from a function that keeps its own history, or from an upstream.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mcpfn_wire::envelope::Envelope;
use mcpfn_wire::error::{FORBIDDEN, INVALID_PARAMS, NOT_FOUND, RpcError, UNSUPPORTED};
use mcpfn_wire::field::Field;
use mcpfn_wire::json::{self, quoted};
use mcpfn_wire::method::Method;
use tokio::sync::watch;

use super::recalled::{self, Batch, Found, Wanted};
use crate::base::error::{Error, Result};
use crate::base::report::{Class, Report};
use crate::base::tool_error::Meaning;
use crate::dispatch::intake;
use crate::handler::run::{Handler, TimeLimit};
use crate::handler::watch::Watch;
use crate::model::hiding::rpc_error;
use crate::model::item_info::ItemInfo;
use crate::model::middleware::Call;
use crate::model::output::Output;
use crate::model::request::{Request, own_envelope};
use crate::model::resolve;
use crate::session::event_log::{EventLog, Logged};

const MOST_EVENTS: usize = 100;
/// A batch ends once it has this many bytes.
const LARGEST_BATCH: usize = 1 << 20;
const LONGEST_CURSOR: usize = 4096;
/// These take turns, so a slow one must not keep its turn for long.
const FUNCTION_TIME: TimeLimit =
    TimeLimit { duration: Duration::from_secs(30), setting: "the limit for an event's function" };
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(3600));

pub(super) struct Feed {
    request: Arc<Request>,
    name: String,
    /// The name as JSON text.
    pub quoted_name: String,
    log: Option<Arc<EventLog>>,
    changes: Option<watch::Receiver<()>>,
    pub pause: Duration,
}

/// Whether trying again later cannot help.
pub(super) fn is_final(error: &RpcError) -> bool {
    [FORBIDDEN, NOT_FOUND, UNSUPPORTED, INVALID_PARAMS].contains(&error.code)
}

impl Wanted {
    pub(super) fn of(request: &Request) -> Result<Wanted, RpcError> {
        let params = request.envelope.params_without("arguments");
        let member = |key| json::find_member(&params, key).filter(|raw| *raw != "null");
        let cursor = member("cursor").map(|raw| {
            json::text(raw).filter(|text| text.len() <= LONGEST_CURSOR).map(String::from)
        });
        let bad_cursor = || {
            RpcError::invalid_params("`params.cursor` must be one that the server gave, or null.")
        };
        Ok(Wanted {
            cursor: cursor.map(|cursor| cursor.ok_or_else(bad_cursor)).transpose()?,
            limit: number(request, "maxEvents")?
                .map_or(MOST_EVENTS, |most| most.clamp(1, MOST_EVENTS as u64) as usize),
            oldest: number(request, "maxAgeMs")?
                .and_then(|age| SystemTime::now().checked_sub(Duration::from_millis(age))),
        })
    }
}

pub(super) fn number(request: &Request, key: &str) -> Result<Option<u64>, RpcError> {
    let params = request.envelope.params_without("arguments");
    let Some(raw) = json::find_member(&params, key).filter(|raw| *raw != "null") else {
        return Ok(None);
    };
    let number = raw.parse::<f64>().ok().filter(|number| *number >= 0.0);
    number.map(|number| Some(number as u64)).ok_or_else(|| {
        RpcError::invalid_params(format!("`params.{key}` must be a number that is not negative."))
    })
}

impl Feed {
    /// For the event that `request` names.
    pub(super) fn of(request: &Arc<Request>) -> Result<Feed, RpcError> {
        let name = request.envelope.require(Field::Name)?.into_owned();
        let info = resolve::event(request, &name)?;
        intake::take_in(request, request.item.get_or_init(|| info.clone()))?;
        // Only calls, reads and gets may ask questions.
        request.conversation().end();
        Ok(Feed {
            request: request.clone(),
            quoted_name: quoted(&name),
            name,
            log: info.emitted_as().map(|_| request.server.event_log(info.name())),
            changes: None,
            pause: info.item().poll_interval.clamp(PAUSES.0, PAUSES.1),
        })
    }

    /// Checks a client's request as a call is checked, and reads its first events.
    pub(super) async fn open(
        request: &Arc<Request>,
        wanted: &Wanted,
    ) -> Result<(Feed, Batch), RpcError> {
        let mut watch = Watch::start(request);
        let opened = async {
            let mut feed = Feed::of(request)?;
            let info = resolve::event(request, &feed.name)?;
            let _within_share = request.admit_to_upstream(&info)?;
            let _admitted = request.server.admission().admit_call(request.holder())?;
            watch.admit()?;
            let own = feed.request_for(&info, feed.poll_envelope(wanted)?, None);
            let outcome = Handler::new(&own, |ctx| Call::enter(ctx, &own.server, &info))
                .run(FUNCTION_TIME)
                .await;
            let output = outcome
                .and_then(|output| output.checked_for(&info))
                .map_err(|error| refusal(&own, &error))?;
            let batch = match &feed.log {
                Some(log) => {
                    let end = log.end().await?;
                    if wanted.cursor.is_none() {
                        Batch { cursor: Some(end), ..Batch::default() }
                    } else {
                        feed.read(wanted).await?
                    }
                }
                None => feed.recalled(&output, wanted),
            };
            Ok::<_, RpcError>((feed, batch))
        };
        let opened = opened.await;
        watch.end(
            opened
                .as_ref()
                .ok()
                .map(|(_, batch)| batch.events.iter().map(|one| one.members.len()).sum()),
        )?;
        opened
    }

    /// The caller's permission is checked again each time.
    pub(super) async fn read(&mut self, wanted: &Wanted) -> Result<Batch, RpcError> {
        let info = resolve::event(&self.request, &self.name)?;
        let Some(log) = &self.log else {
            let own = self.request_for(&info, self.poll_envelope(wanted)?, None);
            let output = Box::pin(run(&own, &info)).await.map_err(|error| refusal(&own, &error))?;
            return Ok(self.recalled(&output, wanted));
        };
        let read = log.after(wanted.cursor.as_deref().unwrap_or_default()).await?;
        let mut batch = Batch {
            cursor: wanted.cursor.clone(),
            is_truncated: read.has_gap,
            has_more: read.has_more,
            ..Batch::default()
        };
        let mut size = 0;
        for entry in &read.entries {
            if batch.events.len() == wanted.limit || size > LARGEST_BATCH {
                batch.has_more = true;
                break;
            }
            batch.is_truncated |= entry.is_unreadable;
            if let Some(occurrence) = &entry.occurrence {
                let own =
                    self.request_for(&info, self.request.envelope.clone(), Some(entry.clone()));
                match run(&own, &info).await {
                    Ok(output) if output.missing => {}
                    Ok(_) if wanted.oldest.is_some_and(|oldest| occurrence.time < oldest) => {
                        batch.is_truncated = true
                    }
                    Ok(_) => {
                        size += occurrence.members.len();
                        batch.events.push(Found {
                            members: occurrence.members.clone(),
                            cursor: Some(entry.cursor.clone()),
                        });
                    }
                    // It would do so again, and hold up all that come after it.
                    Err(error) if matches!(Report::of(&error).class, Class::Panic) => {
                        batch.is_truncated = true
                    }
                    Err(error) if batch.cursor == wanted.cursor => {
                        return Err(refusal(&own, &error));
                    }
                    Err(_) => return Ok(Batch { has_more: true, ..batch }),
                }
            }
            batch.cursor = Some(entry.cursor.clone());
        }
        Ok(batch)
    }

    /// Waits until there may be more.
    pub(super) async fn changed(&mut self) {
        match (&self.log, &mut self.changes) {
            (Some(_), Some(changes)) => changes.changed().await.unwrap_or_default(),
            // Something may have come since the last read.
            (Some(log), None) => self.changes = Some(log.changes()),
            (None, _) => tokio::time::sleep(self.pause).await,
        }
    }

    fn recalled(&mut self, output: &Output, wanted: &Wanted) -> Batch {
        let batch = recalled::read(output.foreign.as_deref().unwrap_or("{}"), wanted);
        self.pause = batch.pause.unwrap_or(self.pause).clamp(PAUSES.0, PAUSES.1);
        batch
    }

    fn poll_envelope(&self, wanted: &Wanted) -> Result<Envelope, RpcError> {
        let age = wanted.oldest.map(|oldest| {
            ("maxAgeMs", oldest.elapsed().unwrap_or_default().as_millis().to_string())
        });
        let params = [
            ("name", self.quoted_name.clone()),
            ("arguments", self.request.arguments().to_owned()),
            ("cursor", wanted.cursor.as_deref().map_or("null".to_owned(), quoted)),
            ("maxEvents", wanted.limit.to_string()),
        ];
        own_envelope(
            &self.request.server,
            Method::PollEvents,
            json::object(params.into_iter().chain(age)),
        )
        .ok_or_else(|| {
            RpcError::invalid_params("The arguments nest too deeply (`Limits::max_depth`).")
        })
    }

    fn request_for(
        &self,
        info: &Arc<ItemInfo>,
        envelope: Envelope,
        entry: Option<Arc<Logged>>,
    ) -> Arc<Request> {
        let own = Request::nested(&self.request, envelope, String::new(), entry);
        own.item.get_or_init(|| info.clone());
        self.request
            .variables
            .get()
            .inspect(|unpacked| drop(own.variables.set((*unpacked).clone())));
        own
    }
}

async fn run(request: &Arc<Request>, info: &ItemInfo) -> Result<Output> {
    // An upstream has a share of its own, and must not use up the turns.
    let (_turn, _within_share) = match info.foreign() {
        Some(_) => {
            (None, Some(request.admit_to_upstream(info).map_err(crate::base::error::Cause::Rpc)?))
        }
        None => (request.server.events().turns.acquire().await.ok(), None),
    };
    Handler::new(request, |ctx| (info.item().handler)(ctx)).run(FUNCTION_TIME).await
}

/// An error that a function wrote for its caller is a refusal. Any other may pass.
fn refusal(request: &Request, error: &Error) -> RpcError {
    let report = Report::of(error);
    let is_own = request.item.get().is_some_and(|info| info.foreign().is_none());
    let is_deliberate = is_own
        && !report.has_hidden_part
        && !request.has_run_out.load(std::sync::atomic::Ordering::Relaxed)
        && matches!(report.class, Class::Text(Meaning::Failure | Meaning::NotFound));
    let mut error = rpc_error(request, report);
    if is_deliberate || error.is_forbidden() {
        error.code = FORBIDDEN;
    }
    error
}
