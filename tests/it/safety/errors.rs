//! The model reads what was written for it, and the log has the rest.

use std::io::{self, ErrorKind};

use mcpfn::prelude::*;
use mcpfn::{Builder, Context, Inject};

use crate::support::process::{Process, example};
use crate::support::*;

const CAUSE: &str = "cannot reach postgres://app:pw@db/shop";

fn query() -> io::Result<String> {
    Err(io::Error::new(ErrorKind::ConnectionRefused, CAUSE))
}

#[tool]
fn fail(how: &str) -> Result<String> {
    match how {
        "converted" => Ok(query()?),
        "in context" => query().context("The shop cannot be read"),
        "anyhow" => Err(Error::other(anyhow::anyhow!(CAUSE).context("querying"))),
        _ => bail!("Try a smaller number."),
    }
}

#[resource("shop://orders")]
fn orders() -> io::Result<String> {
    query()
}

#[prompt]
fn summary() -> Result<String, Box<dyn std::error::Error>> {
    Ok(query()?)
}

#[test]
fn a_converted_error_is_hidden_but_for_its_context_and_its_kind() {
    let server = server!(fail, orders, summary).build().unwrap();
    for (how, start) in [
        (
            "converted",
            "Internal error: connection refused. The server's log has the details, under",
        ),
        ("in context", "The shop cannot be read: connection refused. The server's log has"),
        ("anyhow", "Internal error. The server's log has"),
    ] {
        let text = model_reads(&server, "fail", json!({"how": how}));
        assert!(text.starts_with(start) && !text.contains("pw@"), "{text}");
        assert_has(call(&server, "fail", json!({"how": how})).text(), CAUSE);
    }
    assert_eq!(model_reads(&server, "fail", json!({"how": "written"})), "Try a smaller number.");

    let read = request(1, "resources/read", json!({"uri": "shop://orders"}));
    let get = request(2, "prompts/get", json!({"name": "summary"}));
    for reply in exchange(&server, &[read.to_string(), get.to_string()]) {
        assert_has(&reply["error"]["message"], "Internal error: connection refused.");
        assert!(!reply.to_string().contains("pw@"), "{reply}");
    }
}

fn leaking() -> std::process::Command {
    let mut program = example("fixture");
    program.env("FIXTURE_PART", "leaking");
    program
}

#[test]
fn the_reference_leads_to_a_log_line_that_has_the_error_and_names_the_derive() {
    let mut process = Process::start(&mut leaking());
    let reply = process.ask(tool_call(1, "query", json!({})));
    let reference = text(&reply).trim_end_matches('.').rsplit(' ').next().unwrap();
    assert!(!text(&reply).contains("pw@"), "{reply}");
    let log = process.logged(reference);
    assert!(log.contains(CAUSE) && log.contains("#[derive(ToolError)]"), "{log}");
}

#[test]
fn a_developer_reads_the_whole_error_but_nobody_does_over_http() {
    let output = leaking().args(["call", "query"]).output().unwrap();
    assert_has(String::from_utf8_lossy(&output.stderr), &format!("error: {CAUSE}"));

    let call = tool_call(1, "query", json!({}));
    let mut inspected = Process::start(leaking().env("MCPFN_SHOW_ERRORS", "1"));
    assert_eq!(text(&inspected.ask(call.clone())), CAUSE);
    let (_process, web) = Process::http(leaking().env("MCPFN_SHOW_ERRORS", "1"));
    assert!(!text(&web.post(&call).json()).contains("pw@"));
}

#[test]
fn errors_are_shown_if_every_server_on_the_way_shows_them() {
    let shown = |builder: Builder, name| {
        model_reads(&builder.build().unwrap(), name, json!({"how": "converted"})) == CAUSE
    };
    let outer = |inner: Builder| Builder::new("outer", "1").mount("in", inner.build().unwrap());
    assert!(shown(server!(fail).show_errors(), "fail"));
    assert!(shown(outer(server!(fail).show_errors()).show_errors(), "in_fail"));
    assert!(!shown(outer(server!(fail).show_errors()), "in_fail"));
    assert!(!shown(outer(server!(fail)).show_errors(), "in_fail"));
}

#[test]
fn an_optional_injection_that_breaks_is_not_taken_for_none() {
    struct Tenant;
    impl Inject for Tenant {
        async fn inject(ctx: &Ctx) -> Result<Tenant> {
            if ctx.server().name() == "down" {
                query()?;
            }
            bail!("There is no tenant.")
        }
    }
    #[tool]
    fn has_tenant(tenant: Option<Tenant>) -> bool {
        tenant.is_some()
    }
    let on = |name| call(&server!(has_tenant).name(name).build().unwrap(), "has_tenant", json!({}));
    assert_eq!([on("up").text(), on("down").text()], ["false", CAUSE]);
}
