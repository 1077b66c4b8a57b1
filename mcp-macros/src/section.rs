//! The `# Arguments` section of a doc comment, whose list describes the parameters.

use crate::prose::heading;

const TITLES: [&str; 3] = ["Arguments", "Parameters", "Args"];

/// A description, with the entries for its parameters taken out.
#[derive(Debug, PartialEq)]
pub(crate) struct Divided {
    pub description: String,
    /// Each parameter's name, and what is said of it.
    pub entries: Vec<(String, String)>,
}

/// An entry that names no parameter stays in the description, so that the model still reads it.
pub(crate) fn divide(description: &str, is_parameter: impl Fn(&str) -> bool) -> Divided {
    let mut kept: Vec<&str> = Vec::new();
    let mut entries: Vec<(String, String)> = Vec::new();
    // Where the section's heading is in `kept`, and its level.
    let mut section: Option<(usize, usize)> = None;
    let mut is_in_entry = false;
    let mut is_in_code = false;
    let mut follows_blank = false;
    for line in description.lines() {
        is_in_code ^= line.trim_start().starts_with("```");
        if let Some((level, title)) = heading(line).filter(|_| !is_in_code) {
            if let Some((start, _)) = section.take_if(|(_, outer)| level <= *outer) {
                end_section(&mut kept, start);
            }
            section = section.or(TITLES.contains(&title).then_some((kept.len(), level)));
            is_in_entry = false;
        }
        let continues = line.starts_with(' ') || !(follows_blank || is_bullet(line));
        follows_blank = line.trim().is_empty();
        let entry = entry(line).filter(|(name, _)| section.is_some() && is_parameter(name));
        match (entry, entries.last_mut()) {
            _ if follows_blank && is_in_entry => {}
            (_, Some((_, text))) if is_in_entry && continues => text.extend([" ", line.trim()]),
            (Some((name, text)), _) if !is_in_code => {
                entries.push((name.to_owned(), text.to_owned()));
                is_in_entry = true;
            }
            _ => {
                let needs_gap = is_in_entry && !is_bullet(line) && kept.last() != Some(&"");
                kept.extend(needs_gap.then_some(""));
                kept.push(line);
                is_in_entry = false;
            }
        }
    }
    if let Some((start, _)) = section {
        end_section(&mut kept, start);
    }
    entries.iter_mut().for_each(|(_, text)| *text = text.trim().to_owned());
    Divided { description: kept.join("\n").trim().to_owned(), entries }
}

/// Drops the heading at `start` if nothing is left under it.
fn end_section(kept: &mut Vec<&str>, start: usize) {
    if kept[start + 1..].iter().all(|line| line.trim().is_empty()) {
        kept.truncate(start);
    }
}

fn is_bullet(line: &str) -> bool {
    ["* ", "- ", "+ "].iter().any(|bullet| line.trim_start().starts_with(bullet))
}

/// The name and the text of a line such as ``* `id` - The issue.`` or `- **id**: The issue.`
fn entry(line: &str) -> Option<(&str, &str)> {
    let rest = line.trim_start().get(2..).filter(|_| is_bullet(line))?;
    let rest = rest.trim_start_matches([' ', '`', '*']).trim_start_matches("r#");
    let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
    let (name, after) = rest.split_at(end);
    let after = after.trim_start_matches(['`', '*']).trim_start();
    let text = after.strip_prefix(['-', ':', '–', '—']).unwrap_or(after);
    Some((
        name,
        text.strip_prefix("**").filter(|rest| rest.starts_with(' ')).unwrap_or(text).trim(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divided(text: &str) -> Divided {
        divide(text, |name| ["id", "type"].contains(&name))
    }

    #[test]
    fn entries_leave_the_description_in_any_usual_spelling() {
        for list in [
            "* `id` - The issue,\n  by number.\n* `r#type` - Its kind.",
            "- id: The issue,\nby number.\n\n- **type**: Its kind.",
            "+ `id` — The issue, by number.\n+ **type:** Its kind.",
        ] {
            let found = divided(&format!("Edit.\n\n# Arguments\n\n{list}\n\n# Notes\n\nKept."));
            assert_eq!(found.description, "Edit.\n\n# Notes\n\nKept.");
            let entries = [("id", "The issue, by number."), ("type", "Its kind.")];
            assert_eq!(found.entries, entries.map(|(name, text)| (name.into(), text.into())));
        }
    }

    #[test]
    fn what_describes_no_parameter_stays() {
        let found = divided("Edit.\n\n# Arguments\n\n* `id` - One.\n* `old` - Two.\n\nThree.");
        assert_eq!(found.description, "Edit.\n\n# Arguments\n\n* `old` - Two.\n\nThree.");
        for text in ["* `id` - Not in the section.", "```\n# Arguments\n* id: code\n```"] {
            assert_eq!(divided(text), Divided { description: text.into(), entries: Vec::new() });
        }
    }

    #[test]
    fn no_word_of_any_comment_is_lost() {
        let pieces =
            ["# Arguments\n", "# B\n", "* ", "`id`", " - ", "\n", "  ", "é", "```", "word"];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..14)).map(|_| random.choice(pieces).unwrap()).collect();
            let Divided { description, entries } = divided(&text);
            let all = entries.into_iter().fold(description, |all, (_, text)| all + &text);
            assert_eq!(all.matches("word").count(), text.matches("word").count(), "{text:?}");
        }
    }
}
