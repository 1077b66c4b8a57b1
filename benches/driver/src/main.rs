//! The load driver: runs the chosen cases and prints their figures as Markdown.

mod call;
mod cases;
mod chart;
mod client;
mod dev;
mod events;
mod gateway;
mod hello;
mod http;
mod issuer;
mod login;
mod measure;
mod report;
mod rounds;
mod search;
mod server;
mod statistics;
mod stdio;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use cases::{CASES, Case};
use server::Sdk;

const USAGE: &str = "\
Usage: benches/run [CASE]... [--skip NAME]... [--chart FILE]

  CASE          Run only the cases whose names start with this. The default is all of them.
  --skip NAME   Leave out those cases (`build` takes minutes), or floor, rmcp or mcpfn.
  --chart FILE  Also write an SVG chart of mcpfn against rmcp.

Cases:";

fn main() -> Result<()> {
    // The servers inherit this, for their thousands of streams.
    let most_files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files })?;
    let mut chosen = Vec::new();
    let mut skipped = Vec::new();
    let mut chart = None;
    let mut sdks = vec![Sdk::Floor, Sdk::Rmcp, Sdk::Mcpfn];
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--help" => {
                println!("{USAGE}");
                for case in CASES {
                    println!("  {:26}{}", case.name, case.title);
                }
                return Ok(());
            }
            "--chart" => chart = Some(args.next().context("--chart needs a file")?),
            "--skip" => match args.next().context("--skip needs a name")? {
                name if Sdk::is_name(&name) => sdks.retain(|sdk| sdk.name() != name),
                name => skipped.push(name),
            },
            option if option.starts_with('-') => bail!("no option {option}; see --help"),
            _ => chosen.push(arg),
        }
    }
    for name in chosen.iter().chain(&skipped) {
        ensure!(CASES.iter().any(|case| case.name.starts_with(name)), "no case {name}; see --help");
    }
    let among = |names: &[String], case: &Case| names.iter().any(|n| case.name.starts_with(n));

    let mut rows = Vec::new();
    for case in CASES {
        if (chosen.is_empty() || among(&chosen, case)) && !among(&skipped, case) {
            rows.extend(rounds::run(case, &sdks).with_context(|| format!("in {}", case.name))?);
        }
    }
    report::print(&rows);
    if let Some(file) = chart {
        std::fs::write(&file, chart::svg(&rows)).with_context(|| format!("writing {file}"))?;
    }
    Ok(())
}
