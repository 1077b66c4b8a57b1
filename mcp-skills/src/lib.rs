//! Reads and checks a folder of [Agent Skills](https://agentskills.io/specification), for
//! [mcpfn](https://docs.rs/mcpfn). Depend on `mcpfn`, not on this crate.
//!
//! The `skills!` macro uses it while a program is built, and `Skills::from_dir` while one runs, so
//! both hold a folder to the same rules.

mod error;
mod folder;
mod front_matter;

pub use error::SkillError;
pub use folder::{Found, find};
pub use front_matter::{Document, SKILL_FILE};
