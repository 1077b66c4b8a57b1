//! An upstream whose one tool gets a new name at each call. Given a number, it has that many tools
//! instead, which stay the same.

use std::io::stdin;

use mcpfn::prelude::*;
use mcpfn::{Value, json};

fn main() -> Result<()> {
    let count: Option<usize> = std::env::args().nth(1).map(|count| count.parse()).transpose()?;
    let mut version = 0;
    for line in stdin().lines() {
        let request: Value = line?.parse()?;
        let Some(id) = request.get("id") else { continue };
        let (member, value) = match request["method"].as_str() {
            Some("initialize") => (
                "result",
                json!({
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {"listChanged": true}},
                    "serverInfo": {"name": "changing", "version": "1"},
                }),
            ),
            Some("tools/list") => {
                let names = match count {
                    Some(count) => (0..count).map(|number| format!("same_{number}")).collect(),
                    None => vec![format!("version_{version}")],
                };
                let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
                let tools = names.iter().map(|name| json!({"name": name, "inputSchema": schema}));
                ("result", json!({"tools": Vec::from_iter(tools)}))
            }
            Some("tools/call") => {
                version += 1;
                if count.is_none() {
                    println!(
                        "{}",
                        json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
                    );
                }
                ("result", json!({"content": [{"type": "text", "text": "changed"}]}))
            }
            _ => ("error", json!({"code": -32601, "message": "Method not found"})),
        };
        println!("{}", json!({"jsonrpc": "2.0", "id": id, member: value}));
    }
    Ok(())
}
