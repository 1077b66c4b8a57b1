//! Measures the time from saving an edit under `mcpfn dev` to the reply of the new code.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::call::Revision;
use crate::server::directory;
use crate::statistics::median;

const EDITS: usize = 7;

/// In a package as `mcpfn new` makes it, with this many tools in one file.
pub fn after_an_edit(tools: usize) -> Result<f64> {
    let (checkout, target) = (directory("BENCH_SOURCES")?.join(".."), directory("BENCH_TARGET")?);
    let (mcpfn, folder) = (checkout.join("target/debug/mcpfn"), target.join("edited"));
    if !folder.exists() {
        ensure!(
            Command::new(&mcpfn)
                .arg("new")
                .arg(&folder)
                .arg("--path")
                .arg(&checkout)
                .status()?
                .success()
        );
    }
    let save = |edit: usize| {
        let tool = |number| {
            let reply = if number == 0 { format!("edit {edit}.") } else { "same".to_owned() };
            format!(
                "/// Find things.\n#[tool]\nfn tool_{number}(text: &str, #[arg(default = 10, max = 99)] limit: u32) -> Result<String> {{\n    Ok(format!(\"{reply} {{text}} {{limit}}\"))\n}}\n"
            )
        };
        let tools: String = (0..tools).map(tool).collect();
        fs::write(
            folder.join("src/main.rs"),
            format!("use mcpfn::prelude::*;\n{tools}fn main() -> ExitCode {{ server!().run() }}\n"),
        )
    };
    let mut command = Command::new(mcpfn);
    command.arg("dev").current_dir(&folder).env("RUSTC_WRAPPER", "");
    let mut dev =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut input = dev.stdin.take().context("no stdin")?;
    let mut replies = BufReader::new(dev.stdout.take().context("no stdout")?).lines();
    let request =
        Revision::Stateless.request("tools/call", r#""name":"tool_0","arguments":{"text":"a"}"#);
    let mut times = Vec::new();
    for edit in 0..=EDITS {
        let start = Instant::now();
        save(edit)?;
        writeln!(input, "{request}{edit}}}")?;
        let reply = replies.next().context("no reply")??;
        ensure!(reply.contains(&format!("edit {edit}.")), "wrong reply: {reply:.2000}");
        times.push(start.elapsed().as_secs_f64());
    }
    drop(input);
    dev.wait()?;
    // The first builds everything.
    median(times.split_off(1)).context("no edits")
}
