//! Answers the extension's methods.

use std::sync::Arc;

use mcpfn_wire::cursor;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::{self, quoted};
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{ResultType, RpcResponse};

use super::feed::Feed;
use super::recalled::Wanted;
use super::stream;
use crate::dispatch::lists::{ListPage, respond_under};
use crate::model::item_info::{ItemDetails, ItemInfo};
use crate::model::request::Request;
use crate::model::resolve::is_visible;

pub(in crate::dispatch) async fn serve(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    match request.method() {
        Method::ListEvents => list(request),
        Method::PollEvents => poll(request).await,
        Method::StreamEvents => stream::serve(request).await,
        #[cfg(feature = "webhooks")]
        _ if request.server.settings().courier.is_some() => {
            super::webhook_methods::serve(request).await
        }
        _ => {
            let why = "This server sends no webhooks, as it lacks mcpfn's `webhooks` feature.";
            let data = serde_json::json!({"feature": "deliveryMode", "value": "webhook"});
            Err(RpcError::new(mcpfn_wire::error::UNSUPPORTED, why).data(data))
        }
    }
}

fn list(request: &Request) -> Result<RpcResponse, RpcError> {
    let (after, size) = (cursor::last_key(&request.envelope)?, request.server.limits().page_size);
    // A webhook belongs to a caller.
    let has_webhooks = request.server.settings().courier.is_some() && request.caller().is_some();
    let modes = if has_webhooks { r#"["push","poll","webhook"]"# } else { r#"["push","poll"]"# };
    let listing = |info: &ItemInfo| {
        let definition = info.listing_for(request.caller());
        let mut members = json::members(&definition).unwrap_or_default();
        members.retain(|(key, _)| key != "delivery");
        members.push(("delivery".into(), modes));
        json::object(members)
    };
    let catalog = request.server.catalog();
    let visible = catalog.events.after(after.as_deref()).filter(|info| is_visible(request, info));
    let all = Vec::from_iter(visible.take(size + 1).map(|info| (info.key(), listing(info))));
    let page = ListPage::take(all.iter().map(|(key, listing)| (*key, listing.as_str())), size);
    Ok(respond_under("events", request, &page, true))
}

async fn poll(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    let (feed, batch) = Feed::open(request, &Wanted::of(request)?).await?;
    let mut writer = request.writer();
    let out = writer.member("events");
    out.push('[');
    for (index, event) in batch.events.iter().enumerate() {
        out.push_str(if index == 0 { "{" } else { ",{" });
        event.write(&feed.quoted_name, None, out);
        out.push('}');
    }
    out.push(']');
    writer.member("cursor").push_str(&batch.cursor.as_deref().map_or("null".to_owned(), quoted));
    let rest = serde_json::json!({"truncated": batch.is_truncated, "hasMore": batch.has_more, "nextPollMs": feed.pause.as_millis() as u64});
    Ok(request.finish(writer.with(&rest), ResultType::Complete))
}
