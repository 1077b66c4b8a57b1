//! The Markdown tables.

use crate::cases::{Plan, Target, Unit};
use crate::rounds::Row;

pub fn print(rows: &[Row]) {
    let (own, compared): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| matches!(row.case.plan, Plan::Own(_)));

    if !compared.is_empty() {
        println!("\n| Case | Floor | rmcp, tuned | mcpfn | Ratio | Target |");
        println!("|---|--:|--:|--:|--:|---|");
    }
    for row in compared {
        let [floor, rmcp, mcpfn] = [row.floor, row.baseline, row.mcpfn].map(|f| cell(row, f));
        let title = row.case.title;
        let ratio = ratio(row);
        let targets = targets(row);
        println!("| {title} | {floor} | {rmcp} | {mcpfn} | {ratio} | {targets} |");
    }

    if !own.is_empty() {
        println!("\n| mcpfn alone | Figure | Against | Difference | Ratio | Target |");
        println!("|---|--:|--:|--:|--:|---|");
    }
    for row in own {
        let difference = row.mcpfn.zip(row.baseline).map(|(mcpfn, baseline)| mcpfn - baseline);
        let [figure, against, added] = [row.mcpfn, row.baseline, difference].map(|f| cell(row, f));
        let title = row.case.title;
        let ratio = ratio(row);
        let targets = targets(row);
        println!("| {title} | {figure} | {against} | {added} | {ratio} | {targets} |");
    }
}

pub fn show(unit: Unit, figure: f64) -> String {
    let (scaled, suffix) = match unit {
        Unit::Rate => return format!("{}/s", with_commas((1e-3 / figure).round() as u64 * 1000)),
        Unit::Time if figure.abs() < 1e-3 => (figure * 1e6, "µs"),
        Unit::Time if figure.abs() < 1.0 => (figure * 1e3, "ms"),
        Unit::Time => (figure, "s"),
        Unit::Memory if figure.abs() < 1048576.0 => return format!("{:.0} KiB", figure / 1024.0),
        Unit::Memory => (figure / 1048576.0, "MiB"),
        Unit::FileSize => (figure / 1e6, "MB"),
    };
    let decimals = usize::from(scaled.abs() < 100.0) + usize::from(scaled.abs() < 10.0);
    format!("{scaled:.decimals$} {suffix}")
}

fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}

fn cell(row: &Row, figure: Option<f64>) -> String {
    figure.map(|figure| show(row.case.unit, figure)).unwrap_or_default()
}

/// The ratio, the same way up as the case's target.
fn ratio(row: &Row) -> String {
    let Some((baseline, mcpfn)) = row.baseline.zip(row.mcpfn) else { return String::new() };
    match row.case.targets.first() {
        Some(Target::Better(_)) => format!("{:.2}× {}", baseline / mcpfn, better(row)),
        _ => format!("{:.2}×", mcpfn / baseline),
    }
}

fn better(row: &Row) -> &'static str {
    if matches!(row.case.unit, Unit::Rate) { "more" } else { "less" }
}

fn targets(row: &Row) -> String {
    let relative_to = |other: Option<f64>| Some(row.mcpfn? / other?);
    let verdicts = row.case.targets.iter().map(|&target| {
        let (goal, met) = match target {
            Target::Better(times) => (
                format!("{times}× {}", better(row)),
                relative_to(row.baseline).map(|ratio| ratio * times <= 1.0),
            ),
            Target::AtMost(times) => {
                (format!("at most {times}×"), relative_to(row.baseline).map(|ratio| ratio <= times))
            }
            Target::NearFloor(times) => {
                let ratio = relative_to(row.floor);
                let actual = ratio.map(|ratio| format!(" ({ratio:.2}×)")).unwrap_or_default();
                (format!("within {times}× of the floor{actual}"), ratio.map(|ratio| ratio <= times))
            }
        };
        match met {
            Some(true) => format!("{goal}: met"),
            Some(false) => format!("{goal}: **missed**"),
            None => goal,
        }
    });
    verdicts.collect::<Vec<_>>().join("; ")
}
