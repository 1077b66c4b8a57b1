//! The URL at which clients reach a server, as the commands print it.

use std::net::IpAddr;

pub(super) fn with_path(url: &str) -> String {
    let trimmed = url.trim_end_matches('/');
    if trimmed.matches('/').count() > 2 { url.to_owned() } else { format!("{trimmed}/mcp") }
}

/// False if the URL is not HTTPS, or plainly leads to this machine or a private network.
pub(super) fn may_be_public(url: &str) -> bool {
    let url = url.to_ascii_lowercase();
    let Some(rest) = url.strip_prefix("https://") else { return false };
    let host = match rest.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => rest.split([':', '/']).next(),
    };
    let host = host.unwrap_or_default();
    match host.parse() {
        Ok(IpAddr::V4(ip)) => !(ip.is_loopback() || ip.is_private() || ip.is_link_local()),
        Ok(IpAddr::V6(ip)) => {
            !(ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local())
        }
        Err(_) => host.contains('.') && !host.ends_with(".localhost") && !host.ends_with(".local"),
    }
}
