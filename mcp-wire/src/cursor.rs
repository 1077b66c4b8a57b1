//! A cursor is the last name or URI of its page, so it stays valid on any replica and across
//! changes to the list.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::envelope::Envelope;
use crate::error::RpcError;
use crate::field::Field;

const FORMAT: &str = "1:";

/// The cursor of the page that follows `last_key`.
pub fn after(last_key: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode([FORMAT, last_key].concat())
}

/// The last key that the client has seen, or `None` if it wants the first page.
pub fn last_key(request: &Envelope) -> Result<Option<String>, RpcError> {
    // Some clients send an empty cursor for the first page.
    if matches!(request.raw(Field::Cursor), None | Some(r#""""#)) {
        return Ok(None);
    }
    let cursor = request.require(Field::Cursor)?;
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(&*cursor).unwrap_or_default();
    match str::from_utf8(&bytes).ok().and_then(|text| text.strip_prefix(FORMAT)) {
        Some(key) => Ok(Some(key.to_owned())),
        None => Err(RpcError::invalid_params("This `cursor` is not one that the server gave.")),
    }
}
