//! Shows a call's progress and log messages on stderr.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};

use mcpfn_client::{Log, Progress};
use serde_json::json;

use super::terminal::harmless;

const WIDTH: usize = 30;

#[derive(Default)]
pub(super) struct StatusLine {
    is_drawn: AtomicBool,
}

impl StatusLine {
    pub(super) fn show_progress(&self, Progress { done, total, message, .. }: Progress) {
        let text = message.unwrap_or_default();
        self.draw(&match total.filter(|total| *total > 0.0) {
            Some(total) => {
                let share = (done / total).clamp(0.0, 1.0);
                let bar = "#".repeat((share * WIDTH as f64) as usize);
                format!("[{bar:-<WIDTH$}] {:3.0}% {text}", share * 100.0)
            }
            None => format!("[{done}] {text}"),
        });
    }

    pub(super) fn show_log(&self, Log { level, data, .. }: Log) {
        self.clear();
        let text = data.as_str().map_or_else(|| data.to_string(), str::to_owned);
        eprintln!("{}: {}", json!(level).as_str().unwrap_or_default(), harmless(&text));
    }

    fn draw(&self, line: &str) {
        if std::io::stderr().is_terminal() {
            // A line that wrapped could not be drawn over.
            eprint!("\r\x1b[K{:.79}", harmless(line).replace('\n', " "));
            self.is_drawn.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn clear(&self) {
        if self.is_drawn.swap(false, Ordering::Relaxed) {
            eprint!("\r\x1b[K");
        }
    }
}
