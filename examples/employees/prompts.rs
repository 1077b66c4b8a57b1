//! Prompts, and the completions of their arguments.

use mcpfn::prelude::*;

use crate::directory::{By, Directory, Employee};

/// Instructions, then the records that they are about.
fn briefing(description: String, instructions: &str, records: Value) -> Output {
    Output::from(vec![Message::user(instructions), Message::user(records.to_string())])
        .with_description(description)
}

/// Summarize one employee.
#[prompt(name = "employee-summary", rename_all = "camelCase")]
fn employee_summary(
    directory: State<Directory>,
    #[arg(complete = ids)] employee_id: u32,
) -> Result<Output> {
    let employee = directory.get(employee_id)?;
    let instructions =
        "Write a short professional summary of this employee: role, department and location.";
    Ok(briefing(format!("A summary of {}", employee.name), instructions, json!(employee)))
}

/// Summarize a department.
#[prompt(name = "department-summary")]
fn department_summary(
    directory: State<Directory>,
    #[arg(complete = departments)] department: &str,
) -> Result<Output> {
    let instructions = "Summarize this department: its size, its roles and where its people are.";
    Ok(briefing(
        format!("A summary of {department}"),
        instructions,
        json!(members(&directory, By::Department, department)?),
    ))
}

/// Summarize the staff in a country.
#[prompt(name = "country-summary")]
fn country_summary(
    directory: State<Directory>,
    #[arg(complete = countries)] country: &str,
) -> Result<Output> {
    let instructions = "Summarize the staff in this country: its cities, departments and leaders.";
    Ok(briefing(
        format!("A summary of {country}"),
        instructions,
        json!(members(&directory, By::Country, country)?),
    ))
}

/// Summarize a manager and their team.
#[prompt(name = "manager-summary", rename_all = "camelCase")]
fn manager_summary(
    directory: State<Directory>,
    #[arg(complete = manager_ids)] manager_id: u32,
) -> Result<Output> {
    let manager = directory.get(manager_id)?;
    let records = json!({"manager": manager, "reports": directory.reports(manager_id)});
    Ok(briefing(
        format!("A summary of the team of {}", manager.name),
        "Summarize this manager and their team.",
        records,
    ))
}

/// Answer questions as an HR assistant.
#[prompt(name = "hr-assistant")]
fn hr_assistant() -> &'static str {
    "You are an HR assistant. Answer from the directory's tools, and say so when it lacks the answer."
}

/// Help to find an employee.
#[prompt(name = "employee-search-assistant")]
fn employee_search_assistant() -> &'static str {
    "Help me find a colleague. Ask what I remember of them, then use searchEmployees to narrow it down."
}

/// Explore the reporting lines.
#[prompt(name = "organization-explorer")]
fn organization_explorer() -> &'static str {
    "Call getOrganizationHierarchy, then walk me through the organization one level at a time."
}

fn members(directory: &Directory, by: By, name: &str) -> Result<Vec<Employee>> {
    let members = directory.within(by, name);
    if members.is_empty() {
        bail!("Nobody works in {name:?}. Try one of: {}.", directory.names(by).join(", "));
    }
    Ok(members)
}

fn ids(directory: State<Directory>, typed: Completion) -> Vec<String> {
    typed.matching(directory.all().iter().map(|employee| employee.id))
}

fn manager_ids(directory: State<Directory>, typed: Completion) -> Vec<String> {
    typed.matching(directory.managers().iter().map(|manager| manager.id))
}

fn departments(directory: State<Directory>, typed: Completion) -> Vec<String> {
    typed.matching(directory.names(By::Department))
}

fn countries(directory: State<Directory>, typed: Completion) -> Vec<String> {
    typed.matching(directory.names(By::Country))
}
