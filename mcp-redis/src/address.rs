//! Reads the URL of one Redis, of a Sentinel's master, or of a Cluster.

use mcpfn_store::backend::StoreError;
use redis::{ConnectionInfo, IntoConnectionInfo};

const FORMS: &str = "the Redis URL must be like redis://:PASSWORD@HOST:6379/0, \
    redis+sentinel://:PASSWORD@HOST:26379,HOST:26379/MASTER/0 or redis+cluster://:PASSWORD@HOST:6379,HOST:6379";

pub(crate) enum Address {
    Single(ConnectionInfo),
    Sentinel {
        sentinels: Vec<ConnectionInfo>,
        master: String,
        /// The password, the database and TLS. Its host is not used.
        node: ConnectionInfo,
    },
    Cluster(Vec<ConnectionInfo>),
}

impl Address {
    /// An error repeats no part of the URL, which may hold a password.
    pub(crate) fn parse(url: &str) -> Result<Address, StoreError> {
        let url = url.trim();
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (scheme, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let hosts = hosts.split(',').map(str::trim);
        match kind {
            "cluster" => {
                let nodes = hosts.map(|host| info(&format!("{scheme}://{login}{host}/{path}")));
                Ok(Address::Cluster(nodes.collect::<Result<_, _>>()?))
            }
            "sentinel" => {
                let (master, database) = path.split_once('/').unwrap_or((path, ""));
                if master.is_empty() {
                    return Err(StoreError::setup(format!("{FORMS} (the master has no name)")));
                }
                let sentinels = hosts.map(|host| sentinel(scheme, host, query));
                Ok(Address::Sentinel {
                    sentinels: sentinels.collect::<Result<_, _>>()?,
                    master: master.to_owned(),
                    node: info(&format!("{scheme}://{login}master/{database}"))?,
                })
            }
            _ => info(url).map(Address::Single),
        }
    }

    pub(crate) fn database(&self) -> i64 {
        match self {
            Address::Single(node) | Address::Sentinel { node, .. } => node.redis_settings().db(),
            Address::Cluster(_) => 0,
        }
    }
}

/// Sentinels have logins of their own, and a port of their own.
fn sentinel(scheme: &str, host: &str, query: &str) -> Result<ConnectionInfo, StoreError> {
    let port = if host.ends_with(']') || !host.contains(':') { ":26379" } else { "" };
    let info = info(&format!("{scheme}://{host}{port}"))?;
    let mut settings = info.redis_settings().clone();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        settings = match &*name {
            "sentinel_username" => settings.set_username(value),
            "sentinel_password" => settings.set_password(value),
            _ => {
                return Err(StoreError::setup(format!(
                    "{FORMS} (only `sentinel_username` and `sentinel_password` may follow the `?`)"
                )));
            }
        };
    }
    Ok(info.set_redis_settings(settings))
}

fn info(url: &str) -> Result<ConnectionInfo, StoreError> {
    let wants_tls = url.starts_with("rediss:") || url.starts_with("valkeys:");
    #[cfg(feature = "tls")]
    if wants_tls {
        // The redis crate leaves the choice to rustls, which panics if the program has two. This
        // fails, and does no harm, if the program has chosen.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }
    let info =
        url.into_connection_info().map_err(|error| match wants_tls && !cfg!(feature = "tls") {
            true => StoreError::setup(format!(
                "TLS to Redis needs mcpfn's `redis-tls` feature ({error})"
            )),
            false => StoreError::setup(format!("{FORMS} ({error})")),
        })?;
    // Telling Redis the library's name would need one more permission.
    let settings = info.redis_settings().clone().set_skip_set_lib_name();
    Ok(info.set_redis_settings(settings))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentinel_url_has_two_logins() {
        let url = "redis+sentinel://al:a%40b@one,two:7/main/3?sentinel_password=s";
        let Ok(Address::Sentinel { sentinels, master, node }) = Address::parse(url) else {
            panic!()
        };
        let hosts: Vec<_> = sentinels.iter().map(|info| info.addr().to_string()).collect();
        assert_eq!((hosts.join(" ").as_str(), master.as_str()), ("one:26379 two:7", "main"));
        assert_eq!(sentinels[1].redis_settings().password(), Some("s"));
        let settings = node.redis_settings();
        assert_eq!(
            (settings.username(), settings.password(), settings.db()),
            (Some("al"), Some("a@b"), 3)
        );
    }

    #[test]
    fn no_error_repeats_the_password() {
        let mut random = fastrand::Rng::with_seed(24);
        let pieces = ["/", "?", ",", "@", ":", "[", "é", "host", "7", "+", "#"];
        for _ in 0..3000 {
            let kind = random.choice(["", "+cluster", "+sentinel", "+other"]).unwrap();
            let rest: String =
                (0..random.usize(..7)).map(|_| random.choice(pieces).unwrap()).collect();
            if let Err(why) = Address::parse(&format!("redis{kind}://:hunter2{rest}")) {
                assert!(!why.to_string().contains("hunter2"), "{why}");
            }
        }
    }
}
