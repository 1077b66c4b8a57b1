//! One request at a time, as lines of JSON. It shares no code with our own client.

use mcpfn::{Revision, Server, Value};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::Mutex;

use super::{initialize, request, stateless};

pub struct Raw {
    pub revision: Revision,
    /// With the id of the last request.
    pipe: Mutex<(BufReader<DuplexStream>, u64)>,
}

impl Raw {
    pub async fn connect(server: &Server) -> Raw {
        Raw::connect_at(server, Revision::LATEST).await
    }

    pub async fn connect_at(server: &Server, revision: Revision) -> Raw {
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        let (input, output) = tokio::io::split(theirs);
        tokio::spawn(mcpfn::stdio::serve_on(server.clone(), input, output));
        let raw = Raw { revision, pipe: Mutex::new((BufReader::new(ours), 0)) };
        if revision != Revision::LATEST {
            raw.send("initialize", initialize(revision.as_str())["params"].take()).await.unwrap();
        }
        raw
    }

    /// The response's `result`, or else its `error`. It passes over any other message.
    pub async fn send(&self, method: &str, params: Value) -> Result<Value, Value> {
        let (pipe, id) = &mut *self.pipe.lock().await;
        *id += 1;
        let mut message = request(*id, method, params);
        if self.revision == Revision::LATEST {
            message = stateless(message);
        }
        pipe.write_all(format!("{message}\n").as_bytes()).await.unwrap();
        loop {
            let mut line = String::new();
            pipe.read_line(&mut line).await.unwrap();
            let mut response: Value = line.parse().unwrap();
            if response["id"] == *id && response.get("method").is_none() {
                return response
                    .get("error")
                    .cloned()
                    .map_or_else(|| Ok(response["result"].take()), Err);
            }
        }
    }
}

pub fn each_raw_revision(server: &Server, test: impl AsyncFn(Raw)) {
    for &revision in Revision::ALL {
        println!("revision {revision}");
        mcpfn::testing::block_on(async { test(Raw::connect_at(server, revision).await).await });
    }
}
