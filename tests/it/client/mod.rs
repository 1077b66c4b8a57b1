//! `mcpfn::client`, against our own server and against scripted ones that are untidy.

#[cfg(unix)]
mod agents;
mod children;
mod oauth;
mod older;
mod own_server;
mod streams;
mod untidy;
