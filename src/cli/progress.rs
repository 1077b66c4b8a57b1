//! Shows a call's progress and log messages on stderr.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use super::terminal::harmless;

const WIDTH: usize = 30;

#[derive(Default)]
pub struct Progress {
    is_drawn: AtomicBool,
}

impl Progress {
    pub fn show(&self, message: &Value) {
        let params = &message["params"];
        match (message["method"].as_str(), message["result"]["statusMessage"].as_str()) {
            (Some("notifications/progress"), _) => {
                let done = params["progress"].as_f64().unwrap_or_default();
                let text = params["message"].as_str().unwrap_or_default();
                self.draw(&match params["total"].as_f64().filter(|total| *total > 0.0) {
                    Some(total) => {
                        let share = (done / total).clamp(0.0, 1.0);
                        format!(
                            "[{:-<WIDTH$}] {:3.0}% {text}",
                            "#".repeat((share * WIDTH as f64) as usize),
                            share * 100.0
                        )
                    }
                    None => format!("[{done}] {text}"),
                });
            }
            (Some("notifications/message"), _) => {
                self.clear();
                let text = params["data"]
                    .as_str()
                    .map_or_else(|| params["data"].to_string(), str::to_owned);
                eprintln!("{}: {}", params["level"].as_str().unwrap_or_default(), harmless(&text));
            }
            (_, Some(task_status)) => self.draw(task_status),
            _ => {}
        }
    }

    fn draw(&self, line: &str) {
        if std::io::stderr().is_terminal() {
            // A line that wrapped could not be drawn over.
            eprint!("\r\x1b[K{:.79}", harmless(line).replace('\n', " "));
            self.is_drawn.store(true, Ordering::Relaxed);
        }
    }

    pub fn clear(&self) {
        if self.is_drawn.swap(false, Ordering::Relaxed) {
            eprint!("\r\x1b[K");
        }
    }
}
