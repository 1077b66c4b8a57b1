//! The measurements. Each starts a fresh server, and gives seconds or bytes.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::call::{Call, Exchange, Revision};
use crate::issuer::Issuer;
use crate::server::{Cores, Sdk, program};
use crate::statistics::median;
use crate::{http, stdio};

const WARM_UP: Duration = Duration::from_millis(100);
const SAMPLE: Duration = Duration::from_millis(400);
/// Calls between looks at the clock: enough that refilling the window does not count.
const BATCH: usize = 4_000;
const IN_FLIGHT: usize = 64;

/// The call that the SDKs are compared on.
pub fn add(sdk: Sdk) -> Call {
    let call = Call::add("add_25");
    if sdk == Sdk::Floor { call.for_floor() } else { call }
}

pub fn http_cpu(command: Command, revision: Revision, call: Call) -> Result<f64> {
    cpu_per_call(http::Client::start(command, Cores::One)?, revision, call)
}

pub fn http_cpu_on_both_cores(command: Command, call: Call) -> Result<f64> {
    cpu_per_call(http::Client::start(command, Cores::Both)?, Revision::Stateless, call)
}

/// The same call of the same program, without authorization and then with it.
pub fn with_jwt() -> Result<[f64; 2]> {
    let open = http_cpu(program("mcpfn", "typical-oauth")?, Revision::Stateless, Call::add("add"))?;
    let issuer = Issuer::start()?;
    let mut command = program("mcpfn", "typical-oauth")?;
    command.env("ISSUER", &issuer.url);
    let mut client = http::Client::start(command, Cores::One)?;
    client.authorize(&issuer.token_for("ada")?);
    Ok([open, cpu_per_call(client, Revision::Stateless, Call::add("add"))?])
}

pub fn cpu_per_call(mut client: http::Client, revision: Revision, call: Call) -> Result<f64> {
    let head = client.head_for(&call, revision)?;
    let mut exchange = Exchange::new(call, revision);
    repeat(WARM_UP, || client.run(&head, &mut exchange, BATCH))?;
    let before = client.server.cpu()?;
    let batches = repeat(SAMPLE, || client.run(&head, &mut exchange, BATCH))?.len();
    Ok((client.server.cpu()? - before) / (batches * BATCH) as f64)
}

pub fn throughput(command: Command, revision: Revision, call: Call) -> Result<f64> {
    time_per_call(command, revision, call, IN_FLIGHT)
}

pub fn round_trip(command: Command, revision: Revision, call: Call) -> Result<f64> {
    time_per_call(command, revision, call, 1)
}

pub fn echo(sdk: Sdk) -> Result<f64> {
    let text = prose(1 << 20);
    let params = format!(r#""name":"echo","arguments":{{"text":{}}}"#, Value::from(&*text));
    let request = Revision::Stateless.request("tools/call", &params);
    let mut client = stdio::Client::start(sdk.command()?, Revision::Stateless)?;
    let mut times = Vec::new();
    for id in 1..=60 {
        let line = format!("{request}{id}}}\n");
        let start = Instant::now();
        let reply = client.ask(&line)?;
        times.push(start.elapsed().as_secs_f64());
        // Parsing takes as long as the call, so it is off the clock.
        let reply: Value = serde_json::from_slice(reply)?;
        let right = reply["id"] == id && reply["result"]["content"][0]["text"] == text;
        ensure!(right, "wrong reply: {:.2000}", reply.to_string());
    }
    // The first ten warm up.
    median(times.split_off(10)).context("no calls")
}

/// The first request is a tool call, so work that an SDK puts off until then is counted.
pub fn start(sdk: Sdk) -> Result<f64> {
    Ok(after_one_call(sdk.command()?, add(sdk))?.server.started.elapsed().as_secs_f64())
}

pub fn idle_memory(sdk: Sdk) -> Result<f64> {
    let client = after_one_call(sdk.command()?, add(sdk))?;
    sleep(Duration::from_millis(50));
    client.server.memory()
}

pub fn after_one_call(command: Command, call: Call) -> Result<stdio::Client> {
    let mut exchange = Exchange::new(call, Revision::Stateless);
    let mut client = stdio::Client::start(command, Revision::Stateless)?;
    client.run(&mut exchange, 1, 1)?;
    Ok(client)
}

pub fn against_add(call: Call) -> Result<[f64; 2]> {
    Ok([extras(50, 0, Call::add("add"))?, extras(50, 0, call)?])
}

/// Calls the last tool added, the worst case for a search from the front.
pub fn among_tools(tools: usize) -> Result<f64> {
    extras(tools, 0, Call::add(&format!("extra_{}", tools - 1)))
}

pub fn among_templates(templates: usize) -> Result<f64> {
    extras(50, templates, Call::read(templates - 1))
}

pub fn memory_over_calls() -> Result<[f64; 2]> {
    let mut client = stdio::Client::start(Sdk::Mcpfn.command()?, Revision::Stateless)?;
    let mut exchange = Exchange::new(add(Sdk::Mcpfn), Revision::Stateless);
    let mut memory_after = |calls| {
        client.run(&mut exchange, calls, IN_FLIGHT)?;
        client.server.memory()
    };
    Ok([memory_after(100_000)?, memory_after(900_000)?])
}

pub fn memory_over_sessions() -> Result<[f64; 2]> {
    let mut client = http::Client::start(Sdk::Mcpfn.command()?, Cores::One)?;
    let mut memory_after = |sessions| {
        for _ in 0..sessions {
            client.initialize()?;
        }
        client.server.memory()
    };
    Ok([memory_after(1_000)?, memory_after(10_000)?])
}

fn extras(tools: usize, templates: usize, call: Call) -> Result<f64> {
    let mut command = program("mcpfn", "extras")?;
    command.env("TOOLS", tools.to_string()).env("TEMPLATES", templates.to_string());
    time_per_call(command, Revision::Stateless, call, IN_FLIGHT)
}

fn time_per_call(command: Command, revision: Revision, call: Call, window: usize) -> Result<f64> {
    let mut client = stdio::Client::start(command, revision)?;
    let mut exchange = Exchange::new(call, revision);
    repeat(WARM_UP, || client.run(&mut exchange, BATCH, window))?;
    let times = repeat(SAMPLE, || client.run(&mut exchange, BATCH, window))?;
    Ok(times.iter().sum::<f64>() / (times.len() * BATCH) as f64)
}

/// Runs batches until the time is up, and returns how long each took.
fn repeat(duration: Duration, mut batch: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    let end = Instant::now() + duration;
    let mut times = Vec::new();
    while times.is_empty() || Instant::now() < end {
        let start = Instant::now();
        batch()?;
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(times)
}

/// Text with the newlines, quotes and accents that a real document makes JSON deal with.
fn prose(length: usize) -> String {
    const PASSAGE: &str = "\
        The ferry left before dawn, and the harbour was still quiet when we reached the quay.\n\
        A clerk at the café said that the next one would sail at noon, \"weather permitting\",\n\
        so we left our bags behind the counter and walked up the hill to look at the old town.\n\
        From the top the whole coast lay open, grey and green, with rain far out over the sea.\n\n";
    let mut text = PASSAGE.repeat(length / PASSAGE.len());
    text.push_str(&" ".repeat(length - text.len()));
    text
}
