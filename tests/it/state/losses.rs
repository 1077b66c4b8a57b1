//! What is lost is reported as lost, and what has only moved is found.

use mcpfn::prelude::*;
use mcpfn::store::Memory;
use mcpfn::{Builder, SessionState};

use crate::support::web::{Web, serve};
use crate::support::*;

mod current {
    use super::*;

    #[data]
    #[derive(Default)]
    pub struct Chosen {
        pub project: String,
    }

    #[tool]
    pub async fn choose(chosen: SessionState<Chosen>, project: Option<String>) -> Result<String> {
        if let Some(project) = project {
            chosen.set(Chosen { project }).await?;
        }
        Ok(chosen.get().await?.project)
    }
}

fn server() -> Builder {
    server!(current).name("projects").key("ab".repeat(32))
}

fn chosen(session: &Web, project: Option<&str>) -> String {
    text(&session.post(&tool_call(1, "choose", json!({"project": project}))).json()).to_owned()
}

#[test]
fn a_session_whose_state_is_lost_is_unknown() {
    let web = serve(server().limits(|limits| limits.max_records = 3));
    let session = web.session("2025-11-25");
    assert_eq!(chosen(&session, Some("site")), "site");
    session.via(&serve(server())).post(&tool_call(1, "choose", json!({}))).refused(404);

    assert_eq!(chosen(&session, None), "site");
    // What expires first goes first, and a session's expiry is in whole seconds.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    for _ in 0..3 {
        chosen(&web.session("2025-11-25"), Some("other"));
    }
    session.post(&tool_call(1, "choose", json!({}))).refused(404);
}

#[test]
fn a_value_is_found_after_its_type_has_moved() {
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    struct Earlier {
        project: String,
    }

    /// It stands for the type as it was, and is never noted as one of this program's.
    impl schemars::JsonSchema for Earlier {
        fn schema_name() -> std::borrow::Cow<'static, str> {
            "Chosen".into()
        }

        fn schema_id() -> std::borrow::Cow<'static, str> {
            "earlier::place::Chosen".into()
        }

        fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
            true.into()
        }
    }

    let store = Memory::new(100, 100_000);
    let earlier = server().store(store.clone()).middleware(async |call| {
        let state = <SessionState<Earlier> as mcpfn::Inject>::inject(call.ctx()).await?;
        state.set(Earlier { project: "site".to_owned() }).await?;
        Ok("set".into())
    });
    let session = serve(earlier).session("2025-11-25");
    assert_eq!(chosen(&session, None), "set");
    let session = session.via(&serve(server().store(store)));
    assert_eq!(
        [None, Some("app"), None].map(|project| chosen(&session, project)),
        ["site", "app", "app"]
    );
}
