//! Why a server cannot be served over HTTP as it is set up.

mcpfn_wire::error_enum! {
    /// Each says the one change that mends it.
    pub enum SetupError {
        Unprotected { place: String } => "anyone who can reach {place} could use every tool. Set MCPFN_TOKEN to a long random secret, or give the server an `Auth`. To serve anyone on purpose, pass `--no-auth` or give it `Auth::none()`",
        Store { why: String } => "{why}",
        TwoAuths => "`Options::auth` was given two `Auth`s, and one would be dropped; give one, or join them with `or`",
        AuthAndNone => "the server has an `Auth`, which `--no-auth` or `Auth::none()` would drop; remove one of the two",
        NoneJoined => "`Auth::none()` would let in everyone, so it cannot be joined with `or`",
        InAuth { advice: String } => "{advice}",
        PrefixesNeeded { calls: String } => "all but one of the `Auth`s that `or` joins need a subject prefix, or two users with one id would share their data. To keep the subjects that they have had in this order, call {calls}",
        PrefixesOverlap { longer: String, shorter: String } => "the subject prefix {longer:?} starts with {shorter:?}, so two users could get one subject; end each with its own mark, as in \"keys#\"",
        NoPublicUrl => "OAuth needs the endpoint's URL: set `--public-url` or `http::Options::public_url`",
        TwoIntrospections => "only one issuer can have `Auth::introspection`, or each would be shown the other's tokens",
        InsecureIssuer { issuer: String } => "the issuer's URL `{issuer}` must be https, unless it is on loopback",
        OriginWithoutScheme { origin: String } => "the origin `{origin}` needs its scheme, as in https://{origin}",
        PublicUrl { text: String } => "`{text}` must be a URL such as https://example.com/mcp, with no query",
    }
}
