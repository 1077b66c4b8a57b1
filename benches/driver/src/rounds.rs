//! Runs a case round after round, and takes the medians.

use anyhow::{Context, Result};

use crate::cases::{Case, Plan};
use crate::server::Sdk;
use crate::statistics::median;

/// A case's figures. One is missing where that server is skipped or has no part in the case.
pub struct Row {
    pub case: &'static Case,
    pub floor: Option<f64>,
    pub baseline: Option<f64>,
    pub mcpfn: Option<f64>,
}

/// Gives no row if the case needs none of `sdks`.
pub fn run(case: &'static Case, sdks: &[Sdk]) -> Result<Option<Row>> {
    eprintln!("{}", case.name);
    let mut floor = Vec::new();
    let mut baseline = Vec::new();
    let mut mcpfn = Vec::new();
    for round in 0..case.rounds {
        match case.plan {
            Plan::Compare(contenders, measure) => {
                // Each round starts with a different server, so that drift favours none.
                let order = contenders.iter().cycle().skip(round).take(contenders.len());
                for &sdk in order.filter(|sdk| sdks.contains(sdk)) {
                    let figure = measure(sdk).context(sdk.name())?;
                    match sdk {
                        Sdk::Floor => floor.push(figure),
                        Sdk::Rmcp => baseline.push(figure),
                        Sdk::Mcpfn => mcpfn.push(figure),
                    }
                }
            }
            Plan::Own(measure) if sdks.contains(&Sdk::Mcpfn) => {
                let [first, second] = measure()?;
                baseline.push(first);
                mcpfn.push(second);
            }
            Plan::Own(_) => {}
        }
    }
    let [floor, baseline, mcpfn] = [floor, baseline, mcpfn].map(median);
    let has_figure = floor.or(baseline).or(mcpfn).is_some();
    Ok(has_figure.then_some(Row { case, floor, baseline, mcpfn }))
}
