//! Reads the address that `--http` takes.

/// A bare port means loopback.
pub fn with_host(address: &str) -> String {
    let port = address.trim().trim_start_matches(':').parse::<u16>();
    port.map_or_else(|_| address.trim().to_owned(), |port| format!("127.0.0.1:{port}"))
}
