//! Reads a SKILL.md, and holds its front matter to the rules of Agent Skills.

use serde_json::Value;

use crate::error::SkillError;

/// The file that makes a folder a skill.
pub const SKILL_FILE: &str = "SKILL.md";

const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1024;
const LONGEST_COMPATIBILITY: usize = 500;

/// A SKILL.md that has passed its checks.
#[derive(Debug, PartialEq)]
pub struct Document {
    /// With no byte-order mark and no CRLF, so that every checkout has the same digest.
    pub text: String,
    /// An object, in which `name` and `description` are text.
    pub front_matter: Value,
}

impl Document {
    /// `folder` is the name of the folder that the file is in.
    pub fn parse(bytes: &[u8], folder: &str) -> Result<Document, SkillError> {
        let Document { text, front_matter } = Document::unchecked(bytes)?;
        check(&front_matter, folder)?;
        Ok(Document { text, front_matter })
    }

    /// Reads another author's file, whose front matter may be any YAML.
    pub fn unchecked(bytes: &[u8]) -> Result<Document, SkillError> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed {
            return Err(SkillError::Encoding);
        }
        let text = text.replace("\r\n", "\n");
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let front_matter = serde_saphyr::from_str_with_options(yaml_of(&text)?, options)
            .map_err(|error| SkillError::Yaml { cause: error.to_string() })?;
        Ok(Document { text, front_matter })
    }
}

/// It includes the first `---`, so that an error's line number is the file's.
fn yaml_of(text: &str) -> Result<&str, SkillError> {
    let mut lines = text.split_inclusive('\n');
    let is_fence = |line: &str| line.trim_end() == "---";
    let first = lines.next().filter(|line| is_fence(line));
    let mut length = first.ok_or(SkillError::NoFrontMatter)?.len();
    for line in lines {
        if is_fence(line) {
            return Ok(&text[..length]);
        }
        length += line.len();
    }
    Err(SkillError::OpenFrontMatter)
}

fn check(front_matter: &Value, folder: &str) -> Result<(), SkillError> {
    let name = text_in(front_matter, "name", LONGEST_NAME)?;
    let is_word = |word: &str| {
        !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    if !name.split('-').all(is_word) {
        return Err(SkillError::Name { name: name.to_owned() });
    } else if name != folder {
        return Err(SkillError::OtherFolder { name: name.to_owned(), folder: folder.to_owned() });
    }
    text_in(front_matter, "description", LONGEST_DESCRIPTION)?;
    if front_matter["compatibility"].is_string() {
        text_in(front_matter, "compatibility", LONGEST_COMPATIBILITY)?;
    }
    Ok(())
}

fn text_in<'a>(front_matter: &'a Value, key: &str, longest: usize) -> Result<&'a str, SkillError> {
    let text = front_matter[key].as_str().filter(|text| !text.trim().is_empty());
    let text = text.ok_or_else(|| SkillError::NoText { key: key.to_owned() })?;
    match text.chars().count() {
        length if length > longest => {
            Err(SkillError::LongText { key: key.to_owned(), length, longest })
        }
        _ => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str =
        "---\nname: a-1\ndescription: >\n  Two\n  lines.\nlocal: no\n---\nBody\n---\n";

    #[test]
    fn line_ends_and_byte_order_marks_make_no_difference() {
        let plain = Document::parse(PLAIN.as_bytes(), "a-1").unwrap();
        let expected =
            serde_json::json!({"name": "a-1", "description": "Two lines.\n", "local": "no"});
        assert_eq!(plain.front_matter, expected);
        let windows = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [windows.into_bytes(), wide] {
            assert_eq!(Document::parse(&bytes, "a-1").unwrap(), plain);
        }
    }

    #[test]
    fn whatever_is_accepted_has_its_name_and_a_description() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut accepted = 0;
        for _ in 0..3000 {
            let mut bytes = PLAIN.as_bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                let place = random.usize(..bytes.len());
                bytes[place] = random.choice(*b"-\n\r :[&*\xffa").unwrap();
            }
            if let Ok(document) = Document::parse(&bytes, "a-1") {
                assert_eq!(document.front_matter["name"], "a-1");
                assert!(document.front_matter["description"].is_string());
                accepted += 1;
            }
        }
        assert!((100..2900).contains(&accepted), "{accepted}");
    }
}
