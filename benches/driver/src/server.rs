//! A server's process: started on a core of its own, and observed through /proc.

use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// No measurement takes this long, so a server that is still running has stopped answering.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Sdk {
    Floor,
    Rmcp,
    Mcpfn,
}

impl Sdk {
    pub fn name(self) -> &'static str {
        match self {
            Sdk::Floor => "floor",
            Sdk::Rmcp => "rmcp",
            Sdk::Mcpfn => "mcpfn",
        }
    }

    pub fn is_name(name: &str) -> bool {
        [Sdk::Floor, Sdk::Rmcp, Sdk::Mcpfn].iter().any(|sdk| sdk.name() == name)
    }

    pub fn command(self) -> Result<Command> {
        match self {
            Sdk::Floor => program("driver", "floor"),
            sdk => program(sdk.name(), "server"),
        }
    }

    /// The server whose tools look like real use.
    pub fn typical(self) -> Result<Command> {
        program(self.name(), "typical")
    }
}

/// A directory that `benches/run` names in this variable.
pub fn directory(variable: &str) -> Result<PathBuf> {
    Ok(env::var_os(variable).with_context(|| format!("no {variable}; use benches/run"))?.into())
}

pub fn program(build: &str, binary: &str) -> Result<Command> {
    Ok(Command::new(directory("BENCH_TARGET")?.join(build).join("release").join(binary)))
}

/// Where a server runs.
#[derive(Clone, Copy)]
pub enum Cores {
    /// On a core of its own, with the driver on another.
    One,
    /// On those two cores, which it shares with the driver.
    Both,
}

/// While this lives, the server and the driver are pinned to their cores.
pub struct Server {
    pub child: Child,
    pub started: Instant,
    /// The driver's cores from before, to give back.
    cores: CpuSet,
    _watchdog: Sender<Pid>,
}

impl Server {
    pub fn start(command: &mut Command, place: Cores) -> Result<Server> {
        let cores = sched_getaffinity(None)?;
        let mut free = (0..CpuSet::MAX_CPU).filter(|&core| cores.is_set(core));
        let client_core = free.next().context("the benchmarks need two cores")?;
        let server_core = free.next_back().context("the benchmarks need two cores")?;
        let watchdog = watchdog();

        // A child inherits our core, which keeps `taskset` out of its start-up time.
        match place {
            Cores::One => pin(&[server_core])?,
            Cores::Both => pin(&[server_core, client_core])?,
        }
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("starting {command:?}"))?;
        let _ = watchdog.send(Pid::from_child(&child));
        let server = Server { child, started, cores, _watchdog: watchdog };
        match place {
            Cores::One => pin(&[client_core])?,
            Cores::Both => {}
        }
        Ok(server)
    }

    /// Seconds on a CPU so far, in user space and the kernel, over all live threads.
    pub fn cpu(&self) -> Result<f64> {
        let mut nanoseconds = 0;
        for task in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let stat = fs::read_to_string(task?.path().join("schedstat"))?;
            nanoseconds += first_number(&stat)?;
        }
        Ok(nanoseconds as f64 / 1e9)
    }

    pub fn children(&self) -> Result<usize> {
        let mut count = 0;
        for task in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            count += fs::read_to_string(task?.path().join("children"))?.split_whitespace().count();
        }
        Ok(count)
    }

    /// Resident memory, in bytes.
    pub fn memory(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let (_, resident) = status.split_once("VmRSS:").context("the server has exited")?;
        Ok(first_number(resident)? as f64 * 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = sched_setaffinity(None, &self.cores);
    }
}

fn pin(chosen: &[usize]) -> Result<()> {
    let mut cores = CpuSet::new();
    for &core in chosen {
        cores.set(core);
    }
    Ok(sched_setaffinity(None, &cores)?)
}

/// Kills the process it is sent, unless the sender is dropped in time. That turns a lost reply
/// into an error, with no timeouts on the measured path.
fn watchdog() -> Sender<Pid> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        if let Ok(pid) = receiver.recv()
            && receiver.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout)
        {
            eprintln!("stopping a server that is still running after {TIMEOUT:?}");
            let _ = kill_process(pid, Signal::KILL);
        }
    });
    sender
}

fn first_number(text: &str) -> Result<u64> {
    Ok(text.split_whitespace().next().unwrap_or_default().parse()?)
}
