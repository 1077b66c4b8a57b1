//! A job that survives a restart, and a handle to what it has found so far.
//!
//! Both are in a SQLite file in your data folder, or wherever `MCPFN_SQLITE_PATH` says. Kill the server
//! in the middle of `count_primes` and start it again: the task goes on from its last finished step.
//!
//! ```console
//! $ cargo run --features sqlite --example jobs -- call new_report
//! $ cargo run --features sqlite --example jobs -- call count_primes report=ID millions=20
//! $ cargo run --features sqlite --example jobs -- call read_report report=ID
//! ```

use std::collections::BTreeMap;

use mcpfn::Handle;
use mcpfn::prelude::*;

const MILLION: u64 = 1_000_000;

#[data]
#[derive(Default)]
struct Report {
    /// How many primes there are in each million, counted from 0.
    primes: BTreeMap<u64, usize>,
}

/// Start an empty report.
#[tool]
async fn new_report(ctx: Ctx) -> Result<Handle<Report>> {
    ctx.keep(Report::default()).await
}

/// Count the primes in each of the first millions, and put the counts in a report.
#[tool(task, resume)]
async fn count_primes(
    ctx: Ctx,
    report: Handle<Report>,
    #[arg(min = 1, max = 1000)] millions: u64,
) -> Result<usize> {
    let mut total = 0;
    for million in 0..millions {
        // A step that is cut off runs again, so it sets its entry, and does not add to one.
        let step = async {
            let count = ctx.blocking(move || Ok(primes_in(million))).await?;
            report.update(|report| report.primes.insert(million, count)).await?;
            Ok::<_, Error>(count)
        };
        total += ctx.try_step(&million.to_string(), step).await?;
        ctx.progress(million + 1, millions);
    }
    Ok(total)
}

/// Read a report, even while a job is still adding to it.
#[tool(read_only)]
async fn read_report(report: Handle<Report>) -> Result<Report> {
    report.get().await
}

fn primes_in(million: u64) -> usize {
    let (start, end) = (million * MILLION, (million + 1) * MILLION);
    let mut is_prime = Vec::from_iter((start..end).map(|number| number > 1));
    for factor in 2..=end.isqrt() {
        let first = start.next_multiple_of(factor).max(factor * factor);
        (first..end)
            .step_by(factor as usize)
            .for_each(|multiple| is_prime[(multiple - start) as usize] = false);
    }
    is_prime.into_iter().filter(|is_prime| *is_prime).count()
}

fn main() -> ExitCode {
    server!().run()
}
