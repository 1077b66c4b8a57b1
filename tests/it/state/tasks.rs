//! Tasks in memory.

use std::time::Duration;

use mcpfn::prelude::*;
use mcpfn::testing::{Client, accept, block_on, each_revision};
use mcpfn::{Revision, Server, sleep};

use crate::support::*;

async fn connect(server: &Server) -> Client {
    Client::connect_with(server, Revision::LATEST, all_capabilities()).await
}

async fn begin(client: &Raw, millis: u32) -> Result<Value, Value> {
    let task =
        client.send("tools/call", json!({"name": "job", "arguments": {"millis": millis}})).await?;
    assert_eq!(task["resultType"], "task");
    Ok(json!({"taskId": task["taskId"]}))
}

async fn tally(client: &Raw) -> Value {
    client.send("tools/call", json!({"name": "tally"})).await.unwrap()["content"][0]["text"].take()
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(TIMEOUT, poll).await.unwrap();
}

#[test]
fn the_same_tool_is_a_task_or_an_ordinary_call() {
    let check = async |client: Client| {
        client.answer(|_| accept(json!({})));
        assert_eq!(
            client.call("job", json!({"millis": 30, "ask": true})).await.unwrap().text(),
            "Agreed: true"
        );
    };
    let server = fixture().build().unwrap();
    each_revision(&server, check);
    block_on(async { check(connect(&server).await).await });
}

#[test]
fn a_required_task_refuses_other_clients() {
    #[tool(task = "required")]
    fn long() {}
    each_revision(&server!(long).build().unwrap(), async |client| {
        let failure = client.call("long", json!({})).await.unwrap_err();
        assert_eq!(
            failure.code,
            if client.revision() == Revision::LATEST { -32021 } else { -32602 }
        );
        assert_has(failure, "io.modelcontextprotocol/tasks");
    });
}

#[test]
fn bad_arguments_make_no_task() {
    block_on(async {
        let result = Raw::connect(&fixture().build().unwrap())
            .await
            .send("tools/call", json!({"name": "job"}))
            .await
            .unwrap();
        assert_eq!(json!([result["resultType"], result["isError"]]), json!(["complete", true]));
    });
}

#[test]
fn a_call_detaches_after_its_questions() {
    #[tool]
    async fn later(ctx: Ctx) -> Result<bool> {
        let agreed = ctx.confirm("before", "Start?").await?;
        ctx.detach().await;
        Ok(agreed && ctx.confirm("after", "Finish?").await?)
    }
    block_on(async {
        let client = connect(&server!(later).build().unwrap()).await;
        let (seen, mut kinds) = tokio::sync::mpsc::unbounded_channel();
        client.observe(move |message| {
            let _ = seen.send(message["result"]["resultType"].clone());
        });
        client.answer(|_| accept(json!({})));
        assert_eq!(client.call("later", json!({})).await.unwrap().structured()["result"], true);
        assert_eq!(
            json!([kinds.recv().await, kinds.recv().await]),
            json!(["input_required", "task"])
        );
    });
}

#[test]
fn a_task_shows_progress_stops_when_cancelled_and_frees_its_place() {
    block_on(async {
        let client =
            Raw::connect(&fixture().limits(|limits| limits.max_tasks = 1).build().unwrap()).await;
        let task = begin(&client, 600_000).await.unwrap();
        let get = async || client.send("tasks/get", task.clone()).await.unwrap();
        until(async || {
            get().await["statusMessage"].as_str().is_some_and(|status| status.ends_with("/600000"))
        })
        .await;
        assert_has(begin(&client, 1).await.unwrap_err(), "Limits::max_tasks");
        client.send("tasks/cancel", task.clone()).await.unwrap();
        assert_eq!(get().await["status"], "cancelled");
        until(async || tally(&client).await == "[1, 1, 0]").await;
        until(async || begin(&client, 1).await.is_ok()).await;
    });
}

#[test]
fn a_task_expires() {
    block_on(async {
        let client = Raw::connect(
            &fixture()
                .limits(|limits| limits.task_ttl = Duration::from_millis(200))
                .build()
                .unwrap(),
        )
        .await;
        let task = begin(&client, 600_000).await.unwrap();
        until(async || {
            client
                .send("tasks/get", task.clone())
                .await
                .is_err_and(|failure| failure["code"] == -32602)
        })
        .await;
        until(async || tally(&client).await == "[1, 1, 0]").await;
    });
}

#[test]
fn middleware_can_detach_so_the_extension_is_declared() {
    #[mcpfn::tool]
    fn plain() {}
    let detaching = mcpfn::server!(plain).middleware(async |call: mcpfn::Call| {
        call.ctx().detach().await;
        call.run().await
    });
    block_on(async {
        let client = Raw::connect(&detaching.build().unwrap()).await;
        let declared = client.send("server/discover", json!({})).await.unwrap();
        assert_eq!(
            declared["capabilities"]["extensions"],
            json!({"io.modelcontextprotocol/tasks": {}})
        );
        assert_eq!(
            client.send("tools/call", json!({"name": "plain"})).await.unwrap()["resultType"],
            "task"
        );
    });
}

#[test]
fn a_client_that_listens_hears_of_its_own_tasks() {
    let web = web::serve_to_named_callers(fixture());
    let al = web.bearer("al");
    let created = al.post_stateless(tool_call(1, "job", json!({"millis": 1, "ask": true}))).json();
    let id = &created["result"]["taskId"];
    let listen =
        request(7, "subscriptions/listen", json!({"notifications": {"taskIds": [id, "other"]}}));
    assert_eq!(
        web.bearer("bo").post_stateless(listen.clone()).event()["params"]["notifications"],
        json!({})
    );
    let mut stream = al.post_stateless(listen);
    assert_eq!(stream.event()["params"]["notifications"], json!({"taskIds": [id]}));
    let mut next_with = |status: &str| {
        let mut updates = std::iter::repeat_with(|| stream.event()).take(9);
        updates.find(|update| update["params"]["status"] == status).unwrap()
    };
    let asking = next_with("input_required");
    assert_eq!(asking["method"], "notifications/tasks");
    assert_eq!(asking["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 7);
    let answer = json!({"taskId": id, "inputResponses": {"sure": {"action": "accept"}}});
    al.post_stateless(request(1, "tasks/update", answer)).json();
    assert_eq!(text(&next_with("completed")["params"]), "Agreed: true");
}

#[test]
fn a_deep_result_is_kept_whole_or_fails_the_task() {
    #[tool(task)]
    fn nested(depth: usize) -> Value {
        (0..depth).fold(Value::Null, |inner, _| json!([inner]))
    }
    let web = web::serve(server!(nested));
    for (depth, ending) in [(200, "[".repeat(200)), (300, "nests more than 255 levels".to_owned())]
    {
        let created = web.post_stateless(tool_call(1, "nested", json!({"depth": depth}))).json();
        let get = request(1, "tasks/get", json!({"taskId": created["result"]["taskId"]}));
        eventually(|| web.post_stateless(get.clone()).text().contains(&ending));
    }
}
