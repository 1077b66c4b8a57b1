//! Opens the store of a server that is about to serve for real.

use mcpfn_store::backend::StoreError;

use super::server::Server;
use crate::store::seal::Keys;

const NOT_DURABLE: &str = "a task with `resume` needs a store that outlives the process. Turn on mcpfn's \
    `sqlite` feature, or give the server a Redis. If the tool is added at run time, also call `.sqlite(path)`";

/// A server that is only tested or described never comes here. It may be called again.
pub fn open_store(server: &Server) -> Result<(), StoreError> {
    let Some(replicas) = &server.bus().replicas else {
        let is_enough = !server.capabilities().has_resumable_tasks();
        return if is_enough { Ok(()) } else { Err(StoreError::setup(NOT_DURABLE)) };
    };
    if let Some(key) = replicas.open.as_ref().map_or(Ok(None), |open| open())? {
        server.keys().replace_with(Keys::new(Some(&key)).map_err(StoreError::setup)?);
    }
    Ok(())
}
