//! One confirmation is good for one run.

use mcpfn::prelude::*;
use mcpfn::testing::{accept, each_revision};
use mcpfn::{Builder, Structured};

use crate::support::web::{Web, serve};
use crate::support::*;

#[tool]
async fn buy(
    ctx: Ctx,
    journal: State<Journal>,
    item: &str,
    #[arg(default)] wrap: bool,
) -> Result<Structured<String>> {
    if !ctx.confirm("pay", format!("Pay for {item}?")).await? {
        bail!("Not bought.");
    }
    ctx.step("payment", async { journal.note(item) }).await?;
    if wrap {
        ctx.confirm("wrap", "Wrap it?").await?;
    }
    Ok(Structured::new(item.to_owned()).text(format!("Bought {item}.")))
}

#[tool]
async fn buy_all(ctx: Ctx, items: Vec<String>) -> Result<String> {
    let mut receipts = Vec::new();
    for item in items {
        let output = ctx.call("send", json!({"item": item})).await?;
        receipts.push(format!("{} {}", output.to_text(), output.to_data().unwrap()));
    }
    Ok(receipts.join(" "))
}

/// It asks, so it cannot be called inside a step.
#[tool]
async fn send(ctx: Ctx, journal: State<Journal>, item: &str) -> Result<Structured<u8>> {
    ctx.confirm("sure", format!("Send {item}?")).await?;
    journal.note(item);
    Ok(Structured::new(1).text(format!("Sent {item}.")))
}

fn shop(journal: &Journal) -> Builder {
    server!(self).state(journal.clone())
}

/// `round` again, with the state of its `reply`, and yes to the question `key`.
fn next_round(mut round: Value, reply: &Value, key: &str) -> Value {
    round["params"]["requestState"] = reply["result"]["requestState"].clone();
    round["params"]["inputResponses"] = json!({key: {"action": "accept"}});
    round
}

fn check_repeats(journal: &Journal, a: &Web, b: &Web) {
    for wrap in [false, true] {
        let first = tool_call(1, "buy", json!({"item": "tea", "wrap": wrap}));
        let paying = next_round(first.clone(), &a.post_stateless(first).json(), "pay");
        let replies = std::thread::scope(|scope| {
            let sending =
                [a, b, a].map(|web| scope.spawn(|| web.post_stateless(paying.clone()).json()));
            sending.map(|thread| thread.join().unwrap())
        });
        assert_eq!(journal.take(), "tea");
        let refusals = replies.iter().filter_map(|reply| reply["error"]["message"].as_str());
        assert_eq!(refusals.filter(|why| why.contains("good for one run")).count(), 2);

        if let Some(asked) =
            replies.iter().find(|reply| reply["result"]["requestState"].is_string())
        {
            assert_eq!(
                text(&b.post_stateless(next_round(paying, asked, "wrap")).json()),
                "Bought tea."
            );
            assert_eq!(journal.take(), "");
        }
    }
}

#[test]
fn a_round_that_is_sent_three_times_pays_once() {
    let journal = Journal::default();
    let web = serve(shop(&journal));
    check_repeats(&journal, &web, &web);
}

#[test]
#[cfg(all(unix, feature = "redis"))]
#[ignore = "needs redis-server on PATH"]
fn a_round_that_is_sent_to_two_replicas_pays_once_and_not_at_all_without_redis() {
    let mut redis = redis::Redis::start();
    let journal = Journal::default();
    let [a, b] = [(); 2].map(|()| serve(shop(&journal).redis(redis.url()).key("ab".repeat(32))));
    eventually(|| [&a, &b].iter().all(|web| web.path("/ready").get().status == 200));
    check_repeats(&journal, &a, &b);

    redis.process = None;
    let first = tool_call(1, "buy", json!({"item": "tea"}));
    let paying = next_round(first.clone(), &a.post_stateless(first).json(), "pay");
    assert_eq!((a.post_stateless(paying).status, journal.take()), (503, String::new()));
}

#[test]
fn a_tool_that_another_has_called_does_not_run_again_in_later_rounds() {
    let journal = Journal::default();
    each_revision(&shop(&journal).build().unwrap(), async |client| {
        client.answer(|_| accept(json!({})));
        let reply = client.call("buy_all", json!({"items": ["a", "b", "a"]})).await.unwrap();
        assert_eq!(reply.text(), "Sent a. 1 Sent b. 1 Sent a. 1");
        assert_eq!(journal.take(), "a, b, a");
    });
}
