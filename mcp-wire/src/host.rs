//! Tells whether a URL's host is this machine.

use std::net::IpAddr;

/// Whether `host` is `localhost` or a loopback address. An IPv6 address may be in brackets.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The address that `--http` takes. A bare port means loopback.
pub fn with_host(address: &str) -> String {
    let port = address.trim().trim_start_matches(':').parse::<u16>();
    port.map_or_else(|_| address.trim().to_owned(), |port| format!("127.0.0.1:{port}"))
}
