//! The Events extension. All three ways of delivery read a subscriber's events from a `Feed`.

#[cfg(feature = "webhooks")]
pub(crate) mod delivery;
mod feed;
pub(super) mod methods;
mod recalled;
mod stream;
#[cfg(feature = "webhooks")]
mod webhook;
#[cfg(feature = "webhooks")]
mod webhook_methods;
