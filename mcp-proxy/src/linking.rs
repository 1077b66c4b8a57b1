//! The two tools with which a user links their account at an upstream, and unlinks it.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_core::catalog::imported_tool;
use mcpfn_core::login::is_one_of_many;
use mcpfn_core::{Answer, Caller, Ctx, Error, Item, Kind, Output, Result};
use serde_json::json;

use crate::accounts::Accounts;
use crate::origin::Origin;
use crate::route::Route;

/// For how long a call waits, once its user has agreed to open the link.
const LINK_WAIT: Duration = Duration::from_secs(45);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) fn tools(route: &Arc<Route>) -> Vec<Item> {
    let Some([link, unlink]) = route.origin.linking_tools.clone() else { return Vec::new() };
    let (label, schema) = (&route.origin.label, json!({"type": "object", "properties": {}}));
    let (to_link, to_unlink) = (route.clone(), route.clone());
    let link = imported_tool(link, &schema, move |ctx, _| Box::pin(offer(ctx, to_link.clone())));
    let unlink =
        imported_tool(unlink, &schema, move |ctx, _| Box::pin(end(ctx, to_unlink.clone())));
    let link = link
        .description(format!("Lets the user log in to {label}. Its tools appear once they have."))
        .destructive(false);
    let unlink = unlink
        .description(format!("Logs the user out of {label}, and forgets their tokens."))
        .destructive(true);
    [link, unlink].map(|tool| tool.scopes(&route.origin.upstream.scopes)).into()
}

/// `None` if `name` is not one of its two tools. Until it is known whether the caller has linked, both are there.
pub(crate) fn shows(origin: &Origin, name: &str, caller: Option<&Caller>) -> Option<bool> {
    let is_for_unlinking = origin.linking_tools.as_ref()?.iter().position(|own| own == name)? == 1;
    let (Some(accounts), Some(caller)) =
        (&origin.accounts, caller.filter(|_| origin.allows(caller)))
    else {
        return Some(false);
    };
    Some(
        accounts.is_linked(caller).is_none_or(|is_linked| is_linked == is_for_unlinking)
            && (!is_for_unlinking || is_one_of_many(caller)),
    )
}

/// Whether the caller can use the upstream. A connection that has an earlier link of theirs is closed.
pub(crate) async fn is_ready(route: &Route, caller: Option<&Caller>) -> Result<bool> {
    let origin = &route.origin;
    let Some((accounts, caller)) =
        origin.accounts.as_ref().zip(caller).filter(|_| origin.upstream.is_per_caller)
    else {
        return Ok(true);
    };
    if accounts.look_up(caller).await? {
        route.pool.close_all_of(origin, caller.subject());
    }
    Ok(accounts.is_linked(caller) == Some(true))
}

fn parts<'a>(ctx: &'a Ctx, route: &'a Route) -> Result<(&'a Accounts, &'a Caller)> {
    route
        .origin
        .accounts
        .as_ref()
        .zip(ctx.caller())
        .ok_or_else(|| Error::msg("Nobody is logged in."))
}

/// What to tell a caller who is not linked.
pub(crate) fn invitation(ctx: &Ctx, route: &Route) -> Result<String> {
    let ((accounts, caller), label) = (parts(ctx, route)?, &route.origin.label);
    if !is_one_of_many(caller) {
        return Err(Error::msg(format!(
            "`{label}` cannot be used yet. {}",
            accounts.login.advice()
        )));
    }
    let url = accounts.link_url(caller)?;
    Ok(format!(
        "To use {label}, the user must open this link, which works once, only for them, and for 15 minutes. Then list the tools again.\n{url}"
    ))
}

async fn offer(ctx: Ctx, route: Arc<Route>) -> Result<Output> {
    let ((accounts, caller), label) = (parts(&ctx, &route)?, &route.origin.label);
    let mut is_linked = is_ready(&route, Some(caller)).await?;
    if !is_linked && is_one_of_many(caller) && ctx.client().can_ask_url() {
        // A later round must ask the very same question.
        let url = ctx.try_step("url", async { accounts.link_url(caller) }).await?;
        let Answer::Accepted(()) =
            ctx.ask_url("link", format!("Link your account at {label}."), url).await?
        else {
            return Err(Error::msg("The user did not want to link their account."));
        };
        for _ in 0..LINK_WAIT.div_duration_f32(POLL_INTERVAL) as u32 {
            is_linked = is_ready(&route, Some(caller)).await?;
            if is_linked {
                break;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        if !is_linked {
            return Ok(
                "The user has opened the link. Once they have logged in, list the tools again."
                    .into(),
            );
        }
    }
    Ok(if is_linked {
        format!("The user's account at {label} is linked. List the tools again.")
    } else {
        invitation(&ctx, &route)?
    }
    .into())
}

async fn end(ctx: Ctx, route: Arc<Route>) -> Result<Output> {
    let (accounts, caller) = parts(&ctx, &route)?;
    is_ready(&route, Some(caller)).await?;
    let revoked = accounts.oauth_for(Some(caller))?.log_out(&accounts.login.url).await;
    is_ready(&route, Some(caller)).await?;
    ctx.server().notifier().list_changed(Kind::Tool);
    revoked.map_err(|error| Error::msg(error.to_string()))?;
    Ok(format!("The user's account at {} is no longer linked.", route.origin.label).into())
}
