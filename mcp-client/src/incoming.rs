//! Reads what a server sends, however untidy.

use std::ops::Range;

use mcpfn_wire::json;
use mcpfn_wire::scan::Scanner;

/// As deep as `serde_json` goes, with room for the message around a result.
pub(crate) const MAX_DEPTH: usize = 132;

/// A response, a request or a notification. Members that we do not know are passed over.
pub(crate) struct Message {
    text: String,
    id: Range<usize>,
    method: Range<usize>,
    params: Range<usize>,
    result: Range<usize>,
    error: Range<usize>,
    /// It has `jsonrpc`, which tells it from a log line in JSON.
    pub is_labelled: bool,
}

impl Message {
    /// Gives the text back if it is not a JSON object.
    pub(crate) fn parse(text: String) -> Result<Message, String> {
        let [mut id, mut method, mut params, mut result, mut error] = [const { 0..0 }; 5];
        let mut is_labelled = false;
        let mut scanner = Scanner::new(&text, MAX_DEPTH);
        let scanned = scanner.object(|scanner, key, _| {
            let raw = scanner.value()?;
            let start = json::offset(&text, raw);
            let span = start..start + raw.len();
            match key {
                r#""jsonrpc""# => is_labelled = true,
                r#""result""# => result = span,
                _ if raw == "null" => {}
                r#""id""# => id = span,
                r#""method""# => method = span,
                r#""params""# => params = span,
                r#""error""# => error = span,
                _ => {}
            }
            Ok(())
        });
        match scanned {
            // A log line may follow on the same line.
            Ok(()) => Ok(Message { text, id, method, params, result, error, is_labelled }),
            Err(_) => Err(text),
        }
    }

    fn part(&self, span: &Range<usize>) -> Option<&str> {
        self.text.get(span.clone()).filter(|raw| !raw.is_empty())
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn id(&self) -> Option<&str> {
        self.part(&self.id)
    }

    pub(crate) fn method(&self) -> Option<String> {
        json::text(self.part(&self.method)?).map(String::from)
    }

    pub(crate) fn params(&self) -> &str {
        self.part(&self.params).unwrap_or("{}")
    }

    pub(crate) fn error(&self) -> Option<&str> {
        self.part(&self.error)
    }

    /// The message's text, and where its result lies in that.
    pub(crate) fn into_result(self) -> Option<(String, Range<usize>)> {
        (!self.result.is_empty()).then_some((self.text, self.result))
    }
}

/// The number of one of our requests, from the JSON text that a server repeats it in. Some turn it
/// into a string, or a float.
pub(crate) fn own_id(raw: &str) -> Option<u64> {
    let digits = raw.trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

/// Text from bytes, of which some may not be UTF-8.
pub(crate) fn to_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn it_agrees_with_a_tree_parser_on_damaged_messages() {
        let intact = json!({"jsonrpc": "2.0", "id": 7, "result": {"id": ["é\n", {"error": 1}]}});
        let mut random = fastrand::Rng::with_seed(1);
        let mut agreed = 0;
        for _ in 0..5000 {
            let mut bytes = serde_json::to_vec_pretty(&intact).unwrap();
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b"{}[]\",: 1a\xff").unwrap();
            let text = to_text(bytes);
            let message = Message::parse(text.clone());
            let Ok(tree @ Value::Object(_)) = text.parse() else { continue };
            let message = message.ok().unwrap();
            assert_eq!(message.id().map(|id| id.parse().unwrap()), tree.get("id").cloned());
            let result = message.into_result().map(|(text, span)| text[span].parse().unwrap());
            assert_eq!(result, tree.get("result").cloned());
            agreed += 1;
        }
        assert!(agreed > 500);
    }
}
