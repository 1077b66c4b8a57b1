//! Calls, threads, tasks and streams, and the reserve for callers who hold little.

use std::sync::Barrier;
use std::time::Duration;

use mcpfn::http::{Auth, Options};
use mcpfn::prelude::*;
use mcpfn::testing::{Client, block_on};

use crate::support::web::{Response, Web, serve, serve_to_named_callers};
use crate::support::*;

mod items {
    use super::*;

    /// Its progress opens the stream, so its caller knows that it was admitted.
    #[tool]
    async fn occupy(ctx: Ctx) {
        ctx.progress(1.0, None);
        std::future::pending().await
    }

    #[tool]
    async fn ask(ctx: Ctx) -> Result<bool> {
        Ok(ctx.confirm("sure", "Sure?").await?)
    }

    #[tool(task = "required")]
    async fn linger() {
        std::future::pending().await
    }

    #[tool]
    async fn quick(_padding: Option<String>) {}

    #[prompt]
    fn choose(_loud: bool) {}
}

fn sixteen_of_each() -> mcpfn::Builder {
    server!(items).limits(|limits| {
        limits.max_in_flight = 16;
        limits.max_tasks = 16;
        limits.max_streams = 16;
    })
}

/// Takes one of what a setting limits.
type Take = fn(&Web) -> Response;

const WAYS_TO_HOLD: [(&str, Take); 4] = [
    ("max_in_flight", |web| {
        let mut call = tool_call(1, "occupy", json!({}));
        call["params"]["_meta"]["progressToken"] = 1.into();
        web.post_stateless(call)
    }),
    ("max_in_flight", |web| web.session("2025-11-25").post(&tool_call(1, "ask", json!({})))),
    ("max_tasks", |web| web.post_stateless(tool_call(1, "linger", json!({})))),
    ("max_streams", |web| {
        web.post_stateless(request(1, "subscriptions/listen", json!({"notifications": {}})))
    }),
];

fn take_all(web: &Web, setting: &str, take: Take) -> Vec<Response> {
    let mut held = Vec::new();
    loop {
        match take(web) {
            refusal if refusal.status == 503 => {
                assert_has(refusal.text(), setting);
                return held;
            }
            response => held.push(response),
        }
        assert!(held.len() <= 16);
    }
}

#[test]
fn a_reserve_is_kept_for_those_who_hold_little_and_the_limit_stays_hard() {
    for (setting, take) in WAYS_TO_HOLD {
        let web = serve_to_named_callers(sixteen_of_each());
        let held =
            ["greedy", "al", "bo", "cy"].map(|name| take_all(&web.bearer(name), setting, take));
        assert_eq!(held.each_ref().map(Vec::len), [14, 1, 1, 0], "{setting}");
    }
}

#[test]
fn a_lone_caller_loses_nothing() {
    for (setting, take) in WAYS_TO_HOLD {
        let shared_token = Options::new().auth(Auth::token("secret"));
        for web in
            [serve(sixteen_of_each()), serve(sixteen_of_each().http(shared_token)).bearer("secret")]
        {
            assert_eq!(take_all(&web, setting, take).len(), 16, "{setting}");
        }
    }
    let calls: Vec<_> =
        (0..17).map(|id| stateless(tool_call(id, "linger", json!({}))).to_string()).collect();
    let replies = exchange(&sixteen_of_each().build().unwrap(), &calls);
    assert_eq!(replies.iter().filter(|reply| reply.get("result").is_some()).count(), 16);
}

#[test]
fn one_caller_cannot_take_the_whole_budget_of_bytes() {
    let web =
        serve_to_named_callers(server!(items).limits(|limits| limits.max_buffered_size = 4 << 20));
    let call = |tool| {
        let mut call = tool_call(1, tool, json!({}));
        call["params"]["_meta"] = json!({"progressToken": 1, "padding": "a".repeat(50_000)});
        call
    };
    let greedy = web.bearer("greedy");
    let held: Vec<_> = (0..100)
        .map(|_| greedy.post_stateless(call("occupy")))
        .take_while(|r| r.status == 200)
        .collect();
    assert!((40..80).contains(&held.len()), "{}", held.len());
    assert_eq!(web.bearer("al").post_stateless(call("quick")).status, 200);
}

/// Each waits for all the others, so this ends only if they all run at once.
#[test]
fn every_plain_function_that_is_admitted_runs() {
    const CALLS: usize = 600;

    #[tool]
    fn meet(all: State<Barrier>) -> bool {
        all.wait();
        let runtime = tokio::runtime::Handle::current();
        // The runtime's own pool still has room, for files, DNS and the like.
        runtime.block_on(runtime.spawn_blocking(|| true)).unwrap()
    }

    let server = server!(meet).state(Barrier::new(CALLS)).build().unwrap();
    let calls: Vec<_> = (0..CALLS).map(|id| tool_call(id, "meet", json!({})).to_string()).collect();
    let replies = exchange(&server, &calls);
    assert_eq!(replies.iter().filter(|reply| text(reply) == "true").count(), CALLS);
}

#[test]
fn completions_have_a_rate_limit_of_their_own() {
    let hour = Duration::from_secs(3600);
    let server = server!(items).rate_limit(1, hour).completion_rate_limit(2, hour).build().unwrap();
    let params = json!({"ref": {"type": "ref/prompt", "name": "choose"}, "argument": {"name": "loud", "value": ""}});
    block_on(async {
        let client = Client::connect(&server).await;
        let complete = || client.request("completion/complete", params.clone());
        complete().await.unwrap();
        complete().await.unwrap();
        assert_has(complete().await.unwrap_err().message, "`completion_rate_limit`");
        assert!(!client.call("quick", json!({})).await.unwrap().is_error());
    });
}
