//! Putting a server together, and watching it run.

// Recording durations allocates.
#[cfg(not(feature = "otel"))]
mod allocations;
mod catalog;
#[cfg(unix)]
mod examples;
#[cfg(unix)]
mod memory_example;
mod middleware;
mod telemetry;
mod tracker_example;
