//! Holds a client's token for one server, and replaces it when the server refuses it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcpfn_web::issuer::is_same_issuer;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::shared::lock;
use reqwest::header::HeaderValue;
use tokio::time::timeout;

use super::browser::Callback;
use super::challenge::{Challenge, Renewal};
use super::discovery::{Discovered, discover};
use super::exchange::{Exchange, Grant, Tokens};
use super::fetch::Fetcher;
use super::saved::{Registration, Saved, VERSION};
use super::settings::OAuth;
use super::stored::Stored;
use super::{own_token, registration};
use crate::clock::Clock;
use crate::error::{Error, Result};

pub(crate) struct Login {
    settings: OAuth,
    /// What the client is called at an issuer.
    name: String,
    fetcher: Fetcher,
    stored: Stored,
    clock: Clock,
    login_timeout: Duration,
    held: Mutex<Held>,
    /// Is held while a token is being got, so that a person is asked once for many requests.
    turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Held {
    saved: Option<Saved>,
    header: Option<HeaderValue>,
    /// Counts the tokens.
    generation: u64,
    /// The access token that the store had when it was last read.
    last_loaded: Option<String>,
    /// The scopes that this client has asked for. Its user is not asked twice for one.
    asked: Option<Vec<String>>,
    /// When a person last failed to log in, and why.
    last_failure: Option<(Instant, Error)>,
}

impl Login {
    pub(crate) async fn new(
        settings: OAuth,
        fetcher: Fetcher,
        name: &str,
        clock: &Clock,
        login_timeout: Duration,
    ) -> Result<Arc<Login>> {
        settings.check()?;
        let login = Login {
            stored: Stored::new(&settings, &fetcher.server),
            settings,
            name: name.to_owned(),
            fetcher,
            clock: clock.clone(),
            login_timeout,
            held: Mutex::default(),
            turn: Arc::default(),
        };
        login.load().await?;
        Ok(Arc::new(login))
    }

    /// The value of `Authorization`.
    pub(crate) fn token(&self) -> Option<HeaderValue> {
        lock(&self.held).header.clone()
    }

    pub(crate) fn generation(&self) -> u64 {
        lock(&self.held).generation
    }

    /// Gets a token that may meet the challenge, and says how. `None` is one that another request
    /// got, or another process with the same store.
    pub(crate) async fn renew(self: &Arc<Self>, challenge: Challenge) -> Result<Option<Renewal>> {
        let _pause = self.clock.pause();
        let start = Instant::now();
        let turn = Arc::new(self.turn.clone().lock_owned().await);
        let can_refresh =
            lock(&self.held).saved.as_ref().is_some_and(|one| one.refresh_token.is_some());
        let alone = if can_refresh { self.stored.lock().await? } else { None };
        self.load().await?;
        if self.token() != challenge.refused {
            return Ok(None);
        } else if !challenge.is_step_up && challenge.last_renewal == Some(Renewal::LoggedIn) {
            return Err(Error::unauthorized(
                "The server refuses the tokens that its own issuer gives.",
            )
            .with_status(401));
        } else if let Some((failed, why)) = &lock(&self.held).last_failure
            && *failed > start
        {
            return Err(why.clone());
        }
        let saved = lock(&self.held).saved.clone();
        let found = Arc::new(self.discover(&challenge, saved.as_ref()).await?);
        let saved = saved.filter(|saved| is_same_issuer(&saved.issuer, &found.issuer));
        let scopes = self.scopes_for(&challenge, &found, saved.as_ref())?;
        // An issuer that has forgotten a client shows a dead page and tells us nothing. So a
        // registration is used again only while its token works.
        let registration = saved.as_ref().and_then(|saved| saved.registration.clone());
        let registration = registration.filter(|_| challenge.is_step_up);
        let may_refresh = !challenge.is_step_up && challenge.last_renewal.is_none();
        if let Some(saved) = saved.filter(|saved| may_refresh && saved.refresh_token.is_some()) {
            let login = self.clone();
            let found = found.clone();
            let turn = turn.clone();
            // In a task, since a refresh token that has been spent must not be lost with its request.
            let refreshing = tokio::spawn(async move {
                let _turns = (turn, alone);
                login.refresh(&found, saved).await
            });
            match refreshing.await.unwrap_or_else(|_| Err(Error::closed())) {
                // Whoever shares the store can then see that a new login is needed.
                Err(error) if error.is_refused_by_issuer() && self.settings.advice.is_some() => {
                    self.stored.forget().await?
                }
                Err(error) if error.is_refused_by_issuer() => {}
                outcome => return outcome.map(|()| Some(Renewal::Refreshed)),
            }
        } else {
            drop(alone);
        }
        match registration::given(&self.settings, &found).filter(|_| self.settings.is_machine) {
            Some(given) => {
                let exchange = self.exchange(&found, &given);
                let tokens =
                    own_token::get(&exchange, self.settings.delegation.as_ref(), &scopes).await?;
                self.keep(&found, None, tokens, scopes.clone()).await?;
            }
            None if !challenge.may_log_in || self.settings.advice.is_some() => {
                let advice = self.settings.advice.as_deref();
                return Err(Error::unauthorized(advice.unwrap_or("The server wants a new login."))
                    .with_status(401));
            }
            None => {
                self.log_in(&found, registration, scopes.clone()).await.inspect_err(|error| {
                    lock(&self.held).last_failure = Some((Instant::now(), error.clone()));
                })?
            }
        }
        lock(&self.held).asked = Some(scopes);
        Ok(Some(Renewal::LoggedIn))
    }

