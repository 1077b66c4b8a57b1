//! Takes out of a doc comment what is only for readers of Rust: the sections on errors, panics and
//! safety, doctests, and links to other items.

const RUST_SECTIONS: [&str; 3] = ["Errors", "Panics", "Safety"];
/// What may follow the fence of a block that rustdoc takes for Rust.
const RUST_TAGS: [&str; 7] =
    ["rust", "ignore", "no_run", "should_panic", "compile_fail", "edition", "standalone_crate"];
/// How a line of a doctest starts.
const RUST_STARTS: [&str; 5] = ["let ", "use ", "fn ", "# use ", "# fn "];

pub(crate) fn prose(comment: &str) -> String {
    let mut kept = Kept::default();
    // The level of the heading whose section is being left out.
    let mut left_out: Option<usize> = None;
    let mut lines = comment.lines();
    while let Some(line) = lines.next() {
        if let Some(block) = CodeBlock::starting_at(line, &mut lines) {
            if left_out.is_some() || block.is_doctest() {
                kept.skip();
            } else {
                block.lines.iter().for_each(|line| kept.lines.push((*line).to_owned()));
            }
            continue;
        }
        if let Some((level, title)) = heading(line) {
            kept.end_section(level);
            if left_out.is_none_or(|outer| level <= outer) {
                left_out = RUST_SECTIONS.contains(&title).then_some(level);
            }
        }
        if left_out.is_some() || defines_link_to_item(line) {
            kept.skip();
        } else {
            kept.push(without_links(line));
        }
    }
    kept.end_section(0);
    kept.lines.join("\n").trim().to_owned()
}

#[derive(Default)]
struct Kept {
    lines: Vec<String>,
    /// Something was left out since the last line with text.
    has_gap: bool,
}

impl Kept {
    fn skip(&mut self) {
        self.has_gap = true;
    }

    fn push(&mut self, line: String) {
        let doubles_blank = line.is_empty() && self.lines.last().is_some_and(String::is_empty);
        if !(self.has_gap && doubles_blank) {
            self.has_gap &= line.is_empty();
            self.lines.push(line);
        }
    }

    /// Drops a heading, such as `# Examples`, that has lost all that was under it.
    fn end_section(&mut self, next_level: usize) {
        let last = self.lines.iter().rposition(|line| !line.is_empty());
        let is_ending = |last: &usize| {
            heading(&self.lines[*last]).is_some_and(|(level, _)| level >= next_level)
        };
        if let Some(last) = last.filter(is_ending).filter(|_| self.has_gap) {
            self.lines.truncate(last);
        }
    }
}

pub(crate) fn heading(line: &str) -> Option<(usize, &str)> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    (level > 0 && title.starts_with(' ')).then(|| (level, title.trim().trim_end_matches(':')))
}

struct CodeBlock<'a> {
    tags: &'a str,
    /// With its fences.
    lines: Vec<&'a str>,
}

impl<'a> CodeBlock<'a> {
    fn starting_at(first: &'a str, rest: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        let opening = first.trim();
        let tags = opening.trim_start_matches(['`', '~']);
        let fence = &opening[..opening.len() - tags.len()];
        if fence.len() < 3 || tags.contains('`') {
            return None;
        }
        let mut lines = vec![first];
        for line in rest {
            lines.push(line);
            if line.trim().starts_with(fence) {
                break;
            }
        }
        Some(CodeBlock { tags: tags.trim(), lines })
    }

    /// A block with no tag is often a sample of JSON or SQL, which the model needs.
    fn is_doctest(&self) -> bool {
        if !self.tags.is_empty() {
            return self
                .tags
                .split(',')
                .all(|tag| RUST_TAGS.iter().any(|known| tag.trim().starts_with(known)));
        }
        let starts_rust =
            |line: &&str| RUST_STARTS.iter().any(|start| line.trim().starts_with(start));
        self.lines
            .iter()
            .any(|line| starts_rust(line) || line.contains("!(") || line.contains(").await"))
    }
}

