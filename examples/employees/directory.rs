//! The data, and the queries that tools, resources and prompts share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mcpfn::prelude::*;

#[data]
#[derive(Clone)]
#[serde(rename_all = "camelCase")]
pub struct Employee {
    pub id: u32,
    /// Such as `EMP-0001`.
    pub code: String,
    pub name: String,
    pub email: String,
    pub designation: String,
    pub department: String,
    pub city: String,
    pub country: String,
    /// Null for the chief executive.
    pub manager_id: Option<u32>,
    pub active: bool,
}

#[data(output)]
pub struct Counts {
    total: usize,
    active: usize,
    inactive: usize,
}

#[data(output)]
pub struct Group {
    group: String,
    count: usize,
}

/// An employee, and everyone below them.
#[data(output)]
pub struct Team {
    id: u32,
    name: String,
    designation: String,
    reports: Vec<Team>,
}

/// A field that employees are grouped by.
#[derive(Clone, Copy)]
pub enum By {
    City,
    Country,
    Department,
}

impl By {
    fn of(self, employee: &Employee) -> &str {
        match self {
            By::City => &employee.city,
            By::Country => &employee.country,
            By::Department => &employee.department,
        }
    }
}

pub struct Directory(Vec<Employee>);

impl Directory {
    pub fn load() -> Result<Directory> {
        Ok(Directory(serde_json::from_str(include_str!("employees.json"))?))
    }

    pub fn all(&self) -> Vec<Employee> {
        self.0.clone()
    }

    pub fn filter(&self, keep: impl Fn(&Employee) -> bool) -> Vec<Employee> {
        self.0.iter().filter(|employee| keep(employee)).cloned().collect()
    }

    pub fn get(&self, id: u32) -> Result<Employee> {
        self.filter(|employee| employee.id == id)
            .pop()
            .ok_or_else(|| Error::msg(format!("No employee has the id {id}.")))
    }

    /// Those in a city, country or department, in any letter case.
    pub fn within(&self, by: By, name: &str) -> Vec<Employee> {
        let name = name.trim().to_lowercase();
        self.filter(|employee| by.of(employee).to_lowercase() == name)
    }

    pub fn reports(&self, manager: u32) -> Vec<Employee> {
        self.filter(|employee| employee.manager_id == Some(manager))
    }

    pub fn managers(&self) -> Vec<Employee> {
        self.filter(|manager| self.0.iter().any(|employee| employee.manager_id == Some(manager.id)))
    }

    fn tally(&self, by: By) -> BTreeMap<String, usize> {
        let mut tally = BTreeMap::new();
        for employee in &self.0 {
            *tally.entry(by.of(employee).to_owned()).or_default() += 1;
        }
        tally
    }

    pub fn names(&self, by: By) -> Vec<String> {
        self.tally(by).into_keys().collect()
    }

    /// Largest first.
    pub fn groups(&self, by: By) -> Vec<Group> {
        let mut groups: Vec<_> =
            self.tally(by).into_iter().map(|(group, count)| Group { group, count }).collect();
        groups.sort_by_key(|group| Reverse(group.count));
        groups
    }

    pub fn counts(&self) -> Counts {
        let total = self.0.len();
        let active = self.filter(|employee| employee.active).len();
        Counts { total, active, inactive: total - active }
    }

    pub fn organization(&self) -> Result<Team> {
        self.get(1).map(|chief| self.team(chief))
    }

    fn team(&self, Employee { id, name, designation, .. }: Employee) -> Team {
        let reports = self.reports(id).into_iter().map(|report| self.team(report)).collect();
        Team { id, name, designation, reports }
    }
}
