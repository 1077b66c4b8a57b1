//! Turns an API's reply into a tool's result.

use encoding_rs::{Encoding, UTF_8};
use mcpfn_core::catalog::{ReplyMeter, output_from_json};
use mcpfn_core::{Audio, Blob, Error, Image, Output, Result};
use mcpfn_web::http::Body;
use mcpfn_wire::unescape::without_lone_surrogates;
use mcpfn_wire::{json, scan};
use mime::Mime;
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap};

use crate::body::{Format, OCTETS};
use crate::request::Secrets;
use crate::style::compact;

/// How much of an error's body is read, and how many characters of that are shown.
const ERROR_READ: usize = 64 << 10;
const ERROR_SHOWN: usize = 2000;
/// These say where a new thing or the next page is, and which version was read.
const SHOWN_HEADERS: [&str; 6] =
    ["Link", "Location", "Operation-Location", "ETag", "Last-Modified", "Content-Range"];
const MOST_HEADERS: usize = 16;
/// JSON that nests deeper is passed on as text, since clients would refuse the message.
const MAX_DEPTH: usize = 100;

pub(crate) async fn read(
    response: Response,
    limit: usize,
    secrets: &Secrets,
    mut meter: ReplyMeter,
) -> Result<Output> {
    let status = response.status();
    let headers = response.headers().clone();
    let media_type = header(&headers, CONTENT_TYPE.as_str()).and_then(|value| value.parse().ok());
    if !status.is_success() {
        let body =
            Body::read(response, ERROR_READ).await.map(|body| body.bytes).unwrap_or_default();
        let mut lines = vec![format!("The API answered {status}.")];
        lines.extend(header(&headers, "retry-after").map(|wait| format!("Retry-After: {wait}")));
        // It is cut after the secrets are hidden, or half of one might be left.
        let text = secrets.in_errors.hide(secrets.always.hide(decoded(&body, media_type.as_ref())));
        lines.push(json::shorten(&as_json(&text).unwrap_or(text), ERROR_SHOWN));
        return Err(Error::msg(lines.join("\n").trim_end()));
    }
    let body = Body::read_counted(response, limit, |size| meter.count(size)).await;
    let body = body
        .map_err(|why| Error::msg(format!("The API answered {status}, and then failed: {why}")))?;
    if body.is_cut {
        return Err(Error::msg(format!(
            "The API answered {status}, but with more than {limit} bytes (`max_reply_size`). Ask for less."
        )));
    }
    let is_empty = body.bytes.trim_ascii().is_empty();
    let mut output = if is_empty {
        Output::from(format!("The API answered {status}."))
    } else if let Some(coding) = header(&headers, "content-encoding")
        .filter(|name| ["br", "zstd", "compress"].contains(name))
    {
        return Err(Error::msg(format!(
            "The API answered {status}, but in `{coding}`, which was not asked for and cannot be decoded."
        )));
    } else {
        content(body.bytes, media_type.as_ref(), secrets)
    };
    let named = SHOWN_HEADERS.iter().filter_map(|name| Some((*name, header(&headers, name)?)));
    let paging =
        headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    for (name, value) in
        named.chain(paging.filter(|(name, _)| is_about_paging(name))).take(MOST_HEADERS)
    {
        output = output.and(secrets.always.hide(format!("{name}: {value}")));
    }
    Ok(output)
}

/// No standard names these, but the same few words are in them all.
fn is_about_paging(name: &str) -> bool {
    let has = |words: &str| {
        name.split('-').any(|word| words.split(' ').any(|known| word.starts_with(known)))
    };
    has("next prev page pagin paging cursor total continuation offset more count")
        && !has("rate time country cookie")
        && !name.contains("nextjs")
}

fn content(bytes: Vec<u8>, media_type: Option<&Mime>, secrets: &Secrets) -> Output {
    let essence = media_type.map_or(OCTETS, Mime::essence_str);
    let format = Format::of(essence);
    let is_text = matches!(format, Format::Json | Format::Text | Format::Form)
        || (media_type.is_none() && str::from_utf8(&bytes).is_ok());
    if !is_text {
        return match media_type.map(Mime::type_) {
            Some(mime::IMAGE) => Image::new(bytes, essence).into(),
            Some(mime::AUDIO) => Audio::new(bytes, essence).into(),
            _ => match String::from_utf8(bytes) {
                Ok(text) => Blob::new(secrets.always.hide(text), essence).into(),
                Err(binary) => Blob::new(binary.into_bytes(), essence).into(),
            },
        };
    }
    let text = secrets.always.hide(decoded(&bytes, media_type));
    // Many APIs call their JSON text or HTML.
    let may_be_json = format == Format::Json || text.trim_start().starts_with(['{', '[']);
    match as_json(&text).filter(|_| may_be_json) {
        Some(data) => output_from_json(data),
        None => text.into(),
    }
}

fn as_json(text: &str) -> Option<String> {
    scan::whole(&without_lone_surrogates(text), MAX_DEPTH).ok().map(compact)
}

fn decoded(bytes: &[u8], media_type: Option<&Mime>) -> String {
    let charset = media_type.and_then(|media_type| media_type.get_param(mime::CHARSET));
    let encoding = charset.and_then(|name| Encoding::for_label(name.as_str().as_bytes()));
    encoding.unwrap_or(UTF_8).decode(bytes).0.into_owned()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
