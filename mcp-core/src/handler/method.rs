//! The shim around the function of a method of the server's own.

use std::sync::Arc;

use mcpfn_schema::fault::Faults;
use mcpfn_wire::finite;
use mcpfn_wire::weight::Prices;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments::explain;
use super::kept;
use crate::base::error::{Error, Result, argument_error};
use crate::model::ctx::Ctx;
use crate::model::signature::Function;

/// The same bound as on any other `params`, which may become a tree.
const MAX_PARAMS_SIZE: usize = 1 << 20;

/// Gives `function` the request's `params`, and makes JSON of what it returns.
pub fn method<P, F, R>(function: impl Fn(Ctx, P) -> F + Send + Sync + 'static) -> Function<Value>
where
    P: DeserializeOwned,
    F: Future<Output = Result<R>> + Send + 'static,
    R: Serialize,
{
    Arc::new(move |ctx| {
        let running =
            kept::read_for(ctx.request(), || params(&ctx)).map(|params| function(ctx, params));
        Box::pin(async {
            let written = finite::write(&running?.await?);
            Ok(written.map_err(|fault| Error::unwritable("The result", fault))?.json.parse()?)
        })
    })
}

fn params<P: DeserializeOwned>(ctx: &Ctx) -> Result<P> {
    let raw = ctx.request().envelope.params_without("_meta");
    if raw.len() > MAX_PARAMS_SIZE {
        return Err(Error::invalid_arguments("`params` may have at most 1 MiB."));
    }
    let allowed = ctx.request().make_room_to_parse("`params`", Prices::TREE.of(&raw));
    allowed.map_err(|error| Error::invalid_arguments(error.message))?;
    let error = match serde_json::from_str(&raw) {
        Ok(params) => return Ok(params),
        Err(error) => error,
    };
    // No parameters are `{}` on the wire, and `()` in Rust.
    if raw == "{}"
        && let Ok(unit) = serde_json::from_str("null")
    {
        return Ok(unit);
    }
    let mut faults = Faults::default();
    explain(&mut faults, "", &raw, &error);
    Err(argument_error(&faults))
}
