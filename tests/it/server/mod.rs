//! Putting a server together, and watching it run.

// Recording durations allocates.
mod allocations;
mod apps;
#[cfg(not(feature = "otel"))]
mod audit;
mod catalog;
mod everyday;
#[cfg(unix)]
mod examples;
mod lifecycle;
#[cfg(unix)]
mod memory_example;
mod middleware;
mod nested_calls;
mod paging;
mod replacing;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "skills")]
mod skills;
mod team_api_example;
mod telemetry;
mod test_client;
mod transforms;
mod visibility;
