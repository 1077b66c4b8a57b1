//! Session state, handles and cached roots. Each story runs on one server, and across two replicas.

use std::time::Duration;

use mcpfn::prelude::*;
use mcpfn::testing::{Client, accept, block_on, each_revision};
use mcpfn::{Handle, Server, SessionState};

use crate::baskets;
use crate::support::web::{Web, serve};
use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

/// Calls a tool on the client's session. Returns its data, or else its text.
#[track_caller]
fn on_session(web: &Web, name: &str, arguments: Value) -> Result<Value, String> {
    outcome(web.post(&tool_call(1, name, arguments)).json())
}

#[track_caller]
fn alone(web: &Web, name: &str, arguments: Value) -> Result<Value, String> {
    outcome(web.post_stateless(tool_call(1, name, arguments)).json())
}

#[track_caller]
fn outcome(response: Value) -> Result<Value, String> {
    let result = &response["result"];
    assert!(result.is_object(), "{response}");
    match result.get("structuredContent") {
        _ if result["isError"] == true => Err(text(&response).to_owned()),
        Some(data) => Ok(data.get("result").unwrap_or(data).clone()),
        None => Ok(result["content"][0]["text"].clone()),
    }
}

fn basket_of(web: &Web, item: &str) -> Value {
    let basket = alone(web, "open", json!({})).unwrap();
    alone(web, "put", json!({"basket": basket, "item": item})).unwrap();
    basket
}

fn look(web: &Web, basket: &Value) -> Result<Value, String> {
    alone(web, "look", json!({"basket": basket}))
}

fn status(session: &Web) -> Value {
    on_session(session, "status", json!({})).unwrap()
}

/// Runs `step` 60 times from six threads, half on each server, and sorts the numbers it gives.
fn at_once(a: &Web, b: &Web, step: impl Fn(&Web) -> Value + Sync) -> Vec<u64> {
    let step = &step;
    let mut numbers: Vec<u64> = std::thread::scope(|scope| {
        let threads = [a, b, a, b, a, b].map(|web| {
            scope.spawn(move || (0..10).map(|_| step(web).to_string()).collect::<Vec<_>>())
        });
        let texts = threads.into_iter().flat_map(|thread| thread.join().unwrap());
        texts.map(|text| text.trim_matches('"').parse().unwrap()).collect()
    });
    numbers.sort();
    numbers
}

fn session_with_roots(web: &Web, roots: Value) -> Web {
    let mut request = initialize("2025-11-25");
    request["params"]["capabilities"]["roots"] = roots;
    web.with("mcp-session-id", web.post(&request).header("mcp-session-id"))
}

