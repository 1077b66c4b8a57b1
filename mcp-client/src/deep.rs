//! Takes the definitions that nest too deeply out of a list, so that the rest can be read.

/// The message, its result and the list are around each definition.
const AROUND_A_DEFINITION: usize = 3;

/// `message`, with the start of its text, as a string, in place of each definition that goes past
/// `max_depth`.
pub(crate) fn without_deep_definitions(message: &str, max_depth: usize) -> String {
    let mut kept = String::new();
    let (mut copied, mut start, mut depth, mut deepest) = (0, 0, 0_usize, 0);
    let (mut is_in_text, mut is_escaped) = (false, false);
    for (at, byte) in message.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_in_text,
            b'"' => is_in_text = !is_in_text,
            _ if is_in_text => {}
            b'{' | b'[' => {
                if depth == AROUND_A_DEFINITION {
                    (start, deepest) = (at, 0);
                }
                depth += 1;
                deepest = deepest.max(depth);
            }
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                if depth == AROUND_A_DEFINITION && deepest > max_depth {
                    let beginning = String::from_iter(message[start..=at].chars().take(80));
                    kept.extend([&message[copied..start], &mcpfn_wire::json::quoted(&beginning)]);
                    copied = at + 1;
                }
            }
            _ => {}
        }
    }
    kept + &message[copied..]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_what_is_too_deep_goes_whatever_its_text_holds() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let depths: Vec<_> = (0..random.usize(..5)).map(|_| random.usize(1..9)).collect();
            let mut nested = |depth: &usize| {
                let text: String = (0..6)
                    .map(|_| random.choice("{[]}\"\\é".chars().collect::<Vec<_>>()).unwrap())
                    .collect();
                (0..*depth).fold(json!(text), |inner, _| json!({&text: inner}))
            };
            let tools: Vec<_> = depths.iter().map(&mut nested).collect();
            let message = json!({"result": {"tools": tools}, "id": 1}).to_string();
            let left: Value = without_deep_definitions(&message, 8).parse().unwrap();
            for (index, depth) in depths.iter().enumerate() {
                let tool = &left["result"]["tools"][index];
                assert!(
                    if *depth > 5 { tool.is_string() } else { *tool == tools[index] },
                    "{left}"
                );
            }
            without_deep_definitions(
                message.get(random.usize(..message.len())..).unwrap_or_default(),
                4,
            );
        }
    }
}
