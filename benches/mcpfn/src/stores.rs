//! Times a handle's update and a task's step in each store, one after another. It needs `redis-server`.

use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mcpfn::prelude::*;
use mcpfn::testing::{Client, block_on};
use mcpfn::{Builder, Handle};
use tokio::task::JoinSet;

const ROUNDS: usize = 7;
const UPDATES: usize = 5000;
const STEPS: u32 = 1000;

/// Makes `count` handles, and gives a thousand from all through them.
#[tool]
async fn fill(ctx: Ctx, count: usize) -> Result<Vec<Handle<u64>>> {
    let mut sample = Vec::new();
    for _ in 0..1000 {
        let mut making = JoinSet::new();
        for ctx in std::iter::repeat_n(ctx.clone(), count / 1000) {
            making.spawn(async move { ctx.keep(0_u64).await });
        }
        sample.extend(making.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.pop());
    }
    Ok(sample)
}

/// Seconds for one update.
#[tool]
async fn update(handles: Vec<Handle<u64>>) -> Result<f64> {
    let start = Instant::now();
    for handle in handles.iter().cycle().take(UPDATES) {
        handle.update(|value| *value += 1).await?;
    }
    Ok(start.elapsed().as_secs_f64() / UPDATES as f64)
}

/// Seconds for one step.
#[tool(task = "required", resume, poll_interval = "500ms")]
async fn step(ctx: Ctx) -> Result<f64> {
    let start = Instant::now();
    for number in 0..STEPS {
        ctx.step(&number.to_string(), async { number }).await?;
    }
    Ok(start.elapsed().as_secs_f64() / f64::from(STEPS))
}

async fn measure(name: &str, builder: Builder, records: usize) -> Result<()> {
    let server =
        builder.key("ab".repeat(32)).limits(|limits| limits.max_handles = records).build()?;
    let tasks = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    let client = Client::builder(&server).capabilities(tasks).connect().await;
    let handles: Vec<String> = client.call("fill", json!({"count": records})).await?.data()?;
    let mut row = format!("| {name} | {records} |");
    for (tool, arguments) in [("update", json!({"handles": handles})), ("step", json!({}))] {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            times.push(client.call(tool, arguments.clone()).await?.text().parse::<f64>()?);
        }
        times.sort_by(f64::total_cmp);
        row += &format!(" {:.1} µs |", times[ROUNDS / 2] * 1e6);
    }
    println!("{row}");
    Ok(())
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let mut redis = Command::new("redis-server");
    redis.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]).current_dir(&folder);
    let mut redis = redis.stdout(Stdio::null()).spawn()?;
    std::thread::sleep(Duration::from_secs(1));
    println!("| Store | Handles in it | A handle's update | A task's step |\n|---|--:|--:|--:|");
    let outcome = block_on(async {
        measure("Memory", server!(), 1000).await?;
        measure("Redis, on loopback", server!().redis(format!("redis://127.0.0.1:{port}")), 1000)
            .await?;
        measure("SQLite", server!().sqlite(folder.path().join("small")), 1000).await?;
        measure("SQLite", server!().sqlite(folder.path().join("large")), 1_000_000).await
    });
    redis.kill()?;
    redis.wait()?;
    outcome
}
