//! Sets one greedy caller beside a polite one, on loopback, and fails if the polite one suffers.
//!
//! Each load gets a fresh server, which is this same program started with `--http`.

mod client;
mod loads;
mod server;

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use loads::Load;
use mcpfn::{Context, Result, json};

/// How long the greedy caller may take to set up its load, and how long it then keeps it.
const SET_UP: Duration = Duration::from_secs(20);
const HELD: Duration = Duration::from_secs(1);

struct Server {
    process: Child,
    address: SocketAddr,
}

impl Server {
    fn start() -> Result<Server> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut process = command.args(["--http", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(process.stderr.as_mut().context("no stderr")?).read_line(&mut line)?;
        let address = line.split('/').nth(2).context("the server gave no URL")?.parse()?;
        Ok(Server { process, address })
    }

    fn peak_megabytes(&self) -> Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        Ok(peak.context("no peak memory")?.parse::<u64>()? * 1024 / 1_000_000)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Prints one row, and returns how often the polite caller failed.
fn run(load: &Load) -> Result<usize> {
    let server = Server::start()?;
    let address = server.address;
    // It is a plain function with a body that is counted, so it needs a part of every pool.
    let polite =
        client::call("polite", "add", json!({"a": 5, "b": 3, "padding": "a".repeat(20_000)}));
    let task = client::call("polite", "linger", json!({}));
    let mut waits = Vec::new();
    let mut failures = 0;
    let mut expect = |text: &str, part: &str| {
        let started = Instant::now();
        let response = client::exchange(address, text);
        waits.push(started.elapsed());
        failures += usize::from(!response.is_ok_and(|response| response.contains(part)));
    };
    std::thread::scope(|scope| {
        let greedy = scope.spawn(|| {
            let started = Instant::now();
            let attempts = (0..load.count).take_while(|_| started.elapsed() < SET_UP);
            // A refusal can reset the connection while its body is being sent.
            let open: Vec<_> = attempts.flat_map(|_| client::send(address, &load.text)).collect();
            std::thread::sleep(HELD);
            open
        });
        while !greedy.is_finished() {
            expect(&polite, r#"{"result":8}"#);
            std::thread::sleep(Duration::from_millis(2));
        }
        expect(&task, "taskId");
    });
    waits.sort();
    let [median, longest] =
        [waits.len() / 2, waits.len() - 1].map(|at| waits[at].as_secs_f64() * 1e3);
    let memory = server.peak_megabytes()?;
    let calls = waits.len();
    println!(
        "| {} | {calls} | {failures} | {median:.2} ms | {longest:.0} ms | {memory} MB |",
        load.name
    );
    Ok(failures)
}

fn run_all() -> Result<usize> {
    println!(
        "| Greedy caller | Polite calls | Failed | Median wait | Longest wait | Peak memory |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let pairs = loads::all(1).into_iter().zip(loads::all(10));
    pairs.flat_map(|(usual, tenfold)| [usual, tenfold]).map(|load| run(&load)).sum()
}

fn main() -> ExitCode {
    if std::env::args().len() > 1 {
        return server::run();
    }
    match run_all() {
        Ok(0) => return ExitCode::SUCCESS,
        Ok(failures) => eprintln!("The polite caller failed {failures} times."),
        Err(error) => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}
