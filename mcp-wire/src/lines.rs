//! Cuts a byte stream into lines, holding no more than the limit, and keeps a message to one.

use std::borrow::Cow;
use std::collections::VecDeque;

/// JSON allows these raw in a string, but some line readers split on them.
const UNICODE_BREAKS: [(&str, &str); 3] =
    [("\u{85}", r"\u0085"), ("\u{2028}", r"\u2028"), ("\u{2029}", r"\u2029")];

/// The same JSON text, with nothing that a reader could take for the end of a line.
pub fn unbreakable(json: &str) -> Cow<'_, str> {
    // The last byte of each is rare in most text, and quick to look for.
    let mut ends = memchr::memchr3_iter(0x85, 0xa8, 0xa9, json.as_bytes());
    let is_break = |end: usize| {
        UNICODE_BREAKS.iter().any(|(raw, _)| json.as_bytes()[..=end].ends_with(raw.as_bytes()))
    };
    if !ends.any(is_break) {
        return json.into();
    }
    let escape = |json: String, (raw, escaped): (&str, &str)| json.replace(raw, escaped);
    UNICODE_BREAKS.into_iter().fold(json.to_owned(), escape).into()
}

/// A line that is not blank, without its line feed.
#[derive(Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Line {
    Whole(Vec<u8>),
    /// The two ends of a line that was over the limit.
    TooLong {
        head: Vec<u8>,
        tail: Vec<u8>,
    },
}

/// How much of each end of an overlong line is kept, to look for its id.
const END: usize = 256;
/// A line of this size moves to the spare buffer, if there is one.
const LONG: usize = 64 << 10;
const LARGEST_SPARE: usize = 2 << 20;

/// The lines of a stream, as its bytes arrive.
pub struct Lines {
    limit: usize,
    partial: Vec<u8>,
    spare: Vec<u8>,
    /// Set once the line is over the limit. `partial` then holds only its tail.
    head: Option<Vec<u8>>,
    /// The lines that have ended, oldest first.
    pub ready: VecDeque<Line>,
}

impl Lines {
    /// Keeps lines of up to `limit` bytes.
    pub fn new(limit: usize) -> Lines {
        Lines { limit, partial: Vec::new(), spare: Vec::new(), head: None, ready: VecDeque::new() }
    }

    /// Takes in the next bytes of the stream.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.partial.is_empty() && self.head.is_none() && end <= self.limit {
                self.partial = bytes[..end].to_vec();
            } else {
                self.extend(&bytes[..end]);
            }
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        self.extend(bytes);
    }

    /// Ends the current line. Call it at the end of the input, which may lack its line feed.
    pub fn end_line(&mut self) {
        let mut line = std::mem::take(&mut self.partial);
        // A line is counted by its length, so it may not keep a spare buffer that is far larger.
        if line.len() >= LONG && line.capacity() > 2 * line.len() {
            line.shrink_to_fit();
        }
        let content = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if let Some(head) = self.head.take() {
            self.ready.push_back(Line::TooLong { head, tail: line });
        } else if !content.trim_ascii().is_empty() {
            self.ready.push_back(Line::Whole(line));
        }
    }

    /// Offers a buffer for the next long line. Fresh memory costs more to touch than such a line
    /// costs to read.
    pub fn recycle(&mut self, mut buffer: Vec<u8>) {
        if buffer.capacity() <= LARGEST_SPARE {
            buffer.clear();
            self.spare = buffer;
        }
    }

    fn extend(&mut self, bytes: &[u8]) {
        if self.partial.len() >= LONG && self.spare.capacity() > self.partial.capacity() {
            self.spare.extend_from_slice(&self.partial);
            self.partial = std::mem::take(&mut self.spare);
        }
        self.partial.extend_from_slice(bytes);
        if self.head.is_some() || self.partial.len() > self.limit {
            let kept = END.min(self.limit);
            self.head.get_or_insert_with(|| self.partial[..kept].to_vec());
            self.partial = self.partial[self.partial.len() - kept..].to_vec();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_whole_in_a_recycled_buffer() {
        let line: Vec<u8> = (0..3 * LONG).map(|at| b'a' + (at % 23) as u8).collect();
        let mut lines = Lines::new(usize::MAX);
        lines.recycle(vec![b'x'; 4 * LONG]);
        line.chunks(1000).for_each(|chunk| lines.feed(chunk));
        lines.end_line();
        assert!(lines.ready == [Line::Whole(line)] && lines.spare.capacity() == 0);
    }

    #[test]
    fn lines_do_not_depend_on_how_the_bytes_arrive() {
        const LIMIT: usize = 12;
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let stream: Vec<u8> =
                (0..rng.usize(..80)).map(|_| rng.choice(*b"abcdef \r\n").unwrap()).collect();
            let expected =
                stream.split(|&byte| byte == b'\n').filter_map(|line| match line.len() {
                    ..=LIMIT => (!line.trim_ascii().is_empty()).then(|| Line::Whole(line.to_vec())),
                    _ => Some(Line::TooLong {
                        head: line[..LIMIT].to_vec(),
                        tail: line[line.len() - LIMIT..].to_vec(),
                    }),
                });
            let mut lines = Lines::new(LIMIT);
            stream.chunks(rng.usize(1..30)).for_each(|chunk| lines.feed(chunk));
            lines.end_line();
            assert_eq!(lines.ready, expected.collect::<Vec<_>>());
        }
    }
}
