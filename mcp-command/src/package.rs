//! What Cargo.toml says of the program that calls `server!`.

/// A field that Cargo.toml lacks is empty.
#[derive(Clone, Copy, Default)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    pub description: &'static str,
    /// With `:` between them.
    pub authors: &'static str,
    pub license: &'static str,
    pub homepage: &'static str,
    pub repository: &'static str,
    /// The README's path within `folder`.
    pub readme: &'static str,
    /// Only a debug build knows this, so that a release does not depend on where it was built.
    pub folder: &'static str,
}
