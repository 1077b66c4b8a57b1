//! Reads server-sent events as their bytes arrive, holding no more than the limit.

use std::collections::VecDeque;
use std::time::Duration;

/// Room for what a line has beside a message, such as `data: `.
const FIELD_NAME_ROOM: usize = 16;

/// An event that has data.
#[derive(Debug, Default, PartialEq)]
pub struct Event {
    /// Its type; empty if it names none.
    pub name: String,
    /// Its lines of data, joined by line feeds.
    pub data: Vec<u8>,
}

impl Event {
    /// Whether it carries a message of the protocol.
    pub fn is_message(&self) -> bool {
        self.name.is_empty() || self.name == "message"
    }
}

/// An event is over the limit.
#[derive(Debug)]
pub struct TooLong;

/// The events of a stream, and what is needed to resume it.
#[derive(Default)]
pub struct EventReader {
    limit: usize,
    line: Vec<u8>,
    /// The last line ended in a carriage return, to which a line feed may belong.
    is_after_return: bool,
    event: Event,
    event_id: Option<String>,
    /// The events that have ended, oldest first.
    pub ready: VecDeque<Event>,
    /// The id of the last event that has ended, with or without data.
    pub last_id: Option<String>,
    /// How long the server wants its client to wait before it comes back.
    pub retry: Option<Duration>,
}

impl EventReader {
    /// Takes events of up to `limit` bytes.
    pub fn new(limit: usize) -> EventReader {
        EventReader { limit, ..EventReader::default() }
    }

    /// Takes in the next bytes of the stream.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), TooLong> {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.is_after_return) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
            if self.event.data.len() + self.line.len() + end
                > self.limit.saturating_add(FIELD_NAME_ROOM)
            {
                return Err(TooLong);
            }
            self.line.extend_from_slice(&bytes[..end]);
            let Some(ending) = bytes.get(end) else { break };
            self.is_after_return = *ending == b'\r';
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        Ok(())
    }

    /// The bytes of the events that have not been taken, whole or not.
    pub fn held(&self) -> usize {
        let ready = self.ready.iter().map(|event| event.data.len());
        self.line.len() + self.event.data.len() + ready.sum::<usize>()
    }

    /// Forgets an event that a broken stream left unfinished.
    pub fn discard_unfinished(&mut self) {
        self.line.clear();
        self.event = Event::default();
        self.event_id = None;
    }

    fn end_line(&mut self) {
        let whole = std::mem::take(&mut self.line);
        let line = whole.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&whole);
        if line.is_empty() {
            return self.end_event();
        }
        let (field, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = value.strip_prefix(b": ").or(value.strip_prefix(b":")).unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            b"data" => {
                self.event.data.reserve(value.len() + 1);
                self.event.data.extend_from_slice(value);
                self.event.data.push(b'\n');
            }
            b"event" => self.event.name = text(),
            b"id" => self.event_id = Some(text()),
            b"retry" => self.retry = text().parse().ok().map(Duration::from_millis).or(self.retry),
            _ => {}
        }
    }

    fn end_event(&mut self) {
        if let Some(id) = self.event_id.take() {
            self.last_id = (!id.is_empty()).then_some(id);
        }
        let mut event = std::mem::take(&mut self.event);
        event.data.pop();
        if !event.data.is_empty() {
            self.ready.push_back(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_do_not_depend_on_line_endings_or_on_how_the_bytes_arrive() {
        let lines = "\u{feff}: hello||id: 1|retry: 250|data: ||event: endpoint|data:/é||id:2|data: a|data:  b|x||id: 3|data: cut";
        let mut random = fastrand::Rng::with_seed(10);
        for _ in 0..2000 {
            let stream = lines.replace('|', random.choice(["\n", "\r", "\r\n"]).unwrap());
            let mut reader = EventReader::new(100);
            stream
                .as_bytes()
                .chunks(random.usize(1..20))
                .for_each(|chunk| reader.feed(chunk).unwrap());
            let event = |name: &str, data: &str| Event { name: name.into(), data: data.into() };
            assert_eq!(reader.ready, [event("endpoint", "/é"), event("", "a\n b")]);
            assert_eq!(reader.last_id.as_deref(), Some("2"));
            assert_eq!(reader.retry, Some(Duration::from_millis(250)));
        }
    }

    #[test]
    fn an_event_is_bounded_however_many_lines_it_has() {
        let mut reader = EventReader::new(100);
        assert!((0..100).any(|_| reader.feed(b"data: more\n").is_err()));
    }
}
