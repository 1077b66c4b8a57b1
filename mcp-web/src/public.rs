//! Requests to a URL that a stranger has named, which must be at a public address.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use ip_network::{Ipv4Network, Ipv6Network};
use reqwest::Url;
use reqwest::dns::{Name, Resolve, Resolving};

use crate::http::{Web, is_loopback};

/// It connects to no name that has an address which is not public. Check a URL with [`may_be_public`] too.
pub fn web() -> Web {
    // A proxy would look the name up itself.
    Web::built_by(|builder| builder.no_proxy().dns_resolver(Arc::new(PublicOnly)).build())
}

/// False if its host is loopback, or an address that is not public.
pub fn may_be_public(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    !is_loopback(url) && host.parse().ok().is_none_or(is_public)
}

/// The addresses that it checks are the very ones that are then connected to.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let all = Vec::from_iter(tokio::net::lookup_host((name.as_str(), 0)).await?);
            if !all.iter().map(SocketAddr::ip).all(is_public) {
                return Err("the name has an address that is not public".into());
            }
            Ok(Box::new(all.into_iter()) as _)
        })
    }
}

/// Whether the whole internet can route to it.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => Ipv4Network::from(address).is_global() && !address.is_multicast(),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address in them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            // Teredo does too, and nothing serves through it.
            [0x2001, 0, ..] => false,
            [first, ..] => first >> 13 == 1 && Ipv6Network::from(address).is_global(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_for_this_machine_is_not_resolved() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let resolved = runtime.block_on(PublicOnly.resolve("localhost".parse().unwrap()));
        assert!(resolved.err().unwrap().to_string().contains("not public"));
    }
}
