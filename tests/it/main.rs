//! The integration tests, in one binary so that they link once.

// Recording durations allocates.
#[cfg(not(feature = "otel"))]
mod allocations;
mod arguments;
mod backends;
mod catalog;
mod contract;
mod conversations;
mod corpus;
mod formats;
mod middleware;
mod protocol;
mod returns;
mod schemas;
mod support;
mod tasks;
mod templates;

mod auth;
#[cfg(unix)]
mod cli;
#[cfg(unix)]
mod examples;
mod http;
#[cfg(all(unix, feature = "oauth"))]
mod oauth;
#[cfg(all(unix, feature = "redis"))]
mod replicas;
#[cfg(unix)]
mod stdio;
mod telemetry;

#[path = "../fixture/notes.rs"]
mod notes;
#[path = "../fixture/unruly.rs"]
mod unruly;
