//! The Skills extension: a skill is a folder of resources, which its SKILL.md stands for.

use serde_json::Value;

use super::item::Item;

/// What makes a resource a file of a skill.
pub struct SkillFile {
    /// For a SKILL.md, the skill's entry in `skills/list`.
    pub entry: Option<Value>,
    /// A copy of the SKILL.md of the skill that it lies in. Whatever hides that hides this too.
    pub head: Option<Item>,
}
