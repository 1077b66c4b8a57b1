//! What is measured, and what each figure should be.

use anyhow::Result;

use crate::call::{Call, Revision};
use crate::server::Sdk;
use crate::{hello, measure};

pub struct Case {
    pub name: &'static str,
    pub title: &'static str,
    pub unit: Unit,
    pub rounds: usize,
    pub targets: &'static [Target],
    pub plan: Plan,
}

/// How a figure is shown. Every figure is a cost, in seconds or bytes, so less is always better.
#[derive(Clone, Copy)]
pub enum Unit {
    Time,
    /// Seconds per call, shown as calls per second.
    Rate,
    Memory,
    FileSize,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// The baseline costs at least this many times as much.
    Better(f64),
    /// At most this multiple of the baseline.
    AtMost(f64),
    /// At most this multiple of the floor.
    NearFloor(f64),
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
/// "The same", allowing for noise.
const FLAT: &[Target] = &[Target::AtMost(1.1)];

pub const CASES: &[Case] = &[
    Case {
        name: "http-call",
        title: "HTTP `tools/call`, 2026-07-28: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[Target::Better(4.0), Target::NearFloor(2.0)],
        plan: Plan::Compare(ALL, |sdk| {
            measure::http_cpu(sdk, Revision::Stateless, measure::add(sdk))
        }),
    },
    Case {
        name: "http-session",
        title: "HTTP `tools/call`, 2025-11-25: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[Target::Better(3.5)],
        plan: Plan::Compare(BOTH, |sdk| {
            measure::http_cpu(sdk, Revision::Session, measure::add(sdk))
        }),
    },
    Case {
        name: "http-list",
        title: "HTTP `tools/list`: CPU per call",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[Target::Better(4.0)],
        plan: Plan::Compare(BOTH, |sdk| measure::http_cpu(sdk, Revision::Stateless, Call::list())),
    },
    Case {
        name: "stdio-throughput",
        title: "stdio, 2026-07-28: 64 calls in flight",
        unit: Unit::Rate,
        rounds: ROUNDS,
        targets: &[Target::Better(5.0)],
        plan: Plan::Compare(ALL, |sdk| measure::throughput(sdk, Revision::Stateless)),
    },
    Case {
        name: "stdio-session",
        title: "stdio, 2025-11-25: 64 calls in flight",
        unit: Unit::Rate,
        rounds: ROUNDS,
        targets: &[Target::Better(5.0)],
        plan: Plan::Compare(BOTH, |sdk| measure::throughput(sdk, Revision::Session)),
    },
    Case {
        name: "stdio-round-trip",
        title: "stdio, 2026-07-28: one round trip",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[Target::Better(1.3)],
        plan: Plan::Compare(ALL, |sdk| measure::round_trip(sdk, Revision::Stateless)),
    },
    Case {
        name: "stdio-session-round-trip",
        title: "stdio, 2025-11-25: one round trip",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[Target::Better(1.3)],
        plan: Plan::Compare(BOTH, |sdk| measure::round_trip(sdk, Revision::Session)),
    },
    Case {
        name: "stdio-echo",
        title: "stdio: 1 MiB echo",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[Target::Better(1.5)],
        plan: Plan::Compare(BOTH, measure::echo),
    },
    Case {
        name: "start",
        title: "Start to first reply",
        unit: Unit::Time,
        rounds: 101,
        targets: &[Target::AtMost(1.0)],
        plan: Plan::Compare(ALL, measure::start),
    },
    Case {
        name: "memory-idle",
        title: "Idle memory",
        unit: Unit::Memory,
        rounds: ROUNDS,
        targets: &[Target::AtMost(1.0)],
        plan: Plan::Compare(ALL, measure::idle_memory),
    },
    Case {
        name: "tool-plain",
        title: "A plain `fn`, against an `async fn`",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[],
        plan: Plan::Own(|| measure::against_add(Call::add("plain"))),
    },
    Case {
        name: "tool-structured",
        title: "A structured result, against text",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[],
        plan: Plan::Own(|| measure::against_add(Call::add_structured("structured"))),
    },
    Case {
        name: "tool-bounds",
        title: "Arguments with bounds, against none",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[],
        plan: Plan::Own(|| measure::against_add(Call::add("bounded"))),
    },
    Case {
        name: "tool-repair",
        title: "`\"7\"` for an integer, against `7`",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[],
        plan: Plan::Own(|| measure::against_add(Call::add_quoted("add"))),
    },
    Case {
        name: "scale-tools",
        title: "A call among 5,000 tools, against 50",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: FLAT,
        plan: Plan::Own(|| Ok([measure::among_tools(50)?, measure::among_tools(5_000)?])),
    },
    Case {
        name: "scale-templates",
        title: "A read among 1,000 templates, against 10",
        unit: Unit::Time,
        rounds: ROUNDS,
        targets: &[Target::AtMost(1.25)],
        plan: Plan::Own(|| Ok([measure::among_templates(10)?, measure::among_templates(1_000)?])),
    },
    Case {
        name: "memory-calls",
        title: "Memory after 1,000,000 calls, against 100,000",
        unit: Unit::Memory,
        rounds: 1,
        targets: FLAT,
        plan: Plan::Own(measure::memory_over_calls),
    },
    Case {
        name: "memory-sessions",
        title: "Memory after 10,000 HTTP `initialize` calls, against before",
        unit: Unit::Memory,
        rounds: 1,
        targets: FLAT,
        plan: Plan::Own(measure::memory_over_sessions),
    },
    Case {
        name: "build-time",
        title: "stdio hello world: clean release build, CPU",
        unit: Unit::Time,
        rounds: 1,
        targets: &[Target::AtMost(0.7)],
        plan: Plan::Compare(BOTH, hello::clean_cpu),
    },
    Case {
        name: "build-size",
        title: "stdio hello world: stripped size",
        unit: Unit::FileSize,
        rounds: 1,
        targets: &[Target::AtMost(0.7)],
        plan: Plan::Compare(BOTH, hello::stripped_size),
    },
];
