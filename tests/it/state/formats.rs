//! What a release handed out or had users save must open in every later one. Never edit the files
//! in `tests/data`; add new ones for a new format.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mcpfn::testing::assert_compatible;
use mcpfn::{Value, json};

use crate::support::web::serve;
use crate::support::*;

#[test]
fn a_manifest_of_format_1_opens() {
    for file in ["data/manifest-1.json", "data/manifest-1-9e8bdd2.json"] {
        assert_compatible(&fixture().build().unwrap(), file);
    }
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

mod commit {
    use std::collections::HashMap;

    use mcpfn::prelude::*;

    #[data]
    pub struct Commit {
        #[arg(pattern = "(?i)^[a-f0-9]+$")]
        id: String,
        #[arg(max = 9223372036854775807)]
        size: Option<u64>,
        extra: HashMap<String, Value>,
        note: Value,
        due: Option<Option<u8>>,
        parent: Option<Box<Commit>>,
    }

    #[tool]
    fn amend(commit: Commit) -> Option<Commit> {
        Some(commit)
    }
}

/// The sample spells nullable, open and recursive schemas in other words, which break nothing.
#[test]
fn a_manifest_of_format_1_is_compared_by_what_its_schemas_mean() {
    let server = mcpfn::server!(commit).build().unwrap();
    let check = || assert_compatible(&server, "data/manifest-1-commit.json");
    let report = catch_unwind(AssertUnwindSafe(check)).unwrap_err().downcast::<String>().unwrap();
    let breaking = report.split("Compatible changes").next().unwrap();
    for change in breaking.lines().filter(|line| line.starts_with("  ")) {
        let is_real =
            change.ends_with(".due` may now be absent") || change.contains(".id` had pattern");
        assert!(is_real, "{change}");
    }
    assert_has(breaking, "output `result.due` may now be absent");
}
