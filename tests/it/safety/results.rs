//! A result does not say something other than what happened.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};

use mcpfn::prelude::*;
use mcpfn::{Handle, SessionState};

use crate::support::*;

#[data]
#[derive(Default)]
struct Plan {
    limits: Vec<Option<f64>>,
}

fn plan() -> Plan {
    Plan { limits: vec![None, Some(f64::NAN)] }
}

#[tool]
fn returned() -> Plan {
    plan()
}

#[tool]
async fn kept(ctx: Ctx) -> Result<Handle<Plan>> {
    ctx.keep(plan()).await
}

#[tool]
async fn in_session(state: SessionState<Plan>) -> Result<()> {
    state.set(plan()).await
}

#[tool]
async fn in_step(ctx: Ctx) -> Result<usize> {
    Ok(ctx.step("plan", async { plan() }).await?.limits.len())
}

#[resource("plan://all")]
fn read() -> Plan {
    plan()
}

#[test]
fn a_float_that_is_not_finite_is_an_error_that_names_its_field() {
    let server = server!(returned, kept, in_session, in_step, read)
        .method("a/plan", async |_, ()| Ok(plan()))
        .build()
        .unwrap();
    let said = "`limits[1]` is NaN or infinite";
    for tool in ["returned", "kept", "in_session", "in_step"] {
        assert_has(model_reads(&server, tool, json!({})), said);
    }
    let read = request(1, "resources/read", json!({"uri": "plan://all"}));
    for reply in exchange(&server, &[read.to_string(), request(2, "a/plan", json!({})).to_string()])
    {
        assert_has(&reply["error"]["message"], said);
    }
}

#[test]
#[cfg(feature = "client")]
fn the_client_sends_no_float_that_is_not_finite() {
    let web = web::serve(fixture());
    mcpfn::testing::block_on(async {
        let client = mcpfn::client::Client::connect(format!("{}/mcp", web.origin)).await.unwrap();
        assert_has(client.call("mirror", plan()).await.unwrap_err(), "`limits[1]` is NaN");
    });
}

#[test]
fn a_plain_function_that_has_timed_out_is_said_to_go_on() {
    let (release, released) = channel::<()>();
    let journal = Journal::default();
    let web = web::serve(server!(letters).state(Mutex::new(released)).state(journal.clone()));
    assert_has(text(&web.post(&tool_call(1, "post", json!({}))).json()), "may still finish");
    let stopped = web.post(&tool_call(2, "wait", json!({}))).json();
    assert!(text(&stopped).starts_with("Timed out") && !text(&stopped).contains("still finish"));
    drop(release);
    eventually(|| journal.take() == "sent");
}

mod letters {
    use super::*;

    #[tool(timeout = "300ms")]
    fn post(released: State<Mutex<Receiver<()>>>, journal: State<Journal>) {
        let _ = released.lock().unwrap().recv();
        journal.note("sent");
    }

    #[tool(timeout = "1ms")]
    async fn wait() {
        std::future::pending().await
    }
}
