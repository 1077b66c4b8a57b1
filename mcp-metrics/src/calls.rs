//! Counts and times the calls.

use std::collections::HashSet;
use std::io;
use std::sync::Mutex;

use mcpfn_core::catalog::{Health, UpstreamState};
use mcpfn_core::setup::{Observed, Observer};
use mcpfn_wire::json::shorten;
use mcpfn_wire::kind::word_for;
use mcpfn_wire::shared::lock;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder,
};

/// An upstream can keep making up names, so those past this many count as one.
const MOST_ITEMS: usize = 1000;
const LONGEST_LABEL: usize = 128;
const SECONDS: [f64; 11] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];

/// A server's metrics.
pub struct Calls {
    counts: IntCounterVec,
    durations: HistogramVec,
    items: Mutex<HashSet<String>>,
}

impl Calls {
    /// It has counted nothing.
    pub fn new() -> prometheus::Result<Calls> {
        let counts = Opts::new(
            "mcpfn_calls_total",
            "Calls of tools, reads of resources and gets of prompts.",
        );
        let durations = HistogramOpts::new("mcpfn_call_duration_seconds", "How long they took.");
        Ok(Calls {
            counts: IntCounterVec::new(counts, &["kind", "item", "upstream", "outcome"])?,
            durations: HistogramVec::new(durations.buckets(SECONDS.into()), &["kind", "upstream"])?,
            items: Mutex::default(),
        })
    }

    /// In Prometheus's text format.
    pub(crate) fn text(&self, upstreams: &[Health]) -> prometheus::Result<String> {
        let registry = Registry::new();
        registry.register(Box::new(self.counts.clone()))?;
        registry.register(Box::new(self.durations.clone()))?;
        type Read = fn(&Health) -> usize;
        let gauges: [(&str, &str, Read); 4] = [
            ("up", "0 while it is down or starting, and otherwise 1.", |one| {
                matches!(one.state, UpstreamState::Up | UpstreamState::Idle).into()
            }),
            ("tools", "Its tools that are served.", |one| one.tools),
            ("connections", "Its processes or connections.", |one| one.connections),
            ("faults", "What is wrong with its items, or with the rules for them.", |one| {
                one.faults.len()
            }),
        ];
        for (name, help, read) in gauges {
            let gauge =
                IntGaugeVec::new(Opts::new(format!("mcpfn_upstream_{name}"), help), &["upstream"])?;
            upstreams
                .iter()
                .for_each(|one| gauge.with_label_values(&[&one.name]).set(read(one) as i64));
            registry.register(Box::new(gauge))?;
        }
        TextEncoder::new().encode_to_string(&registry.gather())
    }

    fn has_room_for(&self, item: &str) -> bool {
        let mut items = lock(&self.items);
        items.contains(item) || (items.len() < MOST_ITEMS && items.insert(item.to_owned()))
    }
}

impl Observer for Calls {
    fn check(&self) -> io::Result<()> {
        Ok(())
    }

    fn record(&self, call: &Observed) -> io::Result<()> {
        let item = shorten(call.item.unwrap_or_default(), LONGEST_LABEL);
        let item = if self.has_room_for(&item) { &item } else { "(other)" };
        let (kind, upstream) = (word_for(call.kind), call.upstream.unwrap_or_default());
        self.counts.with_label_values(&[kind, item, upstream, call.outcome.as_str()]).inc();
        self.durations.with_label_values(&[kind, upstream]).observe(call.duration.as_secs_f64());
        Ok(())
    }
}
