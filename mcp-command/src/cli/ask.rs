//! Puts a server's question to the person at the terminal.

use std::io::BufRead;

use mcpfn_client::{Answer, Elicitation};
use mcpfn_schema::keywords::list;
use serde_json::{Value, json};

use super::list::shape;
use super::terminal::harmless;
use super::values::typed;

/// The end of the input dismisses the question.
pub(super) fn answer(question: &Elicitation, input: &mut dyn BufRead) -> Answer {
    converse(question, input).unwrap_or_else(|| {
        eprintln!();
        Answer::Cancel
    })
}

/// Shows what a server asks of a model, and takes one line as the model's reply.
pub(super) fn reply_as_model(request: &Value, input: &mut dyn BufRead) -> Option<Value> {
    eprintln!("The server asks a model:");
    if let Some(system) = request["systemPrompt"].as_str() {
        eprintln!("  [system] {}", harmless(system));
    }
    for message in list(request, "messages") {
        let content = &message["content"];
        for block in content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice) {
            let said = block["text"].as_str().or(block["type"].as_str()).unwrap_or_default();
            let role = message["role"].as_str().unwrap_or_default();
            eprintln!("  {}", harmless(&format!("[{role}] {said}")));
        }
    }
    let content = json!({"type": "text", "text": line(input, "Reply as the model:")?});
    Some(
        json!({"role": "assistant", "model": "terminal", "stopReason": "endTurn", "content": content}),
    )
}

fn converse(question: &Elicitation, input: &mut dyn BufRead) -> Option<Answer> {
    eprintln!("{}", harmless(question.message()));
    let form = question.schema();
    let fields: Vec<_> = form["properties"].as_object().into_iter().flatten().collect();
    if let Some(url) = question.url() {
        return Some(if yes(input, &format!("Open {url} in a browser. Continue?"))? {
            Answer::Accept(Value::Null)
        } else {
            Answer::Decline
        });
    } else if fields.iter().all(|(name, field)| *name == "confirm" && field["type"] == "boolean") {
        let agreed = fields.iter().map(|(name, _)| (name.as_str(), true)).collect();
        return Some(if yes(input, "Go ahead?")? {
            Answer::Accept(agreed)
        } else {
            Answer::Decline
        });
    }
    let mut content = json!({});
    for (name, field) in fields {
        let is_required = list(form, "required").iter().any(|entry| entry == name);
        if let Some(value) = fill(input, name, field, is_required)? {
            content[name] = value;
        }
    }
    Some(Answer::Accept(content))
}

/// Asks for one field. `None` is the end of the input, and `Some(None)` a field that is left out.
fn fill(
    input: &mut dyn BufRead,
    name: &str,
    field: &Value,
    is_required: bool,
) -> Option<Option<Value>> {
    if let Some(description) = field["description"].as_str() {
        eprintln!("  {}", harmless(description));
    }
    if field["type"] == "boolean" && is_required {
        return yes(input, name).map(|yes| Some(yes.into()));
    }
    loop {
        let text = line(
            input,
            &format!("{name}{} ({}):", if is_required { "" } else { "?" }, shape(field, 0)),
        )?;
        match text.as_str() {
            "" if field.get("default").is_some() || !is_required => {
                return Some(field.get("default").cloned());
            }
            "" => {}
            _ if field["type"] == "array" && !text.starts_with('[') => {
                return Some(Some(text.split(',').map(str::trim).collect()));
            }
            _ => return Some(Some(typed(&text, field, field))),
        }
    }
}

fn yes(input: &mut dyn BufRead, prompt: &str) -> Option<bool> {
    line(input, &format!("{prompt} [y/N]"))
        .map(|text| ["y", "yes", "true"].contains(&text.to_lowercase().as_str()))
}

fn line(input: &mut dyn BufRead, prompt: &str) -> Option<String> {
    eprint!("  {} ", harmless(prompt));
    Some(input.lines().next()?.ok()?.trim().to_owned())
}
