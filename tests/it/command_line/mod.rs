//! A server's own commands, and the lints and manifests behind them.

#[cfg(unix)]
mod commands;
mod contract;
