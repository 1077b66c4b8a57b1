//! Writes requests and checks their replies.
//!
//! A request's arguments follow from its id, so a reply is checked with two substring searches
//! and no JSON parser. That keeps the client much faster than the servers it measures.

use anyhow::{Result, anyhow};
use memchr::memmem::{self, Finder};
use serde_json::{Value, json};

const META: &str = concat!(
    r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","#,
    r#""io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1.0.0"},"#,
    r#""io.modelcontextprotocol/clientCapabilities":{}}"#
);
pub const INITIALIZE: &str = concat!(
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","#,
    r#""capabilities":{},"clientInfo":{"name":"bench","version":"1.0.0"}}}"#
);
pub const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Revision {
    /// 2026-07-28: every request says who sent it.
    Stateless,
    /// 2025-11-25: a handshake says so once.
    Session,
}

impl Revision {
    /// A request, up to its id's digits. `params` holds the members, without braces.
    pub fn request(self, method: &str, params: &str) -> String {
        let meta = if self == Revision::Stateless { META } else { "" };
        let comma = if meta.is_empty() || params.is_empty() { "" } else { "," };
        format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{{{params}{comma}{meta}}},"id":"#)
    }
}

/// What a reply must hold.
#[derive(Clone, Copy)]
enum Answer {
    /// The sum of the operands and this, right after the marker.
    Sum(usize),
    /// This many records, numbered from the first operand, as data and as text.
    Records(usize),
    /// The first operand, right after the marker.
    First,
    /// The marker, this many times.
    Count(usize),
    /// The floor's reply, whatever was asked.
    Constant,
}

/// One kind of request.
pub struct Call {
    pub method: &'static str,
    /// The tool, for the `Mcp-Name` header.
    pub tool: Option<String>,
    /// Each `$` stands for an operand.
    params: String,
    marker: &'static str,
    answer: Answer,
}

impl Call {
    pub fn add(tool: &str) -> Call {
        Call {
            method: "tools/call",
            tool: Some(tool.into()),
            params: format!(r#""name":"{tool}","arguments":{{"a":$,"b":$}}"#),
            marker: r#""text":""#,
            answer: Answer::Sum(0),
        }
    }

    pub fn add_quoted(tool: &str) -> Call {
        let call = Call::add(tool);
        Call { params: call.params.replace('$', r#""$""#), ..call }
    }

    /// For a tool whose `b` is fixed at 0.
    pub fn add_to_nothing(tool: &str) -> Call {
        let call = Call::add(tool);
        // The second operand must go somewhere.
        let params = call.params.replace(r#","b":$}"#, r#"},"unused":$"#);
        Call { params, answer: Answer::First, ..call }
    }

    pub fn add_structured(tool: &str) -> Call {
        // The copy in the text block has its quotes escaped, so this finds `structuredContent`.
        Call { marker: r#""sum":"#, ..Call::add(tool) }
    }

    pub fn records() -> Call {
        Call { marker: r#""number":"#, answer: Answer::Records(100), ..Call::add("records") }
    }

    /// Its arguments take 10 kB.
    pub fn order() -> Call {
        const LINES: usize = 72;
        let line = |n: usize| {
            json!({
                "product": format!("part-{n:04}"),
                "quantity": 2,
                "price": n as f64 + 0.25,
                "size": {"width": n + 1, "height": 40},
                "tags": ["steel", "spare"],
                "note": "Pack it well.",
            })
        };
        let lines: Value = (0..LINES).map(line).collect();
        let call = Call::add("order");
        let params = call.params.replace(r#""b":$"#, &format!(r#""b":$,"lines":{lines}"#));
        Call { params, answer: Answer::Sum(2 * LINES), ..call }
    }

    pub fn for_floor(self) -> Call {
        Call { answer: Answer::Constant, ..self }
    }

    pub fn list() -> Call {
        Call {
            method: "tools/list",
            tool: None,
            params: String::new(),
            marker: r#""inputSchema":"#,
            answer: Answer::Count(51),
        }
    }

    pub fn read(kind: usize) -> Call {
        Call {
            method: "resources/read",
            tool: None,
            params: format!(r#""uri":"bench://$/kind{kind}/part$""#),
            marker: r#""text":""#,
            answer: Answer::First,
        }
    }
}

/// A stream of one kind of request, and the record of which have been answered.
pub struct Exchange {
    pub call: Call,
    /// The request's text, cut where the operands go.
    pieces: Vec<String>,
    id_finder: Finder<'static>,
    marker_finder: Finder<'static>,
    /// Whether the request with this id awaits its reply.
    awaited: Vec<bool>,
}

impl Exchange {
    pub fn new(call: Call, revision: Revision) -> Exchange {
        let request = revision.request(call.method, &call.params);
        Exchange {
            pieces: request.split('$').map(String::from).collect(),
            id_finder: Finder::new(r#""id":"#),
            marker_finder: Finder::new(call.marker),
            // Id 0 belongs to the handshake.
            awaited: vec![false],
            call,
        }
    }

    /// Appends the next request.
    pub fn write(&mut self, output: &mut Vec<u8>) {
        let id = self.awaited.len();
        self.awaited.push(true);
        let [a, b] = operands(id);
        let numbers = [a, b, id];
        let numbers = &numbers[numbers.len() - self.pieces.len()..];
        for (piece, &number) in self.pieces.iter().zip(numbers) {
            output.extend_from_slice(piece.as_bytes());
            output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
        output.push(b'}');
    }

    /// Fails unless this is the first reply to a request that we sent, and has the right value.
    pub fn check(&mut self, reply: &[u8]) -> Result<()> {
        match self.is_right(reply) {
            Some(true) => Ok(()),
            _ => Err(anyhow!("wrong reply: {:.2000}", String::from_utf8_lossy(reply))),
        }
    }

    fn is_right(&mut self, reply: &[u8]) -> Option<bool> {
        let id = number_after(&self.id_finder, reply)?;
        let value = || number_after(&self.marker_finder, reply);
        let [a, b] = operands(id);
        let right = match self.call.answer {
            Answer::Sum(more) => value()? == a + b + more,
            Answer::Records(count) => {
                value()? == a
                    && self.marker_finder.find_iter(reply).count() == count
                    && memmem::find_iter(reply, r#"\"number\":"#).count() == count
            }
            Answer::First => value()? == a,
            Answer::Count(count) => self.marker_finder.find_iter(reply).count() == count,
            Answer::Constant => return Some(id == 0 && value()? == 42),
        };
        Some(right && std::mem::take(self.awaited.get_mut(id)?))
    }
}

/// Both lie in 1..=100, so the tool with bounds takes them too.
fn operands(id: usize) -> [usize; 2] {
    [id % 100 + 1, id / 100 % 100 + 1]
}

fn number_after(finder: &Finder, text: &[u8]) -> Option<usize> {
    let rest = &text[finder.find(text)? + finder.needle().len()..];
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit());
    digits.map(|digit| usize::from(digit - b'0')).reduce(|number, digit| number * 10 + digit)
}

pub fn check_initialized(reply: &[u8]) -> Result<()> {
    let reply = String::from_utf8_lossy(reply);
    let agreed = reply.contains(r#""id":0"#) && reply.contains(r#""protocolVersion":"2025-11-25""#);
    if agreed { Ok(()) } else { Err(anyhow!("wrong reply to initialize: {reply}")) }
}
