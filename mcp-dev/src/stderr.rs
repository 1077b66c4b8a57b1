//! Shows a child's stderr to the developer, and keeps its end for the model.

use std::io::Write;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const KEPT: usize = 8 << 10;

/// A host may have closed our stderr, and `eprintln!` would then panic.
pub(crate) fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text.trim_end());
}

/// Copies each line that `shows` accepts, until the stream ends. `kept` has the last of them.
pub(crate) async fn copy(
    stream: Option<impl AsyncRead + Unpin>,
    kept: &mut String,
    mut shows: impl FnMut(&str) -> bool,
) {
    let Some(mut stream) = stream.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while let Ok(1..) = (&mut stream).take(KEPT as u64).read_until(b'\n', &mut line).await {
        let text = String::from_utf8_lossy(&line);
        if shows(&text) {
            let _ = std::io::stderr().write_all(&line);
            kept.push_str(&text);
            let excess = kept.len().saturating_sub(KEPT);
            kept.drain(..(excess..).find(|&at| kept.is_char_boundary(at)).unwrap_or_default());
        }
        line.clear();
    }
}
