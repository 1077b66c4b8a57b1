//! What a release handed out or had users save must open in every later one. Never edit the files
//! in `tests/data`; add new ones for a new format.

use mcpfn::testing::assert_compatible;
use mcpfn::{Value, json};

use crate::support::web::serve;
use crate::support::*;

#[test]
fn a_manifest_of_format_1_opens() {
    assert_compatible(&fixture().build().unwrap(), "tests/data/manifest-1.json");
}

#[test]
fn tokens_of_format_1_open() {
    let saved: Value = include_str!("../../data/tokens-1.json").parse().unwrap();
    let web = serve(fixture().key(saved["key"].as_str().unwrap()));
    let session = web.with("mcp-session-id", saved["session"].as_str().unwrap());
    assert_eq!(
        session.post(&tool_call(1, "delete", json!({"id": 2}))).event()["method"],
        "elicitation/create"
    );
    let mut retry = tool_call(1, "delete", json!({"id": 1}));
    retry["params"]["requestState"] = saved["requestState"].clone();
    retry["params"]["inputResponses"] = json!({"sure": {"action": "accept"}});
    assert_eq!(text(&web.post_stateless(retry).json()), "Deleted.");
}
