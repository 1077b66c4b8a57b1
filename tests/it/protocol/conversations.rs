//! Progress, questions, completion and subscriptions: one handler, every revision.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn::prelude::*;
use mcpfn::testing::{Client, accept, block_on, decline, each_revision, sampled};
use mcpfn::{Revision, Sampling, Server, join, sleep, try_join};

use crate::support::*;

#[derive(Default)]
struct Counter(AtomicUsize);

impl Counter {
    fn next(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }
}

#[data]
#[serde(rename_all = "lowercase")]
enum Season {
    Spring,
    Summer,
    Winter,
}

#[data]
struct Age {
    #[arg(max = 130)]
    years: u8,
}

mod items {
    use super::*;

    #[tool]
    fn count(ctx: Ctx) -> String {
        for done in [1.0, 1.0, f64::NAN, 0.5] {
            ctx.progress(done, None);
        }
        ctx.progress_with(2.0, 2.0, "done");
        ctx.log(LogLevel::Debug, json!({"a": 1}));
        format!("{} {}", ctx.client().name(), ctx.client().can_ask())
    }

    #[tool]
    async fn age(ctx: Ctx) -> anyhow::Result<String> {
        Ok(match anyhow::Context::context(ctx.ask::<Age>("age", "How old?").await, "asking")? {
            Answer::Accepted(age) => age.years.to_string(),
            Answer::Declined => "declined".into(),
            Answer::Cancelled => "cancelled".into(),
        })
    }

    #[tool]
    async fn everything(ctx: Ctx) -> Result<Value> {
        let (season, reply, roots, page) = try_join!(
            ctx.ask::<Season>("season", "Which?"),
            ctx.sample("reply", Sampling::from("Hi").system("Be brief.").max_tokens(5)),
            ctx.roots("roots"),
            ctx.ask_url("page", "Sign in.", "https://example.com/in"),
        )?;
        Ok(json!([season.accepted(), reply.text(), roots[0].uri, page.accepted().is_some()]))
    }

    #[prompt]
    async fn asking_prompt(ctx: Ctx) -> Result<String> {
        Ok(ctx.confirm("sure", "Sure?").await?.to_string())
    }

    #[resource("x://asking")]
    async fn asking_resource(ctx: Ctx) -> Result<String> {
        asking_prompt(ctx).await
    }

    #[tool]
    pub async fn stepped(
        ctx: Ctx,
        counter: State<Counter>,
        _label: Option<String>,
    ) -> Result<usize> {
        let slow = async {
            let ticket = counter.next();
            sleep(Duration::from_millis(20)).await;
            ticket
        };
        let (ticket, first) = join!(ctx.step("ticket", slow), ctx.confirm("first", "First?"));
        let ticket = ticket?;
        first?;
        ctx.confirm("second", format!("Ticket {ticket}?")).await?;
        Ok(counter.0.load(SeqCst) - ticket)
    }

    #[tool]
    async fn swallow(ctx: Ctx, counter: State<Counter>) -> usize {
        if ctx.confirm("sure", "Sure?").await.is_err() {
            counter.next();
        }
        counter.0.load(SeqCst)
    }

    #[tool]
    async fn misuse(ctx: Ctx, counter: State<Counter>, how: &str) -> Result<bool> {
        Ok(match how {
            "repeat" => ctx.confirm("sure", "One?").await? && ctx.confirm("sure", "Two?").await?,
            "nest" => ctx.try_step("outer", ctx.confirm("inner", "Sure?")).await?,
            "change" => ctx.confirm("sure", format!("At {}?", counter.next())).await?,
            "rename" => ctx.confirm(&counter.next().to_string(), "Sure?").await?,
            _ => ctx.ask::<Vec<Age>>("ages", "Ages?").await?.accepted().is_some(),
        })
    }

    #[tool]
    fn leave(ctx: Ctx, kept: State<Arc<Mutex<Option<Ctx>>>>) {
        *kept.lock().unwrap() = Some(ctx);
    }

