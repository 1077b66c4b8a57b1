//! An `openapi` entry. Its tools are those of a server in this process, so all that holds for an upstream
//! holds for it.

use std::path::Path;

use super::fault::{Fault, fault};
use crate::caller_name::Text;
use crate::upstream::Upstream;

#[derive(Clone, Default)]
pub(super) struct Api {
    /// A path or a URL.
    pub document: Option<String>,
    pub base_url: Option<String>,
    pub credentials: Vec<(String, String)>,
}

#[cfg(not(feature = "openapi"))]
impl Api {
    pub(super) fn into_upstream(
        self,
        _: &Path,
        _: Vec<(String, Text)>,
        _: Vec<String>,
    ) -> Result<Upstream, Fault> {
        fault("openapi", "an `openapi` entry needs mcpfn's `openapi` feature")
    }
}

#[cfg(feature = "openapi")]
mod serving {
    use mcpfn_client::ClientBuilder;
    use mcpfn_core::setup::Plan;
    use mcpfn_core::{Error, Result, Server};
    use mcpfn_openapi::OpenApi;
    use serde_json::json;
    use sha2::{Digest, Sha256};

    use super::*;

    const PIPE_SIZE: usize = 64 << 10;

    impl Api {
        pub(in crate::file) fn into_upstream(
            self,
            workspace: &Path,
            headers: Vec<(String, Text)>,
            mut secrets: Vec<String>,
        ) -> Result<Upstream, Fault> {
            if headers.iter().any(|(_, value)| value.names_caller()) {
                return fault(
                    "headers",
                    "an `openapi` entry is the same for all callers, so it cannot have `${caller}`",
                );
            }
            let headers = Vec::from_iter(
                headers.into_iter().map(|(name, value)| (name, value.for_caller(None))),
            );
            let document = self.document.clone().unwrap_or_default();
            secrets.extend(crate::secrets::in_url(&document));
            secrets.extend(
                headers
                    .iter()
                    .chain(&self.credentials)
                    .filter_map(|(_, value)| Some(value.split_whitespace().last()?.to_owned())),
            );
            let is_url = document.starts_with("http://") || document.starts_with("https://");
            let path = workspace.join(&document);
            // A fault in a file is then a fault of the entry, and a change to it is a change of the entry.
            let local =
                (!is_url).then(|| self.server(OpenApi::from_file(&path)?, &headers)).transpose();
            let local = local.or_else(|why| fault("openapi", why))?;
            let connect = move |builder: ClientBuilder| {
                let (api, headers, local, document) =
                    (self.clone(), headers.clone(), local.clone(), document.clone());
                async move {
                    let server = match local {
                        Some(server) => server,
                        None => api.server(OpenApi::fetch(&document).await?, &headers)?,
                    };
                    let ((to_server, input), (output, from_server)) =
                        (tokio::io::duplex(PIPE_SIZE), tokio::io::duplex(PIPE_SIZE));
                    tokio::spawn(mcpfn_stdio::serve_on(server, input, output));
                    Ok::<_, Error>(builder.connect_on(from_server, to_server).await?)
                }
            };
            let mut upstream = Upstream::new(connect).shared();
            upstream.secrets = secrets.into_iter().collect();
            upstream.fingerprint =
                hex::encode(Sha256::digest(std::fs::read(path).unwrap_or_default()));
            Ok(upstream)
        }

        fn server(&self, api: OpenApi, headers: &[(String, String)]) -> Result<Server> {
            let api = self.base_url.iter().fold(api, OpenApi::base_url);
            let api =
                headers.iter().fold(api, |api, (name, value)| api.header(name, value.as_str()));
            let api = self
                .credentials
                .iter()
                .fold(api, |api, (name, value)| api.credential(name, value.as_str()));
            let mut plan = Plan {
                items: mcpfn_openapi::into_tools(api).map_err(Error::msg)?,
                ..Plan::default()
            };
            plan.settings.info = json!({"name": "openapi", "version": ""});
            Ok(plan.build()?)
        }
    }
}