/// Whether a link's target is a Rust path, such as `crate::Db`, `Db::open()` or `fn@open`.
fn is_item(target: &str) -> bool {
    let target = target.trim_matches('`');
    let path = target.split_once('@').map_or(target, |(_, path)| path);
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && word.chars().all(|c| c.is_alphanumeric() || "_<>".contains(c))
    };
    path.trim_end_matches(['(', ')', '!']).split("::").all(is_word)
}

/// A line such as ``[`Db`]: crate::Db``.
fn defines_link_to_item(line: &str) -> bool {
    let definition = line.strip_prefix('[').and_then(|rest| rest.split_once("]: "));
    definition.is_some_and(|(label, target)| {
        is_item(target) && (label.starts_with('`') || target.contains("::"))
    })
}

fn without_links(line: &str) -> String {
    let mut out = String::new();
    let mut rest = line;
    while let Some(start) = rest.find('[') {
        out.push_str(&rest[..start]);
        let is_in_code = out.matches('`').count() % 2 == 1;
        let (text, after) = link_to_item(&rest[start..])
            .filter(|_| !is_in_code)
            .unwrap_or(("[", &rest[start + 1..]));
        out.push_str(text);
        rest = after;
    }
    out + rest
}

/// The text of the link that starts `from`, and what follows it. Links to the web stay as they are,
/// and so do brackets that are not plainly links, as in `[optional]` or `rows[i][j]`.
fn link_to_item(from: &str) -> Option<(&str, &str)> {
    let (text, after) = from.strip_prefix('[')?.split_once(']')?;
    let is_code = text.len() > 2 && text.starts_with('`') && text.ends_with('`');
    let Some(opening) = after.chars().next().filter(|next| matches!(next, '(' | '[')) else {
        return (is_item(text) && (is_code || text.contains("::"))).then_some((text, after));
    };
    let end = if opening == '[' {
        after.find(']')?
    } else {
        after
            .find("())")
            .map(|at| at + 2)
            .filter(|&at| is_item(&after[1..at]))
            .or(after.find(')'))?
    };
    let target = &after[1..end];
    let is_plainly_item = is_code
        || target.contains("::")
        || target.starts_with(|c: char| c == '`' || c.is_uppercase());
    (is_item(target) && is_plainly_item).then(|| (text, &after[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_only_for_rust_goes() {
        for (comment, expected) in [
            (
                "Reads.\n\n# Errors\n\nIf not.\n\n## Kinds\n\nMany.\n\n# Notes\n\nKept.",
                "Reads.\n\n# Notes\n\nKept.",
            ),
            (
                "Adds.\n\n# Examples\n\n```\n# use x::y;\nassert_eq!(add(1), 2);\n```\n\n# Panics\nNever.",
                "Adds.",
            ),
            ("One.\n\n```no_run\nrun()\n```\n\nTwo.", "One.\n\nTwo."),
            (
                "Uses [`Db`], [it](crate::Db), [`open`](Db::open()) and [Db::close].",
                "Uses `Db`, it, `open` and Db::close.",
            ),
            ("See [`Db`][db].\n\n[db]: crate::Db", "See `Db`."),
        ] {
            assert_eq!(prose(comment), expected);
        }
    }

    #[test]
    fn what_the_model_needs_stays() {
        for comment in [
            "Send this:\n\n```\n{\"a\": [1]}\n```\n\n\nOr:\n```sql\n# Errors\nSELECT [`a`];\n```",
            "```\nSELECT * FROM t WHERE a = 'it';\n```",
            "A [web page](https://example.com), rows[i][j], [optional], [1, 2] and `[`a`]`.",
            "# Usage\n\n## Errors in the log\n\nAre listed.\n\n# End",
        ] {
            assert_eq!(prose(comment), comment);
        }
    }

    #[test]
    fn any_comment_gives_text_that_is_no_longer() {
        let pieces = [
            "[", "]", "(", ")", "())", "`", "```", "\n", "# ", "Errors", "::", "é", "a", ";", ": ",
        ];
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..20_000 {
            let comment: String =
                (0..rng.usize(..14)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert!(prose(&comment).len() <= comment.len(), "{comment:?}");
        }
    }
}
