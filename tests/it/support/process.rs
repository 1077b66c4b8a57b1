//! Example programs as child processes.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use mcpfn::Value;

#[cfg(feature = "http")]
use super::web::Web;
use super::{eventually, examples};

pub fn example(name: &str) -> Command {
    let mut command = Command::new(examples::program(name));
    for variable in [
        "MCPFN_KEY",
        "MCPFN_TOKEN",
        "MCPFN_SHOW_ERRORS",
        "MCPFN_REDIS_URL",
        "MCPFN_SQLITE_PATH",
        "RUST_LOG",
        "RUST_BACKTRACE",
    ] {
        command.env_remove(variable);
    }
    command
}

/// Is killed when it is dropped.
pub struct Process {
    pub child: Child,
    pub stdout: Option<BufReader<ChildStdout>>,
    stderr: Arc<Mutex<String>>,
}

impl Process {
    pub fn start(command: &mut Command) -> Process {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let pipe = BufReader::new(child.stderr.take().unwrap());
        let stderr = Arc::new(Mutex::new(String::new()));
        let log = stderr.clone();
        std::thread::spawn(move || {
            for line in pipe.lines().map_while(Result::ok) {
                *log.lock().unwrap() += &(line + "\n");
            }
        });
        Process { stdout: child.stdout.take().map(BufReader::new), child, stderr }
    }

    /// Starts it on a free port.
    #[cfg(feature = "http")]
    pub fn http(command: &mut Command) -> (Process, Web) {
        let process = Process::start(command.args(["--http", "0"]));
        let web = process.web();
        (process, web)
    }

    #[cfg(feature = "http")]
    pub fn web(&self) -> Web {
        let log = self.logged("listening on http://");
        Web::at(log.split("listening on ").last().unwrap().lines().next().unwrap())
    }

    /// Waits for `part` on stderr, and returns all that is there.
    #[track_caller]
    pub fn logged(&self, part: &str) -> String {
        eventually(|| self.stderr.lock().unwrap().contains(part));
        self.stderr.lock().unwrap().clone()
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn send(&mut self, message: Value) {
        self.write(format!("{message}\n"));
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.stdout.as_mut().unwrap().read_line(&mut line).unwrap();
        assert!(line.ends_with('\n') && !line.contains('\r'), "not one LF-ended line: {line:?}");
        line.parse().unwrap()
    }

    pub fn ask(&mut self, message: Value) -> Value {
        self.send(message);
        self.receive()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[track_caller]
    pub fn exit(&mut self) -> ExitStatus {
        eventually(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// Closes its input, and returns the rest of its output.
    pub fn finish(&mut self) -> String {
        self.child.stdin = None;
        let mut rest = String::new();
        self.stdout.as_mut().unwrap().read_to_string(&mut rest).unwrap();
        rest
    }

    /// The most memory that it has had resident, in KiB.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