    #[prompt]
    fn trip(_season: Option<Season>, _country: String, #[arg(complete = cities)] _city: String) {}

    async fn cities(_: State<Counter>, typed: Completion) -> Result<Vec<String>> {
        let country = typed.argument("country").unwrap_or("none");
        Ok((0..150).map(|n| format!("{country}-{}{n}", typed.value())).collect())
    }
}

fn server() -> Server {
    server!(items)
        .state(Counter::default())
        .state(Arc::<Mutex<Option<Ctx>>>::default())
        .build()
        .unwrap()
}

#[test]
fn progress_only_grows_and_comes_before_the_reply() {
    each_revision(&server(), async |client| {
        assert_eq!(client.call("count", json!({})).await.unwrap().text(), "mcpfn true");
        let sent: Vec<_> = client
            .notifications()
            .iter()
            .map(|one| {
                json!(["progress", "total", "message", "data"].map(|key| &one["params"][key]))
            })
            .collect();
        assert_eq!(
            json!(sent),
            json!([[1.0, null, null, null], [2.0, 2.0, "done", null], [null, null, null, {"a": 1}]])
        );
    });
}

#[test]
fn log_messages_respect_the_level_that_was_asked_for() {
    let server = fixture().build().unwrap();
    let announce = tool_call(1, "announce", json!({"uri": "x://"}));
    let logged = |lines: &[Value]| {
        let replies = exchange(&server, &lines.iter().map(Value::to_string).collect::<Vec<_>>());
        replies
            .iter()
            .filter_map(|reply| reply["params"]["data"].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(logged(&[initialize("2025-11-25"), announce.clone()]), "quiet loud");
    assert_eq!(
        logged(&[request(2, "logging/setLevel", json!({"level": "warning"})), announce.clone()]),
        "loud"
    );
    assert_eq!(logged(&[stateless(announce)]), "");
}

#[test]
fn the_delete_tool_works_at_every_revision() {
    let server = fixture().build().unwrap();
    each_revision(&server, async |client| {
        let id = client.revision() as u8 + 1;
        client.subscribe(&format!("notes://{id}")).await.unwrap();
        for refusal in [decline(), json!({"action": "cancel"}), accept(json!({"confirm": false}))] {
            client.answer(move |_| refusal.clone());
            assert_eq!(client.call("delete", json!({"id": id})).await.unwrap().text(), "Kept.");
        }
        client.answer(move |question| {
            if question.message() == format!("Delete \"Note {id}\"?") {
                accept(json!({}))
            } else {
                decline()
            }
        });
        assert_eq!(client.call("delete", json!({"id": id})).await.unwrap().text(), "Deleted.");
        assert_eq!(
            client.notification("notifications/resources/updated").await.unwrap()["uri"],
            format!("notes://{id}")
        );
    });
}

#[test]
fn typed_answers_are_repaired_and_checked() {
    each_revision(&server(), async |client| {
        for (answer, expected) in [
            (accept(json!({"years": "41"})), "41"),
            (decline(), "declined"),
            (json!({"action": "cancel"}), "cancelled"),
            (
                accept(json!({"years": 200})),
                "asking: The answer to `age` is not valid:\n- `years`: expected a number that is at most 130, got 200",
            ),
        ] {
            client.answer(move |_| answer.clone());
            assert_eq!(client.call("age", json!({})).await.unwrap().text(), expected);
        }
    });
}

#[test]
fn every_kind_of_question_works_in_tools_prompts_and_resources() {
    each_revision(&server(), async |client| {
        client.answer(|question| match (question.method(), question.message()) {
            ("roots/list", _) => json!({"roots": [{"uri": "file:///home"}]}),
            ("sampling/createMessage", _) => sampled(&format!("{} {}", question.params()["maxTokens"], question.params()["systemPrompt"])),
            (_, "Which?") => accept(json!({"value": question.params()["requestedSchema"]["properties"]["value"]["enum"][2]})),
            _ => json!({"action": "accept"}),
        });
        assert_eq!(
            client.call("everything", json!({})).await.unwrap().text(),
            r#"["winter","5 \"Be brief.\"","file:///home",true]"#
        );
        assert_eq!(client.prompt("asking_prompt", json!({})).await.unwrap().text(), "true");
        assert_eq!(client.read("x://asking").await.unwrap().text(), "true");
    });
}

#[test]
fn a_step_runs_once_and_a_pause_cannot_be_swallowed() {
    each_revision(&server(), async |client| {
        assert_eq!(client.call("stepped", json!({})).await.unwrap().text(), "1")
    });
    each_revision(&server(), async |client| {
        assert_eq!(client.call("swallow", json!({})).await.unwrap().text(), "0")
    });
}

#[test]
fn a_step_gives_the_same_value_in_every_round_and_revision() {
    #[tool]
    async fn buy(ctx: Ctx, divisor: f64) -> Result<bool> {
        let price = ctx.step("price", async { 8.5 * 1.1 / divisor }).await?;
        Ok(ctx.confirm("pay", format!("Pay {price}?")).await?)
    }
    each_revision(&server!(buy).build().unwrap(), async |client| {
        let asked = Counter::default();
        client.answer(move |_| if asked.next() == 0 { accept(json!({})) } else { decline() });
        assert_eq!(client.call("buy", json!({"divisor": 1})).await.unwrap().text(), "true");
        assert_has(
            client.call("buy", json!({"divisor": 0})).await.unwrap().text(),
            "must survive JSON",
        );
    });
}

#[test]
fn mistakes_in_asking_are_named() {
    each_revision(&server(), async |client| {
        client.answer(|_| accept(json!({})));
        let outcome = async |how| {
            client
                .call("misuse", json!({"how": how}))
                .await
                .map_or_else(|failure| failure.message, |reply| reply.text())
        };
        assert_has(outcome("repeat").await, "`sure` is used twice");
        assert_has(outcome("nest").await, "`inner` is inside a step");
        assert_has(outcome("form").await, "a form cannot ask for");
        let reruns = client.revision() == Revision::LATEST;
        assert_has(
            outcome("change").await,
            if reruns { "changes each time the function runs" } else { "true" },
        );
        assert_has(outcome("rename").await, if reruns { "Limits::max_rounds" } else { "true" });
    });
}

#[test]
fn a_context_that_outlives_its_call_can_no_longer_ask() {
    let server = server();
    each_revision(&server, async |client| {
        client.call("leave", json!({})).await.unwrap();
        let ctx =
            server.state::<Arc<Mutex<Option<Ctx>>>>().unwrap().lock().unwrap().take().unwrap();
        assert!(ctx.is_cancelled());
        assert_has(ctx.confirm("late", "Sure?").await.unwrap_err(), "the call is over");
    });
}

#[test]
fn a_missing_capability_is_reported_even_through_anyhow() {
    block_on(async {
        let client =
            Client::connect_with(&server(), Revision::LATEST, json!({"elicitation": {"url": {}}}))
                .await;
        let failure = client.call("age", json!({})).await.unwrap_err();
        assert_eq!(
            (failure.code, failure.data),
            (-32021, json!({"requiredCapabilities": {"elicitation": {"form": {}}}}))
        );
        let old = Client::connect_with(&server(), Revision::V2025_11_25, json!({})).await;
        assert_has(
            old.call("age", json!({})).await.unwrap().text(),
            "does not support elicitation",
        );
    });
}

#[test]
fn request_state_is_tied_to_its_request_and_expires() {
    let brief = server!(items::stepped)
        .state(Counter::default())
        .limits(|limits| limits.answer_timeout = Duration::from_secs(1));
    block_on(async {
        let client = Raw::connect(&brief.build().unwrap()).await;
        let first = client
            .send(
                "tools/call",
                json!({"name": "stepped", "arguments": {"label": "a", "toolCallId": 1}}),
            )
            .await
            .unwrap();
        let state = first["requestState"].as_str().unwrap();
        let retry = async |arguments: Value, state: &str| {
            let answers = json!({"first": accept(json!({})), "second": accept(json!({}))});
            client.send("tools/call", json!({"name": "stepped", "arguments": arguments, "requestState": state, "inputResponses": answers})).await
        };
        // An answer to what was not yet asked is not taken.
        assert_eq!(
            retry(json!({"toolCallId": 1, "label": "a"}), state).await.unwrap()["inputRequests"]["second"]
                ["params"]["message"],
            "Ticket 0?"
        );
        assert_has(
            retry(json!({"toolCallId": 1, "label": "b"}), state).await.unwrap_err(),
            "not one that this server gave",
        );
        assert_has(
            retry(json!({"toolCallId": 1, "label": "a"}), &state[..state.len() - 4])
                .await
                .unwrap_err(),
            "not one that this server gave",
        );
        sleep(Duration::from_millis(2100)).await;
        assert_has(
            retry(json!({"toolCallId": 1, "label": "a"}), state).await.unwrap_err(),
            "expired",
        );
    });
}

#[test]
fn waiting_for_the_user_is_not_counted_against_the_call() {
    let server = fixture()
        .limits(|limits| limits.call_timeout = Duration::from_millis(500))
        .build()
        .unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = Client::connect_at(&server, Revision::V2025_11_25).await;
        client.answer(|_| {
            tokio::task::block_in_place(|| std::thread::sleep(Duration::from_millis(1200)));
            decline()
        });
        assert_eq!(client.call("delete", json!({"id": 1})).await.unwrap().text(), "Kept.");
    });
}

#[test]
fn arguments_complete_from_functions_and_enums() {
    each_revision(&server(), async |client| {
        assert_eq!(client.complete("trip", "season", "S").await.unwrap(), ["spring", "summer"]);
        assert!(client.complete("trip", "country", "").await.unwrap().is_empty());
        let params = json!({"ref": {"type": "ref/prompt", "name": "trip"}, "argument": {"name": "city", "value": "O"}, "context": {"arguments": {"country": "no"}}});
        let found = &client.request("completion/complete", params).await.unwrap()["completion"];
        assert_eq!(
            json!([found["values"][99], found["values"][100], found["total"], found["hasMore"]]),
            json!(["no-O99", null, 150, true])
        );
    });
    each_revision(&fixture().build().unwrap(), async |client| {
        assert_eq!(client.complete("notes://{id}", "id", "2").await.unwrap(), ["2", "20"])
    });
}

#[test]
fn a_subscriber_that_lags_owes_one_notification_for_each_resource() {
    let server = fixture().limits(|limits| limits.max_subscriptions = 2).build().unwrap();
    for revision in [Revision::V2025_11_25, Revision::LATEST] {
        // On one thread, nothing is sent while the loop below runs.
        block_on(async {
            let client = Client::connect_at(&server, revision).await;
            try_join!(client.subscribe("notes://%31"), client.subscribe("notes://2")).unwrap();
            let held = allocation_counter::measure(|| {
                for n in 0..50_000 {
                    server.notifier().resource_updated(format!("notes://{}", 1 + n % 5 * 2));
                }
            });
            assert!(held.bytes_current < 10_000);
            server.notifier().resource_updated("notes://2");
            for uri in ["notes://%31", "notes://2"] {
                assert_eq!(
                    client.notification("notifications/resources/updated").await.unwrap()["uri"],
                    uri
                );
            }
            assert!(client.notifications().is_empty());
            let too_many = match revision {
                Revision::LATEST => client
                    .request(
                        "subscriptions/listen",
                        json!({"notifications": {"resourceSubscriptions": ["a:", "b:", "c:"]}}),
                    )
                    .await
                    .map(drop),
                _ => client.subscribe("notes://3").await,
            };
            assert_has(too_many.unwrap_err(), "Limits::max_subscriptions");
        });
    }
}
