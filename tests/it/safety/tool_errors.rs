//! `#[derive(ToolError)]`, and what an error means after it has passed through other types.

use std::io;

use mcpfn::prelude::*;
use mcpfn::testing::{Client, block_on, lint};
use mcpfn::{AskError, Context, Revision};

use crate::support::web::serve_to_named_callers;
use crate::support::*;

#[derive(Debug, thiserror::Error, ToolError)]
enum Failure {
    #[error("There is no issue {0}.")]
    #[tool_error(not_found)]
    NoIssue(u64),
    #[error("`{field}` is too long.")]
    #[tool_error(invalid_arguments)]
    TooLong { field: &'static str },
    #[error("The issue is closed.")]
    Closed,
    #[error("the key {0} has expired")]
    #[tool_error(hide)]
    Expired(&'static str),
    #[error("database: {0}")]
    Database(#[from] io::Error),
    /// It has no `#[source]`, and quotes the error all the same.
    #[error("mail: {0}")]
    Mail(anyhow::Error),
    #[error("batch: {0:?}")]
    Batch(Vec<io::Error>),
    #[error("The upload failed.")]
    #[tool_error(show)]
    Upload(#[source] io::Error),
    #[error("billing: {0}")]
    Billing(#[from] Billing),
    #[error(transparent)]
    Ours(#[from] Error),
    #[error("asking: {0}")]
    Asking(#[from] AskError),
}

#[derive(Debug, thiserror::Error, ToolError)]
#[error("The card was declined.")]
struct Billing;

async fn work(ctx: Ctx, how: &str) -> Result<String, Failure> {
    let secret = || io::Error::other("hunter2");
    Err(match how {
        "absent" => Failure::NoIssue(99),
        "long" => Failure::TooLong { field: "title" },
        "closed" => Failure::Closed,
        "expired" => Failure::Expired("hunter2"),
        "database" => secret().into(),
        "mail" => Failure::Mail(anyhow::anyhow!("hunter2")),
        "batch" => Failure::Batch(vec![secret()]),
        "upload" => Failure::Upload(secret()),
        "billing" => Billing.into(),
        "written" => Error::msg("Choose a project first.").into(),
        "converted" => Error::from(secret()).into(),
        "scope" => ctx.require_scopes(["admin"]).unwrap_err().into(),
        "twice" => {
            ctx.step("key", async {}).await?;
            ctx.step("key", async {}).await.unwrap_err().into()
        }
        _ => ctx.confirm("sure", "Sure?").await.unwrap_err().into(),
    })
}

#[tool]
async fn returned(ctx: Ctx, how: &str) -> Result<String, Failure> {
    work(ctx, how).await
}

#[tool]
async fn converted(ctx: Ctx, how: &str) -> Result<String> {
    Ok(work(ctx, how).await?)
}

#[tool]
async fn in_anyhow(ctx: Ctx, how: &str) -> anyhow::Result<String> {
    anyhow::Context::context(work(ctx, how).await, "with hunter2")
}

#[tool]
async fn boxed(ctx: Ctx, how: &str) -> Result<String, Box<dyn std::error::Error>> {
    Ok(work(ctx, how).await?)
}

const WAYS: [&str; 4] = ["returned", "converted", "in_anyhow", "boxed"];

#[resource("issue://{how}")]
async fn issue(ctx: Ctx, how: &str) -> Result<String, Failure> {
    work(ctx, how).await
}

#[test]
fn a_variant_shows_its_message_unless_it_wraps_an_error_or_is_told_not_to() {
    let server = server!(self).build().unwrap();
    let hidden = "Internal error. The server's log has the details";
    for (how, start) in [
        ("absent", "There is no issue 99."),
        ("long", "`title` is too long."),
        ("closed", "The issue is closed."),
        ("upload", "The upload failed. The server's log has the details"),
        ("billing", "The card was declined."),
        ("written", "Choose a project first."),
        ("twice", "The key `key` is used twice"),
        ("expired", hidden),
        ("database", hidden),
        ("mail", hidden),
        ("batch", hidden),
        ("converted", hidden),
    ] {
        for way in WAYS {
            let text = model_reads(&server, way, json!({"how": how}));
            assert!(text.starts_with(start) && !text.contains("hunter2"), "{way}, {how}: {text}");
            assert_eq!(text.contains("log"), start.contains("log"), "{way}, {how}: {text}");
        }
    }
    assert_eq!(call(&server, "returned", json!({"how": "database"})).text(), "database: hunter2");
}

#[test]
fn from_a_resource_a_variant_chooses_the_code() {
    let server = server!(issue).build().unwrap();
    block_on(async {
        let client =
            Client::builder(&server).revision(Revision::V2025_11_25).hide_errors().connect().await;
        for (how, code, message) in [
            ("absent", -32002, "There is no issue 99."),
            ("long", -32602, "`title` is too long."),
            ("closed", -32603, "The issue is closed."),
        ] {
            let failure = client.read(&format!("issue://{how}")).await.unwrap_err();
            assert_eq!((failure.code, &*failure.message), (code, message));
        }
    });
}

#[tool]
fn there_and_back(ctx: Ctx, how: &str) -> Result<()> {
    let ours = match how {
        "scope" => ctx.require_scopes(["admin"]),
        _ => Err(Error::msg("Choose a project first.")),
    };
    let theirs: anyhow::Result<()> = ours.map_err(|error| error.into_std().into());
    theirs.context("Nothing was saved")
}

#[test]
fn a_missing_scope_or_capability_keeps_its_meaning_through_other_types() {
    let web = serve_to_named_callers(server!(self)).bearer("al");
    for way in WAYS.into_iter().chain(["there_and_back"]) {
        let refusal = web.post(&tool_call(1, way, json!({"how": "scope"})));
        assert_has(
            refusal.header("www-authenticate"),
            r#"error="insufficient_scope", scope="admin""#,
        );
        assert_eq!(refusal.status, 403);
    }
    let server = server!(self).build().unwrap();
    let text = model_reads(&server, "there_and_back", json!({"how": "written"}));
    assert_eq!(text, "Nothing was saved: Choose a project first.");
    block_on(async {
        let client = Client::builder(&server).capabilities(json!({})).hide_errors().connect().await;
        for way in WAYS {
            assert_eq!(client.call(way, json!({"how": "ask"})).await.unwrap_err().code, -32021);
        }
    });
}

#[test]
fn a_returned_string_is_shown_and_lint_names_the_derive_for_other_types() {
    #[derive(Debug, thiserror::Error)]
    #[error("There is no issue 99.")]
    struct Underived;
    /// Fails.
    #[tool]
    fn with_string() -> Result<(), String> {
        Err("Owned.".to_owned())
    }
    /// Fails.
    #[tool]
    fn with_str() -> Result<(), &'static str> {
        Err("Borrowed.")
    }
    /// Fails.
    #[tool]
    fn with_underived() -> Result<(), Underived> {
        Err(Underived)
    }
    let all = || server!(with_string, with_str, with_underived, returned, converted, in_anyhow);
    let server = all().build().unwrap();
    assert_eq!(model_reads(&server, "with_string", json!({})), "Owned.");
    assert_eq!(model_reads(&server, "with_str", json!({})), "Borrowed.");
    assert_has(model_reads(&server, "with_underived", json!({})), "Internal error.");

    let named = |server: mcpfn::Server| {
        let lints = lint(&server).into_iter();
        let lints = lints.filter(|lint| lint.problem().contains("#[derive(ToolError)]"));
        lints.map(|lint| lint.item().to_owned()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(named(server), "in_anyhow with_underived");
    assert_eq!(named(all().show_errors().build().unwrap()), "");
}
