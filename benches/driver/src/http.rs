//! An HTTP/1.1 client with just enough in it to talk to the servers on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::call::{self, Call, Exchange, Revision};
use crate::server::{Cores, Server};

const CONNECTIONS: usize = 32;

pub struct Client {
    pub server: Server,
    pub address: SocketAddr,
    connections: Vec<Connection>,
    /// The request line, and the headers that every request has.
    head: String,
}

impl Client {
    pub fn start(mut command: Command, cores: Cores) -> Result<Client> {
        let on = |address: SocketAddr| {
            command.args(["--http", &address.to_string()]);
            Ok(command)
        };
        Client::start_at("/mcp", on, cores)
    }

    /// `command_for` makes the command that listens on an address.
    pub fn start_at(
        path: &str,
        command_for: impl FnOnce(SocketAddr) -> Result<Command>,
        cores: Cores,
    ) -> Result<Client> {
        // The kernel picks a free port, which we give up for the server to take.
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = command_for(address)?;
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let mut server = Server::start(&mut command, cores)?;
        let connections = (0..CONNECTIONS).map(|_| Connection::open(&mut server, address));
        let connections = connections.collect::<Result<_>>()?;
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\n"
        );
        Ok(Client { server, address, connections, head })
    }

    /// Sends this bearer token from now on.
    pub fn authorize(&mut self, token: &str) {
        self.head.truncate(self.head.find("Authorization: ").unwrap_or(self.head.len()));
        self.head += &format!("Authorization: Bearer {token}\r\n");
    }

    /// Opens a 2025-11-25 session, and returns the head for requests in it.
    pub fn initialize(&mut self) -> Result<String> {
        let connection = &mut self.connections[0];
        connection.send(&self.head, call::INITIALIZE.as_bytes())?;
        call::check_initialized(connection.receive()?)?;
        let session = connection.session.take().context("no Mcp-Session-Id")?;
        let head = format!(
            "{}MCP-Protocol-Version: 2025-11-25\r\nMcp-Session-Id: {session}\r\n",
            self.head
        );
        connection.send(&head, call::INITIALIZED.as_bytes())?;
        connection.receive()?;
        Ok(head)
    }

    /// The head for requests of this kind, after a handshake if the revision has one.
    pub fn head_for(&mut self, call: &Call, revision: Revision) -> Result<String> {
        if revision == Revision::Session {
            return self.initialize();
        }
        let name = call.tool.as_ref().map(|tool| format!("Mcp-Name: {tool}\r\n"));
        Ok(format!(
            "{}MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: {}\r\n{}",
            self.head,
            call.method,
            name.unwrap_or_default()
        ))
    }

    /// Sends one request and returns the reply, unchecked.
    pub fn ask(&mut self, head: &str, body: &str) -> Result<&[u8]> {
        self.connections[0].send(head, body.as_bytes())?;
        self.connections[0].receive()
    }

    /// Makes `count` calls, keeping one in flight on each connection.
    pub fn run(&mut self, head: &str, exchange: &mut Exchange, count: usize) -> Result<()> {
        let mut body = Vec::new();
        for turn in 0..count + CONNECTIONS {
            let connection = &mut self.connections[turn % CONNECTIONS];
            if turn >= CONNECTIONS {
                exchange.check(connection.receive()?)?;
            }
            if turn < count {
                body.clear();
                exchange.write(&mut body);
                connection.send(head, &body)?;
            }
        }
        Ok(())
    }
}

struct Connection {
    socket: BufReader<TcpStream>,
    line: String,
    buffer: Vec<u8>,
    session: Option<String>,
}

impl Connection {
    fn open(server: &mut Server, address: SocketAddr) -> Result<Connection> {
        let socket = loop {
            if let Some(status) = server.child.try_wait()? {
                bail!("the server ended before it listened: {status}");
            }
            match TcpStream::connect(address) {
                Ok(socket) => break socket,
                Err(_) => sleep(Duration::from_millis(2)),
            }
        };
        socket.set_nodelay(true)?;
        let socket = BufReader::with_capacity(32 * 1024, socket);
        Ok(Connection { socket, line: String::new(), buffer: Vec::new(), session: None })
    }

    fn send(&mut self, head: &str, body: &[u8]) -> Result<()> {
        self.buffer.clear();
        write!(self.buffer, "{head}Content-Length: {}\r\n\r\n", body.len())?;
        self.buffer.extend_from_slice(body);
        Ok(self.socket.get_mut().write_all(&self.buffer)?)
    }

    /// Returns the body of a successful response: JSON, or an event stream that holds it.
    fn receive(&mut self) -> Result<&[u8]> {
        let status = self.read_line()?;
        let failure = (!status.starts_with("HTTP/1.1 20")).then(|| status.to_owned());
        let mut length = 0;
        let mut chunked = false;
        while let Some((name, value)) = self.read_line()?.split_once(": ") {
            if name.eq_ignore_ascii_case("content-length") {
                length = value.parse()?;
            } else if name.eq_ignore_ascii_case("transfer-encoding") {
                chunked = true;
            } else if name.eq_ignore_ascii_case("mcp-session-id") {
                self.session = Some(value.to_owned());
            }
        }
        self.buffer.clear();
        self.read_body(length)?;
        while chunked {
            let length = usize::from_str_radix(self.read_line()?, 16)?;
            self.read_body(length)?;
            self.read_line()?;
            chunked = length > 0;
        }
        if let Some(status) = failure {
            bail!("{status}: {}", String::from_utf8_lossy(&self.buffer));
        }
        Ok(&self.buffer)
    }

    fn read_line(&mut self) -> Result<&str> {
        self.line.clear();
        ensure!(self.socket.read_line(&mut self.line)? > 0, "the server closed the connection");
        Ok(self.line.trim_end())
    }

    fn read_body(&mut self, length: usize) -> Result<()> {
        let start = self.buffer.len();
        self.buffer.resize(start + length, 0);
        Ok(self.socket.read_exact(&mut self.buffer[start..])?)
    }
}
