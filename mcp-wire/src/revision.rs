//! Everything that differs between revisions of the protocol is decided here.

use std::fmt;

use crate::method::Method;

/// A version of the Model Context Protocol, named by its date. A server serves all of them.
///
/// ```
/// use mcpfn::Revision;
///
/// assert_eq!(Revision::V2025_06_18.as_str(), "2025-06-18");
/// assert!(Revision::V2025_06_18 < Revision::LATEST);
/// assert_eq!(Revision::ALL.last(), Some(&Revision::LATEST));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Revision {
    /// `2024-11-05`
    V2024_11_05,
    /// `2025-03-26`
    V2025_03_26,
    /// `2025-06-18`
    V2025_06_18,
    /// `2025-11-25`
    V2025_11_25,
    /// `2026-07-28`
    V2026_07_28,
}

use Revision::*;

impl Revision {
    /// Every revision that is served, oldest first.
    pub const ALL: &[Revision] = &[V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28];

    /// The newest revision that is served.
    pub const LATEST: Revision = V2026_07_28;

    /// The revision's date, as it is written on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            V2024_11_05 => "2024-11-05",
            V2025_03_26 => "2025-03-26",
            V2025_06_18 => "2025-06-18",
            V2025_11_25 => "2025-11-25",
            V2026_07_28 => "2026-07-28",
        }
    }
}

/// What a client speaks if it never says. The specification names it for HTTP.
pub const UNSTATED: Revision = V2025_03_26;

impl Revision {
    /// The revision with this date, such as `2025-06-18`.
    pub fn parse(date: &str) -> Option<Revision> {
        Self::ALL.iter().rev().copied().find(|revision| revision.as_str() == date)
    }

    /// Whether each request says who is asking, in place of a handshake. Such a revision also
    /// types its results, carries cache hints, and is asked questions through results.
    pub fn is_stateless(self) -> bool {
        self >= V2026_07_28
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The date of each revision, latest first.
pub fn supported_dates() -> Vec<&'static str> {
    Revision::ALL.iter().rev().map(|revision| revision.as_str()).collect()
}

/// The answer to an `initialize` that asks for `date`.
pub fn negotiate(date: &str) -> Revision {
    Revision::parse(date).filter(|revision| !revision.is_stateless()).unwrap_or(V2025_11_25)
}

/// What differs between revisions.
#[doc(hidden)]
pub trait RevisionFeatures {
    fn has_method(self, method: Method) -> bool;
    fn has_batches(self) -> bool;
    fn has_audio(self) -> bool;
    fn has_resource_links(self) -> bool;
    fn has_multi_select(self) -> bool;
    fn has_titled_options(self) -> bool;
    /// Whether a stream may start with an event that has an id and no message.
    fn has_primed_streams(self) -> bool;
    fn has_elicitation_ids(self) -> bool;
}

impl RevisionFeatures for Revision {
    fn has_method(self, method: Method) -> bool {
        use Method::*;
        match method {
            Initialize | Ping | SetLevel | Subscribe | Unsubscribe => !self.is_stateless(),
            Listen | GetTask | UpdateTask | CancelTask => self.is_stateless(),
            _ => true,
        }
    }

    fn has_batches(self) -> bool {
        self <= V2025_03_26
    }

    fn has_audio(self) -> bool {
        self >= V2025_03_26
    }

    fn has_resource_links(self) -> bool {
        self >= V2025_06_18
    }

    fn has_multi_select(self) -> bool {
        self >= V2025_11_25
    }

    fn has_titled_options(self) -> bool {
        self >= V2025_11_25
    }

    fn has_primed_streams(self) -> bool {
        self == V2025_11_25
    }

    fn has_elicitation_ids(self) -> bool {
        self == V2025_11_25
    }
}
