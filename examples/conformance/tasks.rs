//! The tasks extension.

use std::time::Duration;

use mcpfn::prelude::*;
use mcpfn::{sleep, try_join};

use crate::questions::name;

/// Greets, and is never a task.
#[tool]
fn greet(name: &str) -> String {
    format!("Hello, {name}!")
}

/// Takes its time.
#[tool(task)]
async fn slow_compute(
    ctx: Ctx,
    #[arg(max = 600)] seconds: u32,
    #[arg(default = "job")] label: &str,
) -> String {
    for done in 0..seconds {
        ctx.progress_with(done, f64::from(seconds), label);
        sleep(Duration::from_secs(1)).await;
    }
    format!("Finished {label} in {seconds}s.")
}

/// Fails after a second.
#[tool(task = "required")]
async fn failing_job() -> Result<()> {
    sleep(Duration::from_secs(1)).await;
    bail!("The job failed, as it always does.")
}

/// Panics.
#[tool(task)]
fn protocol_error_job() {
    panic!("this job always panics");
}

/// Asks from inside a task.
#[tool(task)]
async fn confirm_delete(ctx: Ctx, filename: &str) -> Result<String> {
    let agreed = ctx.confirm("sure", format!("Delete {filename}?")).await?;
    Ok(format!("{} {filename}.", if agreed { "Would delete" } else { "Kept" }))
}

/// Asks two things at once from inside a task.
#[tool(task)]
async fn multi_input(ctx: Ctx) -> Result<String> {
    let (first, second) = try_join!(name(&ctx, "first"), name(&ctx, "second"))?;
    Ok(format!("{first} and {second}"))
}

/// Asks, and then becomes a task.
#[tool]
async fn test_tool_with_task(ctx: Ctx) -> Result<String> {
    let name = name(&ctx, "user_name").await?;
    ctx.detach().await;
    Ok(format!("Hello, {name}!"))
}
