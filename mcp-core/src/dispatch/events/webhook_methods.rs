//! `events/subscribe` and `events/unsubscribe`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mcpfn_schema::conform::canonical;
use mcpfn_store::backend::Table;
use mcpfn_wire::error::{CALLBACK_FAILED, EXHAUSTED, FORBIDDEN, NOT_FOUND, RpcError, UNSUPPORTED};
use mcpfn_wire::field::Field;
use mcpfn_wire::json::{self, find_member};
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{ResultType, RpcResponse};
use serde_json::{Value, json};

use super::delivery;
use super::feed::{Feed, number};
use super::recalled::Wanted;
use super::webhook::{
    ALL, LONGEST_TTL, Progress, SIGNAL, Terms, Webhook, failure_of, list_of, living, millis,
};
use crate::base::caller::is_one_of_many;
use crate::dispatch::intake::as_object;
use crate::dispatch::tasks::resumption::stored_caller;
use crate::model::events::Courier;
use crate::model::request::Request;
use crate::store::seal::{digest, random_id};

const SHORTEST_TTL: Duration = Duration::from_secs(60);
/// With no store, a restart loses the subscription until its next refresh.
const TTL_IN_MEMORY: Duration = Duration::from_secs(600);
const ROTATION_GRACE_MILLIS: u64 = 300_000;
const LARGEST_ARGUMENTS: usize = 16 << 10;
/// So many challenges a minute go to one host for one caller, and for all of them.
const CHALLENGES: [u32; 2] = [30, 600];

pub(super) async fn serve(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    let Some(courier) =
        request.server.settings().courier.as_deref().filter(|_| request.caller().is_some())
    else {
        return Err(RpcError::new(
            FORBIDDEN,
            "A webhook belongs to a caller, and this server authenticates nobody.",
        ));
    };
    let params = request.envelope.params_without("arguments");
    let delivery = |key| {
        find_member(find_member(&params, "delivery")?, key).and_then(json::text).map(String::from)
    };
    let url = delivery("url")
        .ok_or_else(|| RpcError::invalid_params("`params.delivery.url` must be a string."))?;
    let arguments = as_object(request, request.arguments())
        .filter(|arguments| arguments.len() <= LARGEST_ARGUMENTS);
    let arguments = arguments.ok_or_else(|| {
        RpcError::invalid_params(format!(
            "`params.arguments` must be an object of at most {LARGEST_ARGUMENTS} bytes."
        ))
    })?;
    let name = request.envelope.require(Field::Name)?.into_owned();
    let id = format!(
        "sub_{:.32}",
        digest(&json!([request.subject(), url, name, canonical(&arguments)]).to_string())
    );

    if request.method() == Method::UnsubscribeFromEvents {
        let unknown = || {
            RpcError::new(NOT_FOUND, "There is no such subscription.")
                .data(json!({"kind": "subscription"}))
        };
        let webhook = Webhook::read(&request.server, &id).await?.ok_or_else(unknown)?;
        webhook.remove(&request.server, request.subject()).await?;
        return Ok(request.acknowledge());
    }
    if let Some(mode) = delivery("mode").filter(|mode| mode != "webhook") {
        let data = json!({"feature": "deliveryMode", "value": json::excerpt(&mode)});
        return Err(
            RpcError::new(UNSUPPORTED, "`events/subscribe` is only for webhooks.").data(data)
        );
    }
    let secret = delivery("secret").filter(|secret| courier.is_secret(secret));
    let secret = secret.ok_or_else(|| {
        RpcError::invalid_params(
            "`params.delivery.secret` must be `whsec_` and the base64 of 24 to 64 bytes.",
        )
    })?;
    let longest = if request.server.bus().has_replicas() { LONGEST_TTL } else { TTL_IN_MEMORY };
    let ttl = number(request, "ttlMs")?
        .map_or(longest, Duration::from_millis)
        .clamp(SHORTEST_TTL, longest);
    let (caller, expires) =
        (stored_caller(request).unwrap_or_default(), millis() + ttl.as_millis() as u64);
    subscribe(
        request,
        courier,
        id,
        Terms {
            version: 0,
            url,
            secret,
            old_secret: None,
            caller,
            name,
            arguments,
            refreshed: millis(),
            expires,
        },
    )
    .await
}

