//! Gives the core a way to send webhooks.

use std::sync::Arc;

use mcpfn_core::setup::{Courier, Parcel, Plan};
use mcpfn_web::webhook::{Sender, key_of};
use mcpfn_wire::shared::BoxFuture;

struct OverHttp(Arc<Sender>);

impl Courier for OverHttp {
    fn host_of(&self, url: &str) -> Result<String, &'static str> {
        Ok(self.0.route(url)?.0.host_str().unwrap_or_default().to_owned())
    }

    fn is_secret(&self, secret: &str) -> bool {
        key_of(secret).is_some()
    }

    fn post(
        &self,
        Parcel { url, secrets, subscription, id, body }: Parcel,
    ) -> BoxFuture<Result<(u16, String), &'static str>> {
        let sender = self.0.clone();
        Box::pin(async move { sender.post(&url, &secrets, [&subscription, &id], body).await })
    }
}

pub(crate) fn add_to(plan: &mut Plan, mut origins: Vec<String>) {
    let given = mcpfn_command::env_var::value_of("MCPFN_WEBHOOK_ORIGINS").unwrap_or_default();
    origins.extend(given.split([',', ' ']).filter(|origin| !origin.is_empty()).map(String::from));
    match Sender::new(&origins) {
        Ok(sender) => plan.settings.courier = Some(Arc::new(OverHttp(Arc::new(sender)))),
        Err(_) => plan.faults.push("an origin for webhooks is `loopback`, or a scheme and a host with no path, as in `http://hooks.internal:8080`".to_owned()),
    }
}