fn say_roots_changed(session: &Web) {
    let change = json!({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"});
    assert_eq!(session.post(&change).status, 202);
}

/// Calls `folders`, which must ask. `meanwhile` runs between the question and the answer.
#[track_caller]
fn answer_roots(session: &Web, uri: &str, meanwhile: impl FnOnce()) {
    let mut call = session.post(&tool_call(1, "folders", json!({})));
    let question = call.event();
    assert_eq!(question["method"], "roots/list");
    meanwhile();
    session.post(
        &json!({"jsonrpc": "2.0", "id": question["id"], "result": {"roots": [{"uri": uri}]}}),
    );
    assert_eq!(outcome(call.event()), Ok(json!([uri])));
}

mod stories {
    use super::*;

    pub fn two_conversations_of_one_user_keep_apart(a: &Web, b: &Web) {
        let first = a.session("2025-11-25");
        let second = b.session("2025-03-26");
        assert_eq!(status(&first), "0 steps in [] with []");
        on_session(&first, "enter", json!({"shop": "bakery"})).unwrap();
        on_session(&second, "enter", json!({"shop": "dairy"})).unwrap();
        on_session(&first.via(b), "walk", json!({})).unwrap();
        assert_eq!(on_session(&first, "pocket", json!({"item": "key"})), Ok(json!(["key"])));
        assert_eq!(status(&first.via(b)), "1 steps in [bakery] with []");
        assert_eq!(status(&second.via(a)), "0 steps in [dairy] with []");
        first.bearer("bob").post(&tool_call(1, "status", json!({}))).refused(404);
    }

    pub fn an_http_sse_session_has_state(a: &Web, b: &Web) {
        let (mut stream, session) = a.sse("/sse");
        session.post(&initialize("2024-11-05"));
        assert_eq!(stream.event()["id"], 0);
        session.post(&tool_call(1, "enter", json!({"shop": "bakery"})));
        outcome(stream.event()).unwrap();
        session.via(b).post(&tool_call(2, "status", json!({})));
        assert_eq!(text(&stream.event()), "0 steps in [bakery] with []");
    }

    pub fn session_state_points_a_stateless_client_to_handles(a: &Web, _: &Web) {
        assert_has(alone(a, "status", json!({})).unwrap_err(), "must use a `Handle`");
    }

    pub fn a_handle_lasts_until_it_is_removed(a: &Web, b: &Web) {
        let basket = basket_of(a, "tea");
        assert_eq!(look(b, &basket), Ok(json!(["tea"])));
        alone(b, "refill", json!({"basket": basket, "items": ["jam"]})).unwrap();
        let session = a.session("2025-06-18");
        assert_eq!(on_session(&session, "look", json!({"basket": basket})), Ok(json!(["jam"])));
        // A model may copy the quotes from the result's text.
        assert_eq!(look(a, &basket.to_string().into()), Ok(json!(["jam"])));
        assert_eq!(alone(a, "close", json!({"basket": basket})), Ok(json!(["jam"])));
        assert_is_unknown(b, &basket);
    }

    #[track_caller]
    fn assert_is_unknown(web: &Web, basket: &Value) {
        for (name, arguments) in [
            ("refill", json!({"basket": basket, "items": []})),
            ("put", json!({"basket": basket, "item": "x"})),
            ("look", json!({"basket": basket})),
            ("close", json!({"basket": basket})),
        ] {
            assert_has(alone(web, name, arguments).unwrap_err(), "There is no Basket with the id");
        }
    }

    pub fn a_handle_is_unknown_to_another_caller_and_as_another_type(a: &Web, b: &Web) {
        let basket = basket_of(a, "tea");
        let coupon = alone(a, "issue", json!({"basket": basket})).unwrap();
        assert_is_unknown(&b.bearer("bob"), &basket);
        assert_is_unknown(b, &coupon);
        assert_is_unknown(b, &json!("invented"));
        assert_eq!(alone(b, "redeem", json!({"coupon": coupon})), Ok(json!(["tea"])));
    }

    pub fn handles_work_inside_lists_structs_and_session_state(a: &Web, b: &Web) {
        let [tea, jam, oil] = ["tea", "jam", "oil"].map(|item| basket_of(a, item));
        let arguments = json!({"baskets": [tea, jam], "coupon": {"basket": oil}});
        assert_eq!(alone(b, "gather", arguments.clone()), Ok(json!(["tea", "jam", "oil"])));
        assert_has(alone(&b.bearer("bob"), "gather", arguments).unwrap_err(), "no Basket");
        let session = a.session("2025-11-25");
        on_session(&session, "enter", json!({"shop": "deli", "basket": jam})).unwrap();
        assert_eq!(status(&session.via(b)), "0 steps in [deli] with [jam]");
    }

    pub fn a_step_carries_its_handle_to_the_next_round(a: &Web, b: &Web) {
        let mut call = tool_call(1, "open_with_gift", json!({}));
        call["params"]["requestState"] =
            a.post_stateless(call.clone()).json()["result"]["requestState"].take();
        call["params"]["inputResponses"] = json!({"gift": accept(json!({}))});
        let coupon = outcome(b.post_stateless(call).json()).unwrap();
        assert_eq!(look(a, &coupon["basket"]), Ok(json!(["gift"])));
        // The two rounds took just one of the four places.
        let opened = (0..4).filter(|_| alone(a, "open", json!({})).is_ok());
        assert_eq!(opened.count(), 3);
    }

    pub fn a_value_that_is_too_large_leaves_the_old_one(a: &Web, b: &Web) {
        let large = "x".repeat(1000);
        let basket = basket_of(a, "tea");
        let session = a.session("2025-11-25");
        on_session(&session, "enter", json!({"shop": "deli"})).unwrap();
        for (name, arguments) in [
            ("put", json!({"basket": basket, "item": large})),
            ("refill", json!({"basket": basket, "items": [large]})),
            ("enter", json!({"shop": large})),
            ("pocket", json!({"item": large})),
        ] {
            let error = on_session(&session, name, arguments).unwrap_err();
            assert_has(error, "over the limit of 1000 (`Limits::max_state_size`)");
        }
        assert_eq!(look(b, &basket), Ok(json!(["tea"])));
        assert_eq!(status(&session.via(b)), "0 steps in [deli] with []");
    }

    pub fn each_caller_holds_only_so_many_handles(a: &Web, b: &Web) {
        let opened = at_once(a, b, |web| u64::from(alone(web, "open", json!({})).is_ok()).into());
        assert_eq!(opened.iter().sum::<u64>(), 4);
        assert_has(alone(a, "open", json!({})).unwrap_err(), "`Limits::max_handles`");
        let bob = a.bearer("bob");
        let [basket, ..] = [(); 4].map(|()| basket_of(&bob, "tea"));
        alone(&bob, "open", json!({})).unwrap_err();
        alone(&bob.via(b), "close", json!({"basket": basket})).unwrap();
        alone(&bob, "open", json!({})).unwrap();
    }

    pub fn no_concurrent_update_is_lost(a: &Web, b: &Web) {
        let each_once = Vec::from_iter(1..=60);
        let arguments = json!({"basket": alone(a, "open", json!({})).unwrap(), "item": "x"});
        assert_eq!(at_once(a, b, |web| alone(web, "put", arguments.clone()).unwrap()), each_once);
        let session = a.session("2025-11-25");
        let walk = |web: &Web| on_session(&session.via(web), "walk", json!({})).unwrap();
        assert_eq!(at_once(a, b, walk), each_once);
    }

    pub fn one_of_many_removals_succeeds(a: &Web, b: &Web) {
        let arguments = json!({"basket": basket_of(a, "tea")});
        let close = |web: &Web| u64::from(alone(web, "close", arguments.clone()).is_ok()).into();
        assert_eq!(at_once(a, b, close).iter().sum::<u64>(), 1);
    }

    pub fn roots_are_asked_for_again_only_after_a_change(a: &Web, b: &Web) {
        let session = session_with_roots(a, json!({"listChanged": true}));
        answer_roots(&session, "file:///old", || ());
        assert_eq!(on_session(&session.via(b), "folders", json!({})), Ok(json!(["file:///old"])));
        answer_roots(&session_with_roots(a, json!({"listChanged": true})), "file:///other", || ());
        say_roots_changed(&session.via(b));
        answer_roots(&session, "file:///new", || ());
        assert_eq!(on_session(&session, "folders", json!({})), Ok(json!(["file:///new"])));
    }

    pub fn roots_that_a_change_overtook_are_not_kept(a: &Web, b: &Web) {
        let session = session_with_roots(a, json!({"listChanged": true}));
        // The second time, there is already the mark of an earlier change.
        for uri in ["file:///first", "file:///second"] {
            answer_roots(&session, uri, || say_roots_changed(&session.via(b)));
        }
        answer_roots(&session, "file:///third", || ());
    }

    pub fn a_client_that_reports_no_changes_is_always_asked_for_roots(a: &Web, _: &Web) {
        let session = session_with_roots(a, json!({}));
        answer_roots(&session, "file:///first", || ());
        answer_roots(&session, "file:///second", || ());
    }

    pub fn handles_expire_and_give_up_their_places(a: &Web, b: &Web) {
        let baskets = [(); 4].map(|()| alone(a, "open", json!({})).unwrap());
        eventually(|| baskets.iter().all(|basket| look(b, basket).is_err()));
        assert_is_unknown(b, &baskets[0]);
        eventually(|| alone(b, "open", json!({})).is_ok());
    }
}

macro_rules! stories {
    ($($name:ident($handle_ttl:expr),)*) => {
        mod on_one_server {
            use super::*;
            $(
                #[test]
                fn $name() {
                    let web = serve(baskets::server($handle_ttl)).bearer("alice");
                    stories::$name(&web, &web);
                }
            )*
        }

        #[cfg(all(unix, feature = "redis"))]
        mod on_two_replicas {
            use super::*;
            $(
                #[test]
                #[ignore = "needs redis-server on PATH"]
                fn $name() {
                    let redis = crate::support::redis::Redis::start();
                    let (_first, a) = in_redis::replica(&redis, $handle_ttl);
                    let (_second, b) = in_redis::replica(&redis, $handle_ttl);
                    redis.await_subscribers(2);
                    stories::$name(&a, &b);
                }
            )*
        }
    };
}

stories! {
    two_conversations_of_one_user_keep_apart(HOUR),
    an_http_sse_session_has_state(HOUR),
    session_state_points_a_stateless_client_to_handles(HOUR),
    a_handle_lasts_until_it_is_removed(HOUR),
    a_handle_is_unknown_to_another_caller_and_as_another_type(HOUR),
    handles_work_inside_lists_structs_and_session_state(HOUR),
    a_step_carries_its_handle_to_the_next_round(HOUR),
    a_value_that_is_too_large_leaves_the_old_one(HOUR),
    each_caller_holds_only_so_many_handles(HOUR),
    no_concurrent_update_is_lost(HOUR),
    one_of_many_removals_succeeds(HOUR),
    roots_are_asked_for_again_only_after_a_change(HOUR),
    roots_that_a_change_overtook_are_not_kept(HOUR),
    a_client_that_reports_no_changes_is_always_asked_for_roots(HOUR),
    handles_expire_and_give_up_their_places(Duration::from_millis(100)),
}

#[test]
fn each_connection_has_its_own_state_at_every_revision() {
    each_revision(&baskets::server(HOUR).build().unwrap(), async |client| {
        let status = async || client.call("status", json!({})).await.unwrap().text();
        assert_eq!(status().await, "0 steps in [] with []");
        client.answer(|_| accept(json!({})));
        let coupon = client.call("open_with_gift", json!({})).await.unwrap();
        let basket = &coupon.structured()["basket"];
        client.call("enter", json!({"shop": "deli", "basket": basket})).await.unwrap();
        assert_eq!(status().await, "0 steps in [deli] with [gift]");
        client.call("close", json!({"basket": basket})).await.unwrap();
    });
}

#[test]
fn a_handle_is_a_string_in_schemas_and_session_state_is_absent() {
    let server = baskets::server(HOUR).build().unwrap();
    assert_eq!(
        definition(&server, "look")["inputSchema"]["properties"],
        json!({"basket": {"type": "string", "description": "The id of one Basket, as this server gave it."}})
    );
    assert_eq!(definition(&server, "status")["inputSchema"]["properties"], json!({}));
}

#[tool]
async fn spoil(level: SessionState<f64>) -> Result<String> {
    level.set(1.5).await?;
    let refusal = level.set(f64::NAN).await.unwrap_err();
    Ok(format!("{refusal}; it is {}", level.get().await?))
}

#[test]
fn a_value_that_could_not_be_read_back_is_refused() {
    let server: Server = server!(spoil).build().unwrap();
    let text = call(&server, "spoil", json!({})).text();
    assert_has(&text, "is NaN or infinite");
    assert_has(&text, "it is 1.5");
}

#[test]
fn a_stand_in_context_keeps_handles_but_one_made_from_text_is_refused() {
    block_on(async {
        let kept = mcpfn::testing::ctx([]).keep(7_u32).await.unwrap();
        assert_eq!(kept.get().await.unwrap(), 7);
        assert!(!format!("{kept:?}").contains(kept.id()));
        let loose: Handle<u32> = serde_json::from_value(kept.id().into()).unwrap();
        assert_has(loose.get().await.unwrap_err(), "only if it came from `Ctx::keep`");
    });
}

#[test]
fn handles_pass_through_a_mount() {
    let child = server!(crate::baskets).build().unwrap();
    let parent = mcpfn::Builder::new("parent", "1").mount("shop", child).build().unwrap();
    block_on(async {
        let client = Client::connect(&parent).await;
        let opened = client.call("shop_open", json!({})).await.unwrap();
        let arguments = json!({"basket": opened.structured()["result"], "item": "tea"});
        assert_eq!(client.call("shop_put", arguments).await.unwrap().text(), "1");
    });
}

#[cfg(all(unix, feature = "redis"))]
mod in_redis {
    use super::*;
    use crate::support::process::{Process, example};
    use crate::support::redis::Redis;

    /// The server's name is in hex.
    const PREFIX: &str = "mcpfn:1:66697874757265";
    /// The digest of `alice`.
    const ALICE: &str = "2bd806c97f0e00af1a1fc3328fa763a9";

    pub fn replica(redis: &Redis, handle_ttl: Duration) -> (Process, Web) {
        let (process, web) = Process::http(
            example("fixture")
                .env("MCPFN_REDIS_URL", redis.url())
                .env("MCPFN_KEY", "ab".repeat(32))
                .env("FIXTURE_PART", "baskets")
                .env("FIXTURE_HANDLE_MILLIS", handle_ttl.as_millis().to_string()),
        );
        (process, web.bearer("alice"))
    }

    fn seconds_left(redis: &Redis, key: &str) -> i64 {
        redis.command(&["ttl", key]).trim().parse().unwrap()
    }

    #[test]
    #[ignore = "needs redis-server on PATH"]
    fn a_change_renews_a_handle_and_a_read_does_not() {
        let redis = Redis::start();
        let (_process, web) = replica(&redis, HOUR);
        let basket = basket_of(&web, "tea");
        let key = format!("{PREFIX}:handle:{ALICE}:{}", basket.as_str().unwrap());
        redis.command(&["expire", &key, "600"]);
        look(&web, &basket).unwrap();
        assert!((0..=600).contains(&seconds_left(&redis, &key)));
        alone(&web, "put", json!({"basket": basket, "item": "jam"})).unwrap();
        assert!(seconds_left(&redis, &key) > 600);
    }

    #[test]
    #[ignore = "needs redis-server on PATH"]
    fn state_expires_and_goes_with_its_session() {
        let redis = Redis::start();
        let (_process, web) = replica(&redis, HOUR);
        let session = web.session("2025-11-25");
        on_session(&session, "walk", json!({})).unwrap();
        let keys = || redis.command(&["keys", &format!("{PREFIX}:state:*")]).trim().to_owned();
        assert!(seconds_left(&redis, &keys()) > 0);
        session.send("DELETE", ());
        assert_eq!(keys(), "");
    }

    /// These are the records of format 1, as a release stored them. They must always open.
    #[test]
    #[ignore = "needs redis-server on PATH"]
    fn records_of_format_1_open() {
        const TOKEN: &str = "AUabrB3mfY98EDgSw1U2k_rWRpVUc2CSgEeMaPy884phd72pVJNF7JZ0sJzO2Oy2R7cSTwMgmeGWD5PBICdWbzDB2v_L3QJxe-MBDPIuS45KD9yo-fYHf2DVOc56NrOy-VwpP1o_XIRxpQXrY8weBJvGC8Odn0HvRNXPFI05pF24YU6msbE90nFyQscr5U2XE4CIm5JAGR3hf2x590hftcfK9TAt2hCdNv8VX78oAyPR4XSfTkZE3r2rOxfp-00lfnQ70F98b6f1iPWcU2PS1EeoYClBqyMUJ5yG-gk-UvPdvw";
        const SESSION: &str = "ab96dfac3ff8afade152855571d053a3";
        const BASKET: &str = "0123456789abcdef0123456789abcdef";
        let redis = Redis::start();
        let store = |key: &str, field: &str, value: &str| {
            redis.command(&["hset", &format!("{PREFIX}:{key}"), field, value]);
        };
        let visit = r#"{"shop":"deli","steps":3,"basket":"0123456789abcdef0123456789abcdef"}"#;
        store(&format!("state:{SESSION}"), "type:fixture::baskets::Visit", visit);
        store(&format!("state:{SESSION}"), "roots", r#"[{"uri":"file:///kept"}]"#);
        let basket = r#"{"items":["tea"]}"#;
        store(&format!("handle:{ALICE}:{BASKET}"), "type:fixture::baskets::Basket", basket);
        let index = format!("handles:{ALICE}");
        for id in [BASKET, "second", "third"] {
            store(&index, id, "4102444800000");
        }
        store(&index, "expired", "946684800000");

        let (_process, web) = replica(&redis, HOUR);
        let session = web.with("mcp-session-id", TOKEN);
        assert_eq!(status(&session), "3 steps in [deli] with [tea]");
        assert_eq!(on_session(&session, "folders", json!({})), Ok(json!(["file:///kept"])));
        store(&format!("state:{SESSION}"), "roots", "changed 00112233445566778899aabbccddeeff");
        answer_roots(&session, "file:///new", || ());
        // Only the entry that has expired makes room.
        alone(&web, "open", json!({})).unwrap();
        assert_has(alone(&web, "open", json!({})).unwrap_err(), "`Limits::max_handles`");
    }
}
