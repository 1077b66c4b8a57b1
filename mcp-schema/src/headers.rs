//! Finds the arguments that HTTP clients repeat in headers. Clients drop a tool whose
//! `x-mcp-header` breaks the specification's rules, so those are checked here.

use crate::compile::{BOOLEAN, Compiled, INTEGER, NULL, Node, STRING};
use crate::error::SchemaError;

/// An argument that HTTP clients repeat in a header.
#[derive(Clone)]
pub struct Mirrored {
    /// What follows `Mcp-Param-`.
    pub header: String,
    /// The keys that lead to the argument.
    pub path: Vec<String>,
}

pub fn find(compiled: &Compiled) -> Result<Vec<Mirrored>, SchemaError> {
    let mut found = Vec::new();
    let mut unvisited = vec![(Vec::new(), compiled.root())];
    while let Some((path, node)) = unvisited.pop() {
        for property in &node.properties {
            let Some(inner) = property.node.map(|id| &compiled[id]) else { continue };
            if inner.header.is_some() || !inner.properties.is_empty() {
                let mut inner_path = path.clone();
                inner_path.push(property.name.clone());
                unvisited.push((inner_path, inner));
            }
        }
        if let Some(header) = &node.header {
            let mirrored = Mirrored { header: header.clone(), path };
            check(&mirrored, node, &found)?;
            found.push(mirrored);
        }
    }
    let is_found = |header: &str| found.iter().any(|known| known.header == header);
    match compiled.headers().find(|header| !is_found(header)) {
        Some(stray) => Err(SchemaError::StrayHeader { header: stray.to_string() }),
        None => Ok(found),
    }
}

fn check(
    Mirrored { header, path }: &Mirrored,
    node: &Node,
    others: &[Mirrored],
) -> Result<(), SchemaError> {
    if !mcpfn_wire::syntax::is_header_name(header) {
        Err(SchemaError::HeaderName { header: header.clone() })
    } else if ![STRING, INTEGER, BOOLEAN].contains(&(node.types & !NULL)) {
        let path = path.join(".");
        Err(SchemaError::HeaderType { path })
    } else if others.iter().any(|other| other.header.eq_ignore_ascii_case(header)) {
        Err(SchemaError::RepeatedHeader { header: header.clone() })
    } else {
        Ok(())
    }
}
