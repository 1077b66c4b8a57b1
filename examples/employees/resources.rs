//! Whole lists, as JSON.

use mcpfn::Item;
use mcpfn::prelude::*;

use crate::directory::{By, Directory, Employee, Team};

/// Every employee.
#[resource("employees://all", mime_type = "application/json")]
fn all(directory: State<Directory>) -> Vec<Employee> {
    directory.all()
}

/// The countries that have employees.
#[resource("employees://countries", mime_type = "application/json")]
fn countries(directory: State<Directory>) -> Vec<String> {
    directory.names(By::Country)
}

/// The cities that have employees.
#[resource("employees://cities", mime_type = "application/json")]
fn cities(directory: State<Directory>) -> Vec<String> {
    directory.names(By::City)
}

/// The departments.
#[resource("employees://departments", mime_type = "application/json")]
fn departments(directory: State<Directory>) -> Vec<String> {
    directory.names(By::Department)
}

/// The organization as a tree.
#[resource("employees://organization", mime_type = "application/json")]
fn organization(directory: State<Directory>) -> Result<Team> {
    directory.organization()
}

/// Everyone who has people reporting to them.
#[resource("employees://managers", mime_type = "application/json")]
fn managers(directory: State<Directory>) -> Vec<Employee> {
    directory.managers()
}

/// Head counts, in all and by country and department.
#[resource("employees://statistics", mime_type = "application/json")]
fn statistics(directory: State<Directory>) -> Value {
    json!({
        "employees": directory.counts(),
        "byCountry": directory.groups(By::Country),
        "byDepartment": directory.groups(By::Department),
    })
}

/// Resources that differ only in a name are made from closures.
pub fn rosters() -> impl Iterator<Item = Item> {
    let departments = ["Engineering", "Sales", "Finance", "HR", "Marketing", "Support"]
        .map(|name| (By::Department, name));
    let countries = ["India", "USA"].map(|name| (By::Country, name));
    departments.into_iter().chain(countries).map(|(by, name)| {
        let read = move |ctx: Ctx, ()| async move {
            Output::from_data(&ctx.server().state::<Directory>()?.within(by, name))
        };
        Item::resource(format!("employees://{}", name.to_lowercase()), read)
            .name(name.to_lowercase())
            .description(format!("The employees in {name}."))
            .mime_type("application/json")
    })
}
