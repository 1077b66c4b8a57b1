//! What is measured.

use anyhow::Result;

use crate::call::{Call, Revision};
use crate::server::Sdk;
use crate::{client, dev, events, gateway, hello, login, measure, search};

pub struct Case {
    pub name: &'static str,
    pub title: &'static str,
    pub unit: Unit,
    pub rounds: usize,
    pub plan: Plan,
}

/// How a figure is shown. Every figure is a cost, in seconds or bytes, so less is always better.
#[derive(Clone, Copy)]
pub enum Unit {
    Time,
    Memory,
    FileSize,
}

/// How to take one round's figures.
pub enum Plan {
    /// The same measurement of each of these. The baseline is rmcp.
    Compare(&'static [Sdk], fn(Sdk) -> Result<f64>),
    /// mcpfn against itself: a baseline, then the figure of interest.
    Own(fn() -> Result<[f64; 2]>),
}

const ALL: &[Sdk] = &[Sdk::Floor, Sdk::Rmcp, Sdk::Mcpfn];
const BOTH: &[Sdk] = &[Sdk::Rmcp, Sdk::Mcpfn];
const ROUNDS: usize = 15;

pub const CASES: &[Case] = &[
    Case {
        name: "plain-stdio",
        title: "Plain `fn`, stdio: 64 calls in flight",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::throughput(sdk.typical()?, Revision::Stateless, Call::add("add"))
        }),
    },
    Case {
        name: "plain-round-trip",
        title: "Plain `fn`, stdio: one round trip",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::round_trip(sdk.typical()?, Revision::Stateless, Call::add("add"))
        }),
    },
    Case {
        name: "plain-http",
        title: "Plain `fn`, HTTP: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::http_cpu(sdk.typical()?, Revision::Stateless, Call::add("add"))
        }),
    },
    Case {
        name: "plain-both-cores",
        title: "Plain `fn`, HTTP on both cores: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::http_cpu_on_both_cores(sdk.typical()?, Call::add("add"))
        }),
    },
    Case {
        name: "records",
        title: "100 records as structured data, HTTP: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::http_cpu(sdk.typical()?, Revision::Stateless, Call::records())
        }),
    },
    Case {
        name: "arguments",
        title: "10 kB of nested arguments with bounds, HTTP: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::http_cpu(sdk.typical()?, Revision::Stateless, Call::order())
        }),
    },
    Case {
        name: "read",
        title: "A resource read, stdio: 64 in flight",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::throughput(sdk.typical()?, Revision::Stateless, Call::read(0))
        }),
    },
    Case {
        name: "http-call",
        title: "`async fn`, HTTP, 2026-07-28: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(ALL, |sdk| {
            measure::http_cpu(sdk.command()?, Revision::Stateless, measure::add(sdk))
        }),
    },
    Case {
        name: "http-session",
        title: "`async fn`, HTTP, 2025-11-25: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::http_cpu(sdk.command()?, Revision::Session, measure::add(sdk))
        }),
    },
    Case {
        name: "http-both-cores",
        title: "`async fn`, HTTP on both cores: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::http_cpu_on_both_cores(sdk.command()?, measure::add(sdk))
        }),
    },
    Case {
        name: "http-list",
        title: "A list of 51 tools, HTTP: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::http_cpu(sdk.command()?, Revision::Stateless, Call::list())
        }),
    },
    Case {
        name: "stdio-throughput",
        title: "`async fn`, stdio, 2026-07-28: 64 calls in flight",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(ALL, |sdk| {
            measure::throughput(sdk.command()?, Revision::Stateless, measure::add(sdk))
        }),
    },
    Case {
        name: "stdio-session",
        title: "`async fn`, stdio, 2025-11-25: 64 calls in flight",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::throughput(sdk.command()?, Revision::Session, measure::add(sdk))
        }),
    },
    Case {
        name: "stdio-round-trip",
        title: "`async fn`, stdio, 2026-07-28: one round trip",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(ALL, |sdk| {
            measure::round_trip(sdk.command()?, Revision::Stateless, measure::add(sdk))
        }),
    },
    Case {
        name: "stdio-session-round-trip",
        title: "`async fn`, stdio, 2025-11-25: one round trip",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| {
            measure::round_trip(sdk.command()?, Revision::Session, measure::add(sdk))
        }),
    },
    Case {
        name: "stdio-echo",
        title: "1 MiB echo, stdio",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, measure::echo),
    },
    Case {
        name: "client-stdio",
        title: "Client, stdio, 64 calls in flight: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| client::over_stdio(sdk, 64)),
    },
    Case {
        name: "client-round-trip",
        title: "Client, stdio, one call at a time: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| client::over_stdio(sdk, 1)),
    },
    Case {
        name: "client-http",
        title: "Client, HTTP, 16 calls in flight: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Compare(BOTH, |sdk| client::over_http(sdk, 16)),
    },
    Case {
        name: "start",
        title: "Start to first reply",
        unit: Unit::Time,
        rounds: 101,
        plan: Plan::Compare(ALL, measure::start),
    },
    Case {
        name: "memory-idle",
        title: "Idle memory",
        unit: Unit::Memory,
        rounds: ROUNDS,
        plan: Plan::Compare(ALL, measure::idle_memory),
    },
    Case {
        name: "tool-plain",
        title: "A plain `fn`, against an `async fn`",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(|| measure::against_add(Call::add("plain"))),
    },
    Case {
        name: "tool-structured",
        title: "A structured result, against text",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(|| measure::against_add(Call::add_structured("structured"))),
    },
    Case {
        name: "tool-bounds",
        title: "Arguments with bounds, against none",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(|| measure::against_add(Call::add("bounded"))),
    },
    Case {
        name: "tool-repair",
        title: "`\"7\"` for an integer, against `7`",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(|| measure::against_add(Call::add_quoted("add"))),
    },
    Case {
        name: "jwt",
        title: "An HTTP call with a valid JWT, against one with no authorization: CPU",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(measure::with_jwt),
    },
    Case {
        name: "login",
        title: "An HTTP call with a login's token, against one with no authorization: CPU",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(login::against_none),
    },
    Case {
        name: "gateway",
        title: "A call through the gateway, against one through `mcp-proxy` 0.6: CPU",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(gateway::against_mcp_proxy),
    },
    Case {
        name: "gateway-team",
        title: "A call through the gateway with a rule, a fixed argument and an audit trail, against none: CPU",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(gateway::for_a_team),
    },
    Case {
        name: "gateway-callers",
        title: "The gateway's memory after 200 callers have listed, against one",
        unit: Unit::Memory,
        rounds: 1,
        plan: Plan::Own(gateway::memory_over_callers),
    },
    Case {
        name: "gateway-change",
        title: "A change in a one-tool upstream beside 10,000 tools, against 1,000: CPU",
        unit: Unit::Time,
        rounds: 5,
        plan: Plan::Own(|| Ok([gateway::change_beside(1_000)?, gateway::change_beside(10_000)?])),
    },
    Case {
        name: "events",
        title: "An event to 1,000 streams, against the official TypeScript server: CPU",
        unit: Unit::Time,
        rounds: 5,
        plan: Plan::Own(events::against_typescript),
    },
    Case {
        name: "events-scale",
        title: "An event to 1,000 streams, against 100: CPU",
        unit: Unit::Time,
        rounds: 5,
        plan: Plan::Own(|| Ok([events::ours(100)?, events::ours(1000)?])),
    },
    Case {
        name: "dev",
        title: "From a save to the new reply under `mcpfn dev` with 200 tools, against 10",
        unit: Unit::Time,
        rounds: 1,
        plan: Plan::Own(|| Ok([dev::after_an_edit(10)?, dev::after_an_edit(200)?])),
    },
    Case {
        name: "search",
        title: "A search among 10,000 tools, against FastMCP's",
        unit: Unit::Time,
        rounds: 5,
        plan: Plan::Own(search::against_fastmcp),
    },
    Case {
        name: "scale-tools",
        title: "A call among 5,000 tools, against 50",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(|| Ok([measure::among_tools(50)?, measure::among_tools(5_000)?])),
    },
    Case {
        name: "scale-templates",
        title: "A read among 1,000 templates, against 10",
        unit: Unit::Time,
        rounds: ROUNDS,
        plan: Plan::Own(|| Ok([measure::among_templates(10)?, measure::among_templates(1_000)?])),
    },
    Case {
        name: "memory-calls",
        title: "Memory after 1,000,000 calls, against 100,000",
        unit: Unit::Memory,
        rounds: 1,
        plan: Plan::Own(measure::memory_over_calls),
    },
    Case {
        name: "memory-sessions",
        title: "Memory after 10,000 HTTP `initialize` calls, against before",
        unit: Unit::Memory,
        rounds: 1,
        plan: Plan::Own(measure::memory_over_sessions),
    },
    Case {
        name: "build-debug",
        title: "Hello world with stdio and HTTP: clean debug build, CPU",
        unit: Unit::Time,
        rounds: 1,
        plan: Plan::Compare(BOTH, hello::clean_debug_cpu),
    },
    Case {
        name: "build-time",
        title: "stdio hello world: clean release build, CPU",
        unit: Unit::Time,
        rounds: 1,
        plan: Plan::Compare(BOTH, hello::clean_cpu),
    },
    Case {
        name: "build-size",
        title: "stdio hello world: stripped size",
        unit: Unit::FileSize,
        rounds: 1,
        plan: Plan::Compare(BOTH, hello::stripped_size),
    },
];
