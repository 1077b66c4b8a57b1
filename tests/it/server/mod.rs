//! Putting a server together, and watching it run.

// Recording durations allocates.
#[cfg(not(feature = "otel"))]
mod allocations;
mod catalog;
#[cfg(unix)]
mod examples;
#[cfg(unix)]
mod memory_example;
mod lifecycle;
mod middleware;
mod nested_calls;
mod replacing;
mod telemetry;
mod tracker_example;
mod test_client;
mod visibility;
