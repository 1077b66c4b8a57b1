//! What a server has said of itself.

use mcpfn_wire::definition::ServerCapabilities;
use mcpfn_wire::revision::Revision;
use serde_json::Value;

use crate::reply::Reply;
use crate::util::{field, member};

pub(crate) struct Agreement {
    pub revision: Revision,
    pub info: Value,
    pub capabilities: Value,
    pub offered: ServerCapabilities,
    pub instructions: Option<String>,
}

impl Agreement {
    /// From the result of `server/discover` or `initialize`.
    pub(crate) fn read(revision: Revision, reply: &Reply) -> Agreement {
        let result = reply.json();
        let in_meta = member(result, "_meta")
            .and_then(|meta| field(meta, "io.modelcontextprotocol/serverInfo"));
        Agreement {
            revision,
            info: in_meta.or_else(|| field(result, "serverInfo")).unwrap_or_default(),
            capabilities: field(result, "capabilities").unwrap_or_default(),
            offered: field(result, "capabilities").unwrap_or_default(),
            instructions: field(result, "instructions"),
        }
    }
}
