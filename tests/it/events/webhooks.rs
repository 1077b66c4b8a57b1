//! Webhooks, to receivers on loopback.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn::prelude::*;
use mcpfn::testing::{Client, Failure, block_on};
use mcpfn::{Builder, Server};
use ring::hmac;

use super::{Board, board, on_site, site};
use crate::support::mock::{Answer, Mock, Seen, hanging, plain};
use crate::support::*;

pub fn secret(byte: u8) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode([byte; 24]))
}

/// It echoes challenges, and leaves the rest to `answer`.
pub async fn receiver(answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Mock {
    Mock::start(move |seen, _| match seen.message["type"].as_str() {
        Some("verification") => plain(200, json!({"challenge": seen.message["challenge"]})),
        _ => answer(seen),
    })
    .await
}

fn subscription(url: &str) -> Value {
    json!({"name": "comment_added", "arguments": site(), "delivery": {"mode": "webhook", "url": url, "secret": secret(1)}})
}

fn local() -> Builder {
    board().webhook_origins(["loopback"])
}

async fn ask(server: &Server, user: &str, method: &str, params: &Value) -> Result<Value, Failure> {
    Client::builder(server)
        .caller(Caller::new(user))
        .connect()
        .await
        .request(method, params.clone())
        .await
}

/// Waits until it has had so many, and gives the type or the text of each.
async fn received(mock: &Mock, count: usize) -> String {
    let waiting = async {
        while mock.count("/mcp") < count {
            mcpfn::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(TIMEOUT, waiting).await.unwrap();
    let word = |seen: &Seen| {
        seen.message["type"].as_str().or(seen.message["data"]["text"].as_str()).unwrap().to_owned()
    };
    Vec::from_iter(mock.seen("/mcp").iter().map(word)).join(" ")
}

#[test]
fn events_are_signed_and_retried_until_the_subscription_ends() {
    let server = local().build().unwrap();
    block_on(async {
        let attempts = AtomicUsize::new(0);
        let hook = receiver(move |_| {
            plain(if attempts.fetch_add(1, SeqCst) == 0 { 503 } else { 204 }, "")
        })
        .await;
        let mut params = subscription(&hook.url());
        let first = ask(&server, "ada", "events/subscribe", &params).await.unwrap();
        server.emit(&on_site("a")).await.unwrap();
        assert_eq!(received(&hook, 3).await, "verification a a");
        let [_, failed, retried] = &hook.seen("/mcp")[..] else { panic!() };
        assert_eq!(failed.header("webhook-id"), retried.header("webhook-id"));
        assert_eq!(retried.header("x-mcp-subscription-id"), first["id"]);
        mcpfn::sleep(std::time::Duration::from_millis(100)).await;

        params["delivery"]["secret"] = secret(2).into();
        params["cursor"] = first["cursor"].clone();
        let refreshed = ask(&server, "ada", "events/subscribe", &params).await.unwrap();
        assert_eq!(
            (&refreshed["id"], &refreshed["cursor"]),
            (&first["id"], &retried.message["cursor"])
        );
        mcpfn::sleep(std::time::Duration::from_millis(100)).await;
        server.emit(&on_site("b")).await.unwrap();
        assert_eq!(received(&hook, 4).await, "verification a a b");
        let last = hook.last().unwrap();
        let signed = format!(
            "{}.{}.{}",
            last.header("webhook-id"),
            last.header("webhook-timestamp"),
            last.message
        );
        let signature = |byte| {
            format!(
                "v1,{}",
                BASE64_STANDARD.encode(hmac::sign(
                    &hmac::Key::new(hmac::HMAC_SHA256, &[byte; 24]),
                    signed.as_bytes()
                ))
            )
        };
        assert_eq!(last.header("webhook-signature"), [2, 1].map(signature).join(" "));

        assert_eq!(
            ask(&server, "bo", "events/unsubscribe", &params).await.unwrap_err().code,
            -32023
        );
        ask(&server, "ada", "events/unsubscribe", &params).await.unwrap();
        mcpfn::sleep(std::time::Duration::from_millis(100)).await;
        server.emit(&on_site("c")).await.unwrap();
        mcpfn::sleep(std::time::Duration::from_millis(200)).await;
        assert_eq!(hook.count("/mcp"), 4);
    });
}

#[test]
fn what_may_not_be_subscribed_to_is_refused_with_its_code() {
    let server = local().limits(|limits| limits.max_webhooks = 100).build().unwrap();
    block_on(async {
        let (hook, mute) =
            (receiver(|_| plain(200, "")).await, Mock::start(|_, _| plain(200, "hunter2")).await);
        let target = hook.url();
        let moved = Mock::start(move |_, _| {
            crate::support::mock::with(plain(307, ""), "location", &target)
        })
        .await;
        let refusal = async |server: &Server, params: Value| {
            ask(server, "ada", "events/subscribe", &params).await.unwrap_err()
        };
        for url in [mute.url(), moved.url()] {
            let failure = refusal(&server, subscription(&url)).await;
            assert_eq!(
                (failure.code, &failure.data),
                (-32027, &json!({"reason": "challenge_failed"}))
            );
        }
        let mut weak = subscription(&hook.url());
        weak["delivery"]["secret"] = "whsec_YQ==".into();
        assert_eq!(refusal(&server, weak).await.code, -32602);
        for url in [hook.url(), hook.url().replace("http:", "https:")] {
            assert_eq!(refusal(&board().build().unwrap(), subscription(&url)).await.code, -32602);
        }
        let nobody = Client::builder(&server).caller(None).connect().await;
        assert_eq!(
            nobody.request("events/subscribe", subscription(&hook.url())).await.unwrap_err().code,
            -32024
        );
        assert_eq!(hook.count("/mcp"), 0);

        ask(&server, "ada", "events/subscribe", &subscription(&hook.url())).await.unwrap();
        let another = subscription(&format!("{}?2", hook.url()));
        assert_eq!(refusal(&server, another.clone()).await.code, -32025);
        ask(&server, "bo", "events/subscribe", &another).await.unwrap();
    });
}

#[test]
fn a_receiver_that_hangs_delays_no_other_and_each_is_told_of_gaps_and_ends() {
    let folder = tempfile::tempdir().unwrap();
    let server = local().sqlite(folder.path().join("store")).build().unwrap();
    block_on(async {
        let stuck = receiver(|_| hanging()).await;
        let picky = receiver(|seen| {
            plain(if seen.message["data"]["text"] == "large" { 413 } else { 200 }, "")
        })
        .await;
        for (user, hook) in [("bo", &stuck), ("ada", &picky)] {
            ask(&server, user, "events/subscribe", &subscription(&hook.url())).await.unwrap();
        }
        for (text, count) in [("a", 2), ("large", 4), ("b", 5)] {
            server.emit(&on_site(text)).await.unwrap();
            received(&picky, count).await;
        }
        server.state::<Board>().unwrap().banned.lock().unwrap().push("ada".to_owned());
        server.emit(&on_site("c")).await.unwrap();
        assert_eq!(received(&picky, 6).await, "verification a large gap b terminated");
    });
    let stored = folder
        .path()
        .read_dir()
        .unwrap()
        .flat_map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&Vec::from_iter(stored)).into_owned();
    assert!(stored.contains(":webhook:") && !stored.contains(&secret(1)[6..]));
}
