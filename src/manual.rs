//! The manual. Start with the [`tutorial`], and then read the [`guide`].
//!
//! These modules hold no code, and exist only in the documentation.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[doc = mcpfn_macros::manual_page!($path)]
        pub mod $name {}
    )*};
}

pages! {
    tutorial "docs/tutorial.md"
    guide "docs/guide.md"
    state "docs/state.md"
    attributes "docs/attributes.md"
    schemas "docs/schemas.md"
    conversations "docs/conversations.md"
    events "docs/events.md"
    protocol "docs/protocol.md"
    command_line "docs/command-line.md"
    dev "docs/dev.md"
    inspector "docs/inspector.md"
    hosts "docs/hosts.md"
    testing "docs/testing.md"
    http "docs/http.md"
    authorization "docs/authorization.md"
    login "docs/login.md"
    security "docs/security.md"
    deployment "docs/deployment.md"
    shipping "docs/shipping.md"
    client "docs/client.md"
    gateway "docs/gateway.md"
    gateway_file "docs/gateway-file.md"
    team "docs/team.md"
    openapi "docs/openapi.md"
    large "docs/large.md"
    apps "docs/apps.md"
    skills "docs/skills.md"
    extending "docs/extending.md"
    limits "docs/limits.md"
    performance "docs/performance.md"
    architecture "docs/architecture.md"
    migrating "docs/migrating.md"
    stability "docs/stability.md"
    examples "examples/README.md"
    changelog "CHANGELOG.md"
    contributing "CONTRIBUTING.md"
}
