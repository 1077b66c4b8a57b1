//! A Redis of the test's own.

use std::process::Command;

use super::process::Process;

pub struct Redis {
    port: u16,
    folder: tempfile::TempDir,
    pub process: Option<Process>,
}

impl Redis {
    pub fn start() -> Redis {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut redis = Redis { port, folder: tempfile::tempdir().unwrap(), process: None };
        redis.resume();
        redis
    }

    /// Starts it again, empty.
    pub fn resume(&mut self) {
        let flags = [
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--logfile",
            "/dev/stderr",
            "--port",
            &self.port.to_string(),
        ];
        let process =
            Process::start(Command::new("redis-server").args(flags).current_dir(&self.folder));
        process.logged("Ready to accept connections");
        self.process = Some(process);
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn command(&self, words: &[&str]) -> String {
        let output = Command::new("redis-cli")
            .args(["-p", &self.port.to_string()])
            .args(words)
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn await_subscribers(&self, count: usize) {
        super::eventually(|| self.command(&["client", "list"]).matches(" sub=1").count() == count);
    }
}
