//! `call`, `read`, `prompt` and `watch`, on any server.

use std::fs::File;
use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn_client::{Client, ClientBuilder, Reply, WatchRequest, Watched};
use mcpfn_core::catalog::ItemDetails;
use mcpfn_core::{Error, ItemInfo, Kind, LogLevel, Result, Server};
use mcpfn_stdio::{Peer, Pipes};
use mcpfn_wire::client_info::TASKS;
use mcpfn_wire::expansion::expand;
use mcpfn_wire::revision::Revision;
use mcpfn_wire::shared::lock;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::action::Invocation;
use super::describe::load_upstreams;
use super::progress::StatusLine;
use super::terminal::{harmless, print_to};
use super::{ask, values};
use crate::in_process;

type Outcome = mcpfn_client::Result<Reply>;

pub async fn on_this_server(server: &Server, invocation: &Invocation, pipes: Pipes) -> Result<()> {
    // What is asked for may not need an upstream that is down, and the log has named that.
    let _ = load_upstreams(server).await;
    let is_named =
        |item: &Arc<ItemInfo>| item.kind() == invocation.kind && item.name() == invocation.target;
    let item = server.items().into_iter().find(is_named);
    let console = Console::new(pipes, invocation)?;
    let builder = console.builder(item.as_ref().is_some_and(|item| item.requires_task()));
    let peer = invocation.caller.clone().map_or_else(Peer::local, Peer::new).show_errors(true);
    let (client, _serving) = in_process::connect(builder, server, peer).await?;
    let mut schema = Value::Null;
    if let Some(item) = item {
        schema = item.simplified_schema();
        values::mark_base64(&mut schema, &item.enforced_schema());
    }
    let arguments = console.arguments(invocation, &schema)?;
    if invocation.kind == Kind::Event {
        return console.watch(&client, invocation, &arguments).await;
    }
    console.show(console.send(&client, invocation, &arguments).await, invocation)
}

/// The person who ran the command.
pub struct Console {
    input: Arc<Mutex<BufReader<File>>>,
    output: File,
    status: Arc<StatusLine>,
    /// The URIs of the folders that they named.
    roots: Vec<String>,
    revision: Option<Revision>,
}

impl Console {
    pub fn new(Pipes { input, output }: Pipes, invocation: &Invocation) -> Result<Console> {
        Ok(Console {
            input: Arc::new(Mutex::new(BufReader::new(input))),
            output,
            status: Arc::default(),
            revision: invocation.revision,
            roots: invocation
                .roots
                .iter()
                .map(|folder| folder_uri(folder))
                .collect::<Result<_>>()?,
        })
    }

    /// A client that shows them the server's log, and asks them its questions. It should take tasks
    /// only if it must, since an ordinary call reports more: its log, and progress as it happens.
    pub fn builder(&self, takes_tasks: bool) -> ClientBuilder {
        let mut capabilities =
            json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}});
        if takes_tasks {
            capabilities["extensions"][TASKS] = json!({});
        }
        let (logs, roots) = (self.status.clone(), self.roots.clone());
        let (elicit, sample) = (self.asker(ask::answer), self.asker(ask::reply_as_model));
        self.revision
            .into_iter()
            .fold(Client::builder(), ClientBuilder::revision)
            .only_capabilities(capabilities)
            .on_log(LogLevel::Debug, move |log| logs.show_log(log))
            .on_roots(move || std::future::ready(Ok(roots.clone())))
            .on_elicitation(move |question| {
                let answered = elicit(question);
                async { Ok(answered.await?) }
            })
            .on_sampling(move |request| {
                let answered = sample(request);
                async { Ok(answered.await?.ok_or("no reply was typed")?) }
            })
    }

    /// Puts each question to them, one at a time, with `converse`.
    fn asker<Q: Send + 'static, A: Send + 'static>(
        &self,
        converse: fn(&Q, &mut dyn BufRead) -> A,
    ) -> impl Fn(Q) -> oneshot::Receiver<A> + use<Q, A> {
        let (status, input) = (self.status.clone(), self.input.clone());
        move |question| {
            status.clear();
            let (input, (answer, answered)) = (input.clone(), oneshot::channel());
            // The connection is served while they type, and no runtime waits for this thread.
            std::thread::spawn(move || answer.send(converse(&question, &mut *lock(&input))));
            answered
        }
    }

    /// `schema` is that of the arguments, or null if it is not known.
    pub fn arguments(&self, invocation: &Invocation, schema: &Value) -> Result<Value> {
        values::arguments(&invocation.arguments, schema, &mut *lock(&self.input))
    }

    pub async fn send(
        &self,
        client: &Client,
        invocation: &Invocation,
        arguments: &Value,
    ) -> Outcome {
        let call = match invocation.kind {
            Kind::Tool => client.call(&invocation.target, arguments),
            Kind::Resource => client.read(&invocation.target),
            _ => client.prompt(&invocation.target, arguments),
        };
        let status = self.status.clone();
        call.on_progress(move |progress| status.show_progress(progress)).await
    }

    /// It also ends if nothing reads its output any more.
    pub async fn watch(
        &self,
        client: &Client,
        invocation: &Invocation,
        arguments: &Value,
    ) -> Result<()> {
        let failed = |error| Error::msg(harmless(&in_process::whole_message(&error)));
        let request = invocation
            .cursor
            .iter()
            .fold(client.watch(&invocation.target, arguments), WatchRequest::after);
        let mut watch = request.await.map_err(failed)?;
        eprintln!("Watching `{}`. Ctrl-C stops it.", harmless(&invocation.target));
        let mut left = invocation.count.unwrap_or(u64::MAX);
        while left > 0 {
            let Watched::Event(event) = watch.next().await.map_err(failed)? else {
                eprintln!("warning: some events may have been missed here");
                continue;
            };
            let mut line = json!(event);
            line["cursor"] = watch.cursor().into();
            // JSON leaves some of the control characters as they are.
            let line = if self.output.is_terminal() {
                harmless(&line.to_string())
            } else {
                line.to_string()
            };
            match (&self.output).write_all((line + "\n").as_bytes()) {
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => break,
                written => written?,
            }
            left -= 1;
        }
        Ok(())
    }

    pub fn show(&self, outcome: Outcome, invocation: &Invocation) -> Result<()> {
        self.status.clear();
        let failure = match outcome {
            Ok(reply) => return show(&reply, invocation, &self.output),
            Err(failure) => failure,
        };
        let message = in_process::whole_message(&failure);
        if invocation.as_json {
            let error = json!({"code": failure.code(), "message": message, "data": failure.data()});
            print_to(&self.output, format!("{:#}\n", json!({"error": error})))?;
        }
        Err(Error::msg(harmless(&message)))
    }
}