async fn subscribe(
    request: &Arc<Request>,
    courier: &dyn Courier,
    id: String,
    terms: Terms,
) -> Result<RpcResponse, RpcError> {
    let server = &request.server;
    let host = courier
        .host_of(&terms.url)
        .map_err(|why| RpcError::invalid_params(format!("`params.delivery.url` {why}.")))?;
    let wanted = Wanted { limit: 1, ..Wanted::of(request)? };
    let (_, first) = Feed::open(request, &wanted).await?;
    let _admitted = server.admission().admit_call(request.holder())?;
    let _turn = server.store().lock_for(Table::Webhooks, &id, Duration::from_secs(15)).await?;
    let earlier = Webhook::read(server, &id).await?;
    // An event that has been read but not delivered must come again.
    let cursor = if first.events.is_empty() { first.cursor } else { wanted.cursor.clone() };
    let oldest = wanted.oldest.map(|oldest| {
        oldest.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
    });
    let mut webhook = Webhook::new(id, terms, Progress { cursor, oldest, ..Progress::default() });
    let mut result = json!({"id": webhook.id, "refreshBefore": time(webhook.terms.expires), "truncated": first.is_truncated});
    if let Some(Webhook { terms, progress, .. }) = &earlier {
        let is_rotated = terms.secret != webhook.terms.secret;
        let rotated = is_rotated.then(|| (terms.secret.clone(), millis() + ROTATION_GRACE_MILLIS));
        webhook.terms.old_secret = rotated.or(terms.old_secret.clone());
        webhook.progress = progress.clone();
        result["truncated"] = progress.untold_gap.is_some_and(|gap| gap >= terms.refreshed).into();
        result["deliveryStatus"] = json!({"active": !progress.is_suspended, "lastDeliveryAt": progress.delivered_at.map(time), "lastError": progress.last_error});
    }
    let (own, most) = (list_of(request.subject()), server.limits().max_webhooks);
    let most_own =
        if request.caller().is_some_and(is_one_of_many) { most.div_ceil(100) } else { most };
    let too_many = |max: usize| {
        let why = format!(
            "There are {max} subscriptions, which is all that `Limits::max_webhooks` allows."
        );
        RpcError::new(EXHAUSTED, why).data(json!({"limit": "subscriptions", "max": max}))
    };
    if earlier.is_none() && living(server, &own).await?.len() >= most_own {
        return Err(too_many(most_own));
    }
    verify(request, courier, &webhook, &host, earlier.is_some()).await?;
    webhook.save(server, earlier.is_none()).await?;
    for (list, most) in [(&*own, most_own), (ALL, most)] {
        if !webhook.enlist(server, list, most).await? {
            webhook.remove(server, request.subject()).await?;
            return Err(too_many(most));
        }
    }
    delivery::start(server);
    server.bus().stored(SIGNAL);
    result["cursor"] = json!(webhook.progress.cursor);
    Ok(request.result(&result, ResultType::Complete))
}

/// Nothing more goes to a URL until it has shown that it wants this caller's events.
async fn verify(
    request: &Request,
    courier: &dyn Courier,
    webhook: &Webhook,
    host: &str,
    is_live: bool,
) -> Result<(), RpcError> {
    let (server, store) = (&request.server, request.store());
    let key =
        format!("verified:{}", digest(&json!([request.subject(), webhook.terms.url]).to_string()));
    if !is_live && store.read(Table::Webhooks, &key).await?.is_empty() {
        let minute = Duration::from_secs(60);
        for (who, count) in [request.subject(), ""].into_iter().zip(CHALLENGES) {
            let allowance = format!("challenge:{}", digest(&json!([who, host, count]).to_string()));
            if store.spend(&allowance, minute / count, minute).await?.is_some() {
                let data = json!({"limit": "challenges", "max": count});
                return Err(RpcError::new(
                    EXHAUSTED,
                    "That host has been sent too many challenges. Try again in a minute.",
                )
                .data(data));
            }
        }
        let nonce = random_id();
        let parcel = webhook.parcel(
            "verification",
            json!({"type": "verification", "challenge": nonce}).to_string(),
        );
        // Keyed digests are compared, so the time that this takes tells nothing of the nonce.
        let is_echo = |body: &str| {
            body.parse::<Value>()
                .ok()
                .and_then(|body| body["challenge"].as_str().map(|echo| server.keys().digest(echo)))
                == Some(server.keys().digest(&nonce))
        };
        let failure = match courier.post(parcel).await {
            Ok((200..300, body)) if is_echo(&body) => None,
            Ok((200..400, _)) => Some("challenge_failed"),
            Ok((status, _)) => Some(failure_of(status)),
            Err(failure) => Some(failure),
        };
        if let Some(reason) = failure {
            return Err(RpcError::new(
                CALLBACK_FAILED,
                format!("The receiver did not echo its challenge ({reason})."),
            )
            .data(json!({"reason": reason})));
        }
    }
    store.set(Table::Webhooks, &key, "verified", String::new(), LONGEST_TTL).await
}

fn time(millis: u64) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_millis(millis))
        .to_string()
}
