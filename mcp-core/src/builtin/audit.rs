//! Writes one line of JSON for each call.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::Mutex;
use std::time::SystemTime;

use mcpfn_wire::json::{self, push_string};
use mcpfn_wire::kind::word_for;

use crate::base::lock;
use crate::model::observer::{Observed, Observer};

/// The bytes of lines that wait while the sink fails. Any more are only in the log.
const LARGEST_BACKLOG: usize = 16 << 20;
/// The characters of a name or a URI. A client can make up one of any length.
const LONGEST_TEXT: usize = 2048;

/// An audit trail.
pub struct Audit {
    has_arguments: bool,
    state: Mutex<State>,
}

struct State {
    sink: Box<dyn Write + Send>,
    unwritten: Vec<u8>,
}

impl Audit {
    /// `has_arguments` says whether its lines have the calls' arguments.
    pub fn new(sink: Box<dyn Write + Send>, has_arguments: bool) -> Audit {
        Audit { has_arguments, state: Mutex::new(State { sink, unwritten: Vec::new() }) }
    }

    fn line(&self, call: &Observed) -> String {
        let mut line = String::with_capacity(384);
        let _ =
            write!(line, r#"{{"time":"{}""#, humantime::format_rfc3339_millis(SystemTime::now()));
        let client = Some(call.client.name()).filter(|name| !name.is_empty());
        for (key, text) in [
            (r#","caller":"#, call.caller.map(|caller| caller.subject())),
            (r#","email":"#, call.caller.and_then(|caller| caller.email())),
            (r#","client":"#, client),
            (r#","kind":"#, Some(word_for(call.kind))),
            (r#","item":"#, Some(call.asked)),
            (r#","upstream":"#, call.upstream),
            (r#","within":"#, call.within),
            (r#","outcome":"#, Some(call.outcome.as_str())),
        ] {
            line.push_str(key);
            match text {
                Some(text) if text.len() > LONGEST_TEXT => {
                    push_string(&mut line, &json::shorten(text, LONGEST_TEXT))
                }
                Some(text) => push_string(&mut line, text),
                None => line.push_str("null"),
            }
        }
        let (micros, request, reply) =
            (call.duration.as_micros() as u64, call.request_size, call.reply_size);
        let _ = write!(
            line,
            r#","duration_ms":{}.{:03},"request_bytes":{request},"reply_bytes":{reply}"#,
            micros / 1000,
            micros % 1000
        );
        if self.has_arguments {
            line.extend([r#","arguments":"#, &json::on_one_line(call.arguments.to_owned())]);
        }
        line + "}\n"
    }
}

impl State {
    /// After a part of a line, it goes on with the rest.
    fn write_out(&mut self) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            match self.sink.write(&self.unwritten) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => drop(self.unwritten.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.sink.flush()
    }
}

impl Observer for Audit {
    fn check(&self) -> io::Result<()> {
        let mut state = lock(&self.state);
        state.write_out()?;
        state.sink.write(&[]).map(drop)
    }

    fn record(&self, call: &Observed) -> io::Result<()> {
        let line = self.line(call);
        let mut state = lock(&self.state);
        if state.unwritten.len() < LARGEST_BACKLOG {
            state.unwritten.extend_from_slice(line.as_bytes());
        }
        state.write_out().inspect_err(|_| {
            let line = Audit::without_arguments(&line);
            tracing::error!(target: "mcpfn", line, "a line of the audit trail has not been written");
        })
    }
}

impl Audit {
    /// They may hold secrets, which must not reach the log. In a string, the quote would be escaped.
    fn without_arguments(line: &str) -> &str {
        line.split(r#","arguments":"#).next().unwrap_or_default().trim_end()
    }
}
