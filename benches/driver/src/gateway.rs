//! Measures gateways, each with HTTP in front and stdio servers behind.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::call::{Call, Revision};
use crate::http::Client;
use crate::issuer::Issuer;
use crate::measure::cpu_per_call;
use crate::server::{Cores, Sdk, directory, program};

/// The CPU of `mcp-proxy` for a call, and then that of ours. Neither figure includes the upstream's.
pub fn against_mcp_proxy() -> Result<[f64; 2]> {
    let upstream = Sdk::Mcpfn.command()?.get_program().to_owned();
    let folder = directory("BENCH_TARGET")?.join("mcp-proxy");
    let theirs = |address: std::net::SocketAddr| {
        let settings = format!(
            "[proxy]\nname = 'bench'\nseparator = '_'\n\
             [proxy.listen]\nhost = '127.0.0.1'\nport = {}\n\
             [[backends]]\nname = 'up'\ntransport = 'stdio'\ncommand = {upstream:?}\n\
             [observability]\nlog_level = 'error'\n",
            address.port()
        );
        std::fs::write(folder.join("proxy.toml"), settings)?;
        let mut command = Command::new(folder.join("bin/mcp-proxy"));
        command.env_clear().env("HOME", &folder).arg("--config").arg(folder.join("proxy.toml"));
        Ok(command)
    };
    let mut ours = program("mcpfn", "gateway")?;
    ours.env("UPSTREAM", &upstream);
    let measure = |client| cpu_per_call(client, Revision::Session, Call::add("up_add_25"));
    let baseline = measure(Client::start_at("/", theirs, Cores::One)?)?;
    Ok([baseline, measure(Client::start(ours, Cores::One)?)?])
}

/// The gateway's CPU for a call with a JWT, and then with a rule, a fixed argument and an audit trail too.
pub fn for_a_team() -> Result<[f64; 2]> {
    let (issuer, audit) = (Issuer::start()?, directory("BENCH_TARGET")?.join("audit.jsonl"));
    let measure = |audit: Option<_>, call| {
        let mut command = program("mcpfn", "gateway")?;
        command.env("UPSTREAM", Sdk::Mcpfn.command()?.get_program()).env("ISSUER", &issuer.url);
        command.envs(audit.map(|file| ("AUDIT", file)));
        let mut client = Client::start(command, Cores::One)?;
        client.authorize(&issuer.token_for("ada")?);
        cpu_per_call(client, Revision::Session, call)
    };
    let figures = [
        measure(None, Call::add("up_add_25"))?,
        measure(Some(&audit), Call::add_to_nothing("up_add_25"))?,
    ];
    std::fs::remove_file(audit)?;
    Ok(figures)
}

/// The gateway's memory after one caller has listed its tools, and after 200 have.
pub fn memory_over_callers() -> Result<[f64; 2]> {
    let issuer = Issuer::start()?;
    let mut command = program("mcpfn", "gateway")?;
    command.env("UPSTREAM", Sdk::Mcpfn.command()?.get_program()).env("ISSUER", &issuer.url);
    let mut client = Client::start(command, Cores::One)?;
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
    let mut memory = Vec::new();
    for caller in 0..200 {
        client.authorize(&issuer.token_for(&format!("user{caller}"))?);
        let head = client.initialize()?;
        ensure!(String::from_utf8_lossy(client.ask(&head, &list)?).contains("up_add_25"));
        memory.push(client.server.memory()?);
    }
    let children = client.server.children()?;
    ensure!(children == 1, "callers who only list left {children} processes");
    Ok([memory[0], memory[199]])
}

/// The gateway's CPU for one change of an upstream's only tool, beside another upstream's `tools`.
pub fn change_beside(tools: usize) -> Result<f64> {
    const CHANGES: usize = 8;
    // The gateway paces an upstream's changes, and this is longer than it ever waits.
    const PAUSE: std::time::Duration = std::time::Duration::from_millis(300);
    let mut command = program("mcpfn", "gateway")?;
    command.env("UPSTREAM", program("mcpfn", "changing")?.get_program());
    command.env("TOOLS_BESIDE", tools.to_string());
    let mut client = Client::start(command, Cores::One)?;
    let head = client.initialize()?;
    let call = |client: &mut Client, name: String| {
        let call =
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}});
        let reply = String::from_utf8_lossy(client.ask(&head, &call.to_string())?);
        ensure!(reply.contains("changed"), "wrong reply: {reply:.500}");
        Ok(())
    };
    std::thread::sleep(10 * PAUSE);
    call(&mut client, format!("beside_same_{}", tools - 1))?;
    let before = client.server.cpu()?;
    // Each call succeeds only if the gateway has taken in the change that the last one made.
    for version in 0..CHANGES {
        call(&mut client, format!("up_version_{version}"))?;
        std::thread::sleep(PAUSE);
    }
    Ok((client.server.cpu()? - before) / CHANGES as f64)
}
