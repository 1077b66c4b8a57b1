//! Keeps the graph in a file, one JSON object to a line.
//!
//! Each host starts a server of its own, so several processes may share the file. That is why every
//! call reads it afresh, and why writers take turns through a file lock and not a `Mutex`.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use mcpfn::prelude::*;
use serde::{Deserialize, Serialize};

use crate::graph::{Entity, Graph, Relation};

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Line {
    Entity(Entity),
    Relation(Relation),
}

pub struct Store {
    path: PathBuf,
}

impl Store {
    pub fn new(path: impl Into<PathBuf>) -> Store {
        Store { path: path.into() }
    }

    /// A line that cannot be read is an error: if it were skipped, the next change would erase it.
    pub fn read(&self) -> Result<Graph> {
        let path = self.path.display();
        let bytes = match fs::read(&self.path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Graph::default()),
            Err(error) => bail!("Cannot read {path}: {error}"),
        };
        let mut graph = Graph::default();
        for (number, line) in (1..).zip(bytes.split(|&byte| byte == b'\n')) {
            if line.trim_ascii().is_empty() {
                continue;
            }
            match serde_json::from_slice(line) {
                Ok(Line::Entity(entity)) => graph.entities.push(entity),
                Ok(Line::Relation(relation)) => graph.relations.push(relation),
                Err(error) => {
                    // serde saw only this line, and so calls it line 1.
                    let why = error.to_string().replace(" at line 1 column ", " at column ");
                    bail!("Line {number} of {path} is damaged: {why}. Repair or remove that line.");
                }
            }
        }
        Ok(graph)
    }

    /// Applies `change` and saves the outcome. If it fails, the file stays as it was.
    pub fn update<T>(&self, change: impl FnOnce(&mut Graph) -> Result<T>) -> Result<T> {
        let explain = |error| Error::msg(format!("Cannot write {}: {error}", self.path.display()));
        let _lock = self.lock().map_err(explain)?;
        let mut graph = self.read()?;
        let outcome = change(&mut graph)?;
        self.write(graph).map_err(explain)?;
        Ok(outcome)
    }

    /// The lock has a file of its own, since the graph's is replaced by every change.
    fn lock(&self) -> io::Result<File> {
        let file = File::create(self.sibling(".lock"))?;
        file.lock()?;
        Ok(file)
    }

    /// Writes a new file and renames it, so that a reader or a crash never meets half a graph.
    fn write(&self, graph: Graph) -> io::Result<()> {
        let temporary = self.sibling(".tmp");
        let file = File::create(&temporary)?;
        // A private file must stay private.
        if let Ok(old) = fs::metadata(&self.path) {
            file.set_permissions(old.permissions())?;
        }
        let entities = graph.entities.into_iter().map(Line::Entity);
        let relations = graph.relations.into_iter().map(Line::Relation);
        let mut writer = BufWriter::new(file);
        for line in entities.chain(relations) {
            serde_json::to_writer(&mut writer, &line)?;
            writeln!(writer)?;
        }
        writer.into_inner()?.sync_all()?;
        fs::rename(temporary, &self.path)
    }

    fn sibling(&self, suffix: &str) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        path.push(suffix);
        path.into()
    }
}
