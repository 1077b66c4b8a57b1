//! Stateless requests on bare sockets, so that a caller can misbehave.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use mcpfn::{Value, json};

const PATIENCE: Duration = Duration::from_secs(10);

/// The whole text of an HTTP request. `params` has its method's name under `name`, if it needs one.
pub fn request(caller: &str, method: &str, mut params: Value) -> String {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
    });
    let name = params["name"].as_str().map(|name| format!("Mcp-Name: {name}\r\n"));
    let name = name.unwrap_or_default();
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nAuthorization: Bearer {caller}\r\n\
         MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: {method}\r\n{name}Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub fn call(caller: &str, tool: &str, arguments: Value) -> String {
    request(caller, "tools/call", json!({"name": tool, "arguments": arguments}))
}

/// Sends `text`, and leaves the connection open and unread.
pub fn send(address: SocketAddr, text: &str) -> io::Result<TcpStream> {
    let mut socket = TcpStream::connect_timeout(&address, PATIENCE)?;
    socket.set_write_timeout(Some(PATIENCE))?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(text.as_bytes())?;
    Ok(socket)
}

pub fn exchange(address: SocketAddr, text: &str) -> io::Result<String> {
    let mut response = String::new();
    send(address, text)?.read_to_string(&mut response)?;
    Ok(response)
}
