//! Small helpers that the whole crate shares.

/// Its error is shown to the developer, and nothing else is done with it.
pub(crate) type Result<T, E = mcpfn_client::BoxError> = std::result::Result<T, E>;

/// 128 random bits, in hex.
pub(crate) fn random_id() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}
