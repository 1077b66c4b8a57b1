//! `config`, `registry` and `bundle`.

use mcpfn_core::Result;

use super::about::About;
use super::action::Shipping;
use super::args::Serving;
use super::{bundle, config, server_json};

pub fn run(about: &About, shipping: &Shipping, serving: &Serving) -> Result<()> {
    match shipping {
        Shipping::Config { host, is_dev: true } => config::for_dev(about, host),
        Shipping::Config { host, .. } => config::run(about, host, serving),
        Shipping::Registry { name, packages } => {
            server_json::run(about, name, packages, serving.public_url.as_deref())
        }
        Shipping::Bundle { path } => bundle::run(about, path),
    }
}
