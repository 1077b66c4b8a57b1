use mcpfn::prelude::*;

struct Report;

#[tool]
fn report() -> Result<Report> {
    Ok(Report)
}

#[tool]
fn silent() -> Result<(), ()> {
    Ok(())
}

#[tool]
fn opaque() -> impl ToString {
    1
}

fn main() {}
