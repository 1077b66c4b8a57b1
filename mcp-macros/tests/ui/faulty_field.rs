use mcpfn::prelude::*;

#[data]
struct Paging {
    #[arg(default = 200, max = 100)]
    size: u32,
}

#[data]
struct Query {
    filters: Vec<Filter>,
}

#[data]
enum Filter {
    Not(Box<Filter>),
    Name {
        #[arg(min = 1)]
        text: String,
    },
}

#[tool]
fn first(#[arg(flatten)] _paging: Paging) {}

#[tool]
fn second(_paging: Option<Paging>, _query: Query) {}

fn main() {}
