//! Finding and counting employees.

use mcpfn::prelude::*;

use crate::directory::{By, Counts, Directory, Employee, Group, Team};

#[data(input)]
#[serde(rename_all = "camelCase")]
struct Paging {
    /// Counted from 0.
    #[arg(default = 0)]
    page_number: usize,
    /// Employees on a page.
    #[arg(default = 10, min = 1, max = 100)]
    page_size: usize,
}

#[data(output)]
#[serde(rename_all = "camelCase")]
struct Page {
    employees: Vec<Employee>,
    page_number: usize,
    page_size: usize,
    /// Employees on all the pages.
    total: usize,
}

impl Paging {
    fn of(self, all: Vec<Employee>) -> Page {
        let Paging { page_number, page_size } = self;
        let employees = all.chunks(page_size).nth(page_number).unwrap_or_default().to_vec();
        Page { employees, page_number, page_size, total: all.len() }
    }
}

#[mcp]
impl Directory {
    /// List all employees, a page at a time.
    #[tool(name = "getEmployees", read_only)]
    fn get_employees(&self, #[arg(flatten)] paging: Paging) -> Page {
        paging.of(self.all())
    }

    /// Get one employee.
    #[tool(name = "getEmployee", rename_all = "camelCase", read_only)]
    fn get_employee(&self, employee_id: u32) -> Result<Employee> {
        self.get(employee_id)
    }

    /// List those who report directly to a manager.
    #[tool(name = "getEmployeesUnderManager", rename_all = "camelCase", read_only)]
    fn get_employees_under_manager(
        &self,
        manager_id: u32,
        #[arg(flatten)] paging: Paging,
    ) -> Result<Page> {
        Ok(paging.of(self.reports(self.get(manager_id)?.id)))
    }

    /// List the employees in a city.
    #[tool(name = "getEmployeesByCity", read_only)]
    fn get_employees_by_city(&self, city: &str, #[arg(flatten)] paging: Paging) -> Page {
        paging.of(self.within(By::City, city))
    }

    /// List the employees in a country.
    #[tool(name = "getEmployeesByCountry", read_only)]
    fn get_employees_by_country(&self, country: &str, #[arg(flatten)] paging: Paging) -> Page {
        paging.of(self.within(By::Country, country))
    }

    /// List the employees of a department.
    #[tool(name = "getEmployeesByDepartment", read_only)]
    fn get_employees_by_department(
        &self,
        department: &str,
        #[arg(flatten)] paging: Paging,
    ) -> Page {
        paging.of(self.within(By::Department, department))
    }

    /// Find employees by part of their name, designation or department.
    #[tool(name = "searchEmployees", read_only)]
    fn search_employees(
        &self,
        #[arg(min_len = 1)] query: &str,
        #[arg(flatten)] paging: Paging,
    ) -> Page {
        let query = query.trim().to_lowercase();
        paging.of(self.filter(|one| {
            [&one.name, &one.designation, &one.department]
                .iter()
                .any(|field| field.to_lowercase().contains(&query))
        }))
    }

    /// List everyone who has people reporting to them.
    #[tool(name = "getManagers", read_only)]
    fn get_managers(&self, #[arg(flatten)] paging: Paging) -> Page {
        paging.of(self.managers())
    }

    /// List the departments.
    #[tool(name = "getDepartments", read_only)]
    fn get_departments(&self) -> Vec<String> {
        self.names(By::Department)
    }

    /// List the countries that have employees.
    #[tool(name = "getCountries", read_only)]
    fn get_countries(&self) -> Vec<String> {
        self.names(By::Country)
    }

    /// List the cities that have employees.
    #[tool(name = "getCities", read_only)]
    fn get_cities(&self) -> Vec<String> {
        self.names(By::City)
    }

    /// Count all, active and inactive employees.
    #[tool(name = "countEmployees", read_only)]
    fn count_employees(&self) -> Counts {
        self.counts()
    }

    /// Count the employees in each country, largest first.
    #[tool(name = "countEmployeesByCountry", read_only)]
    fn count_employees_by_country(&self) -> Vec<Group> {
        self.groups(By::Country)
    }

    /// Count the employees of each department, largest first.
    #[tool(name = "countEmployeesByDepartment", read_only)]
    fn count_employees_by_department(&self) -> Vec<Group> {
        self.groups(By::Department)
    }

    /// Get the whole organization as a tree, from the chief executive down.
    #[tool(name = "getOrganizationHierarchy", read_only)]
    fn get_organization_hierarchy(&self) -> Result<Team> {
        self.organization()
    }
}