    pub(super) async fn discover(
        &self,
        challenge: &Challenge,
        saved: Option<&Saved>,
    ) -> Result<Discovered> {
        let known = saved.map(|saved| saved.issuer.as_str());
        // An id that the user gave belongs to one issuer.
        let only =
            self.settings.issuer.as_deref().or(known.filter(|_| self.settings.client_id.is_some()));
        let found = discover(&self.fetcher, challenge.metadata.as_deref(), only.or(known)).await?;
        match only.filter(|only| !is_same_issuer(only, &found.issuer)) {
            Some(only) => Err(Error::unauthorized(format!(
                "The server names the issuer `{}`, but the client's credentials are for `{}`.",
                excerpt(&found.issuer),
                excerpt(only)
            ))),
            None => Ok(found),
        }
    }

    /// Those that were asked for before, and those that are wanted now.
    pub(super) fn scopes_for(
        &self,
        challenge: &Challenge,
        found: &Discovered,
        saved: Option<&Saved>,
    ) -> Result<Vec<String>> {
        let mut scopes = saved.map_or(&self.settings.scopes, |saved| &saved.scopes).clone();
        let wanted = match (&challenge.scopes, challenge.is_step_up) {
            (_, false) if !self.settings.scopes.is_empty() => &self.settings.scopes,
            (named, _) if !named.is_empty() => named,
            _ => &found.scopes,
        };
        for scope in wanted {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        let has_all = |asked: &Vec<String>| wanted.iter().all(|scope| asked.contains(scope));
        if challenge.is_step_up && lock(&self.held).asked.as_ref().is_some_and(has_all) {
            let wanted = excerpt(&wanted.join(" "));
            return Err(Error::unauthorized(format!(
                "The server wants the scopes `{wanted}`, which were asked for and not granted."
            )));
        }
        Ok(scopes)
    }

    async fn refresh(&self, found: &Discovered, saved: Saved) -> Result<()> {
        let unknown =
            || Error::unauthorized("The client has no id at the issuer.").refused_by_issuer();
        let client = saved
            .registration
            .clone()
            .or_else(|| registration::given(&self.settings, found))
            .ok_or_else(unknown)?;
        let grant = Grant::Refresh(saved.refresh_token.clone().unwrap_or_default());
        let tokens = self.exchange(found, &client).redeem(grant).await?;
        let tokens = Tokens { refresh: tokens.refresh.or(saved.refresh_token), ..tokens };
        self.keep(found, saved.registration, tokens, saved.scopes).await
    }

    async fn log_in(
        &self,
        found: &Discovered,
        earlier: Option<Registration>,
        scopes: Vec<String>,
    ) -> Result<()> {
        let asked = found.with_offline_access(&scopes);
        let earlier_uri = earlier.as_ref().and_then(|earlier| earlier.redirect_uris.first());
        let callback =
            Callback::open(self.settings.redirect_uri.as_deref(), earlier_uri.map(String::as_str))
                .await?;
        let given = registration::given(&self.settings, found);
        let is_given = given.is_some();
        let client = match given.or(earlier.filter(|earlier| earlier.allows(&callback.uri, &asked)))
        {
            Some(client) => client,
            None => {
                registration::register(
                    &self.settings,
                    &self.fetcher,
                    found,
                    &self.name,
                    &callback.uri,
                    &asked,
                )
                .await?
            }
        };
        let exchange = self.exchange(found, &client);
        let authorization = exchange.authorization(&callback.uri, &asked)?;
        let visit = timeout(
            self.login_timeout,
            callback.visit(&authorization, self.settings.browser.as_ref()),
        );
        let returned = visit
            .await
            .map_err(|_| Error::timeout("Logging in", self.login_timeout, "login_timeout"))??;
        let code = exchange.code_in(&returned, &authorization)?;
        let tokens = exchange.redeem(Grant::Code(Box::new(authorization), code)).await?;
        self.keep(found, (!is_given).then_some(client), tokens, scopes).await
    }

    pub(super) fn exchange<'a>(
        &'a self,
        found: &'a Discovered,
        registration: &'a Registration,
    ) -> Exchange<'a> {
        Exchange {
            fetcher: &self.fetcher,
            found,
            registration,
            signer: self.settings.signer.as_ref(),
        }
    }

    async fn keep(
        &self,
        found: &Discovered,
        registration: Option<Registration>,
        tokens: Tokens,
        scopes: Vec<String>,
    ) -> Result<()> {
        let saved = Saved {
            version: VERSION,
            issuer: found.issuer.clone(),
            registration,
            access_token: tokens.access,
            refresh_token: tokens.refresh,
            scopes,
        };
        self.hold(saved.clone())?;
        match self.stored.save(&saved).await {
            Ok(()) => lock(&self.held).last_loaded = Some(saved.access_token),
            Err(error) => {
                tracing::warn!(target: "mcpfn::client", %error, "the login could not be saved")
            }
        }
        Ok(())
    }

    /// Takes up what the store has, unless that is what it had last time.
    async fn load(&self) -> Result<()> {
        let Some(saved) = self.stored.load().await? else { return Ok(()) };
        let last_loaded = lock(&self.held).last_loaded.replace(saved.access_token.clone());
        if last_loaded.as_ref() == Some(&saved.access_token) { Ok(()) } else { self.hold(saved) }
    }

    fn hold(&self, saved: Saved) -> Result<()> {
        let header = HeaderValue::try_from(format!("Bearer {}", saved.access_token));
        let mut header =
            header.map_err(|_| Error::unauthorized("The issuer's token cannot go in a header."))?;
        header.set_sensitive(true);
        let mut held = lock(&self.held);
        held.saved = Some(saved);
        held.header = Some(header);
        held.generation += 1;
        Ok(())
    }
}
