//! Measures what it costs a server to send one event to many streams.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::call::{Call, Revision};
use crate::http::Client;
use crate::server::{Cores, directory, program};

const WARM_UP: usize = 20;
const EVENTS: usize = 50;

/// The official TypeScript server's CPU for one event to 1,000 streams, and then ours.
pub fn against_typescript() -> Result<[f64; 2]> {
    let folder = directory("BENCH_TARGET")?.join("typescript");
    let mut theirs = Command::new("node");
    theirs
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("HOME", &folder);
    theirs.arg(folder.join("events_server.mjs"));
    Ok([cpu_per_event(theirs, 1000)?, ours(1000)?])
}

pub fn ours(streams: usize) -> Result<f64> {
    cpu_per_event(program("mcpfn", "events")?, streams)
}

fn cpu_per_event(command: Command, count: usize) -> Result<f64> {
    let mut client = Client::start(command, Cores::One)?;
    let mut head = |method, name: &str| {
        let mut call = Call::add(name);
        call.method = method;
        client.head_for(&call, Revision::Stateless)
    };
    let (to_stream, to_call) =
        (head("events/stream", "comment_added")?, head("tools/call", "comment")?);
    let body = Revision::Stateless.request(
        "events/stream",
        r#""name":"comment_added","arguments":{"project":"site"},"cursor":null"#,
    ) + "1}";
    let mut streams = Vec::new();
    for _ in 0..count {
        let mut socket = TcpStream::connect(client.address)?;
        socket.write_all(
            format!("{to_stream}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )?;
        streams.push(BufReader::new(socket));
        wait_for(streams.last_mut(), "notifications/events/active")?;
    }
    let mut before = 0.0;
    for number in 0..WARM_UP + EVENTS {
        if number == WARM_UP {
            before = client.server.cpu()?;
        }
        let text = format!("comment {number}.");
        let params =
            format!(r#""name":"comment","arguments":{{"project":"site","text":"{text}"}}"#);
        client.ask(&to_call, &(Revision::Stateless.request("tools/call", &params) + "1}"))?;
        wait_for(&mut streams, &text)?;
    }
    Ok((client.server.cpu()? - before) / EVENTS as f64)
}

fn wait_for<'a>(
    streams: impl IntoIterator<Item = &'a mut BufReader<TcpStream>>,
    text: &str,
) -> Result<()> {
    for stream in streams {
        let mut line = String::new();
        while !line.contains(text) {
            line.clear();
            ensure!(
                stream.read_line(&mut line)? > 0 && !line.contains(r#""error""#),
                "a stream ended: {line}"
            );
        }
    }
    Ok(())
}
