//! Gives a large result a page at a time, with `read_more` for the rest.

use std::sync::Arc;

use mcpfn_wire::json::{self, find_member, quoted};
use mcpfn_wire::pages::{self, ResultPage};
use mcpfn_wire::response::RpcResponse;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::page_store::{self, StoredPages};
use crate::base::error::{Cause, Error, Result};
use crate::base::threads::run_blocking;
use crate::dispatch::render_foreign::{CURSOR_KEY, READ_MORE, cursor_in};
use crate::handler::kept::unavailable;
use crate::model::ctx::Ctx;
use crate::model::item::{Item, Role};
use crate::model::output::{Output, foreign_output};
use crate::model::plan::Plan;
use crate::model::request::Request;
use crate::model::resolve::require_scopes;

const SMALLEST_PAGE: usize = 16;
/// A larger result is cut on another thread, since that takes milliseconds.
const LARGEST_CUT_IN_PLACE: usize = 256 << 10;

#[derive(Deserialize, JsonSchema)]
struct ReadMore {
    /// The cursor that came with the previous page.
    cursor: String,
}

/// Has the server of `plan` give results of more than `size` bytes in pages.
pub fn page_results(plan: &mut Plan, size: usize) {
    if size < SMALLEST_PAGE {
        return plan.faults.push(format!("a page of results needs at least {SMALLEST_PAGE} bytes"));
    }
    let pager = move |request, response| Box::pin(paged(request, response, size)) as _;
    if plan.settings.pager.replace(Box::new(pager)).is_none() {
        let tool = Item::tool(READ_MORE, read_more)
            .description("Gives the next page of a result that was too large to give at once.");
        plan.items.push(Item {
            role: Role::Reader,
            ..tool.read_only(true).idempotent(true).open_world(false)
        });
    }
}

async fn read_more(ctx: Ctx, arguments: ReadMore) -> Result<Output> {
    let cursor = arguments.cursor.trim().trim_matches(['"', '`']);
    let found = page_store::find(ctx.request(), cursor).await.map_err(unavailable)?;
    let Some((page, scopes)) = found else {
        return Err(Error::msg(
            "This cursor has expired, or is not one that you were given. Call the tool again to get a new one.",
        ));
    };
    require_scopes(ctx.request(), &scopes, || "This result".to_owned())
        .map_err(|refusal| Error::from(Cause::Rpc(refusal)))?;
    foreign_output(&page)
}

/// `response` with only the first page of its result.
async fn paged(request: Arc<Request>, response: RpcResponse, size: usize) -> RpcResponse {
    let Some(info) =
        request.item.get().filter(|info| info.is_paged() && info.item().role != Role::Reader)
    else {
        return response;
    };
    let is_upstreams_page =
        || info.foreign().is_some() && cursor_in(result_in(&response.text)).is_some();
    if response.text.len() <= size || is_upstreams_page() {
        return response;
    }
    let text = Arc::new(response.text);
    let shared = text.clone();
    let deal = move || pages::into_pages(result_in(&shared), size);
    let pages = if text.len() > LARGEST_CUT_IN_PLACE {
        run_blocking(deal).await.ok().flatten()
    } else {
        deal()
    };
    let Some((first, later)) = pages.as_deref().and_then(<[ResultPage]>::split_first) else {
        return RpcResponse { text: Arc::unwrap_or_clone(text), ..response };
    };

    let stored = StoredPages::new(size);
    let mut left: usize = later.iter().map(|page| page.size).sum();
    let mut footer = Footer::before(&stored, 0, later.len(), left);
    let mut results = Vec::new();
    for (index, page) in later.iter().enumerate() {
        left -= page.size;
        let footer = Footer::before(&stored, index + 1, later.len(), left);
        results.push(with_page(r#"{"isError":false}"#, page, &footer));
    }
    if !results.is_empty()
        && let Err(why) = stored.keep(&request, info.scopes(), &results).await
    {
        let notice = format!(
            "[This is only the start of the result. The rest cannot be kept. {why} Ask for less.]"
        );
        footer = Footer { notice: Some(notice), cursor: None };
    }
    let result = result_in(&text);
    let (before, rest) = text.split_at(json::offset(&text, result));
    let text = [before, &with_page(result, first, &footer), &rest[result.len()..]].concat();
    RpcResponse { text, ..response }
}

/// A task's result has no message around it.
fn result_in(response: &str) -> &str {
    let is_message = response.starts_with(r#"{"jsonrpc":"#);
    find_member(response, "result").filter(|_| is_message).unwrap_or(response)
}

/// What follows the content of a page.
#[derive(Default)]
struct Footer {
    notice: Option<String>,
    cursor: Option<String>,
}

impl Footer {
    /// For the page before the kept one with the index `next`.
    fn before(stored: &StoredPages, next: usize, kept: usize, bytes_left: usize) -> Footer {
        if next == kept {
            return Footer::default();
        }
        let cursor = stored.cursor(next);
        let notice = format!(
            "[Page {} of {}, with {bytes_left} bytes left. For the next page, call `{READ_MORE}` with {}.]",
            next + 1,
            kept + 1,
            json!({"cursor": cursor}),
        );
        Footer { notice: Some(notice), cursor: Some(cursor) }
    }
}

/// `result`, with the content of `page` in place of its own.
fn with_page(result: &str, page: &ResultPage, footer: &Footer) -> String {
    let notice = footer.notice.iter().map(|text| json!({"type": "text", "text": text}).to_string());
    let blocks: Vec<_> = page.blocks.iter().cloned().chain(notice).collect();
    let mut members = vec![("content".to_owned(), format!("[{}]", blocks.join(",")))];
    // Some hosts show only the structured content, so it must say that there is more.
    if let Some(structured) = &page.structured {
        let mut data = json::members(structured).unwrap_or_default();
        let notice = footer.notice.as_deref().map(quoted);
        data.extend(notice.as_deref().map(|notice| ("more".into(), notice)));
        members.push(("structuredContent".to_owned(), json::object(data)));
    }
    let mut meta = Vec::new();
    json::each_member(result, &mut |key, raw| match key {
        "content" | "structuredContent" => {}
        "_meta" => meta = json::members(raw).unwrap_or_default(),
        _ => members.push((key.to_owned(), raw.to_owned())),
    });
    let cursor = footer.cursor.as_deref().map(quoted);
    meta.retain(|(key, _)| key != CURSOR_KEY);
    meta.extend(cursor.as_deref().map(|cursor| (CURSOR_KEY.into(), cursor)));
    if !meta.is_empty() {
        members.push(("_meta".to_owned(), json::object(meta)));
    }
    json::object(members)
}
