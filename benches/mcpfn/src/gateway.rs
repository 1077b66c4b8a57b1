//! A gateway on its default settings, in front of the program in `UPSTREAM`. With `ISSUER` it asks for
//! that issuer's tokens, and with `TOOLS_BESIDE` it runs the program again with that argument.
//! With `AUDIT` it has a rule, a fixed argument, and an audit trail in that file.

use std::env::var;
use std::process::Command;

use mcpfn::http::{Auth, Options};
use mcpfn::prelude::*;
use mcpfn::proxy::Upstream;

fn upstream(argument: Option<String>) -> Result<Upstream> {
    let program = var("UPSTREAM")?;
    Ok(Upstream::new(move |client| {
        let mut command = Command::new(&program);
        command.args(&argument);
        client.spawn(command)
    }))
}

fn main() -> Result<ExitCode> {
    let mut builder = server!().proxy("up", upstream(None)?);
    if let Ok(tools) = var("TOOLS_BESIDE") {
        builder = builder.proxy("beside", upstream(Some(tools))?);
    }
    if let Ok(issuer) = var("ISSUER") {
        builder = builder.http(Options::new().auth(Auth::oauth(issuer).audience("bench")));
    }
    if let Ok(file) = var("AUDIT") {
        builder = builder
            .allow(|_| true, ["user:ada"])
            .transform("up_add_25", |tool| tool.fix("b", 0))
            .audit(mcpfn::AuditFile::open(file)?);
    }
    Ok(builder.run())
}