fn folder_uri(folder: &Path) -> Result<String> {
    if !folder.is_dir() {
        bail!("`--roots` takes a folder, and {} is not one", folder.display());
    }
    // On Windows the canonical form is one that few programs read.
    let path = if cfg!(unix) { folder.canonicalize() } else { std::path::absolute(folder) }?;
    let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    Ok(expand("file:///{+path}", &[("path", path.trim_start_matches('/').into())]))
}

/// The bytes and MIME type of an image, audio or a blob.
fn binary(piece: &Value) -> Option<(Vec<u8>, &str)> {
    let piece = piece.get("resource").unwrap_or(piece);
    let bytes = BASE64_STANDARD.decode(piece["data"].as_str().or(piece["blob"].as_str())?).ok()?;
    Some((bytes, piece["mimeType"].as_str().unwrap_or_default()))
}

fn show(reply: &Reply, invocation: &Invocation, stdout: &File) -> Result<()> {
    let pieces = reply.content();
    let file = invocation.output.as_ref();
    let binaries: Vec<_> = pieces.iter().filter_map(binary).collect();
    if let Some(file) = file
        && !reply.is_error()
    {
        let text = reply.text().into_bytes();
        let bytes = match &binaries[..] {
            [] => &text,
            [(bytes, _)] => bytes,
            _ => bail!(
                "the result has {} binary parts, and `-o` takes one; use `--json`",
                binaries.len()
            ),
        };
        std::fs::write(file, bytes)
            .map_err(|error| Error::msg(format!("cannot write {}: {error}", file.display())))?;
        eprintln!("Wrote {} bytes to {}.", bytes.len(), file.display());
    }
    if invocation.as_json {
        print_to(stdout, format!("{:#}\n", reply.raw()))?;
    } else if !reply.is_error() && (file.is_none() || !binaries.is_empty()) {
        for (index, piece) in
            pieces.iter().enumerate().filter(|(_, piece)| file.is_none() || binary(piece).is_none())
        {
            let role = reply.raw()["messages"][index]["role"]
                .as_str()
                .map(|role| harmless(&format!("[{role}] ")));
            let text = readable(piece, stdout.is_terminal());
            print_to(
                stdout,
                format!(
                    "{}{}\n",
                    role.unwrap_or_default(),
                    text.strip_suffix('\n').unwrap_or(&text)
                ),
            )?;
        }
    }
    if reply.is_error() { Err(Error::msg(harmless(&reply.text()))) } else { Ok(()) }
}

fn readable(piece: &Value, is_terminal: bool) -> String {
    if let Some((bytes, mime_type)) = binary(piece) {
        return harmless(&format!("({mime_type}, {} bytes; save it with `-o FILE`)", bytes.len()));
    }
    let text = [&piece["text"], &piece["resource"]["text"], &piece["uri"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or_default();
    match text.parse::<Value>() {
        _ if !is_terminal => text.to_owned(),
        Ok(data @ (Value::Object(_) | Value::Array(_))) => harmless(&format!("{data:#}")),
        _ => harmless(text),
    }
}
