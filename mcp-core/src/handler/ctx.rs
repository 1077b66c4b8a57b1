//! The methods of [`Ctx`] that wait: questions, steps, detaching, handles and other tools.

use mcpfn_wire::kind::Kind;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::elicit::{self, Answer};
use super::handle::Handle;
use super::kept::Owner;
use super::roots::{self, Root};
use super::sample::{self, Sampled, Sampling};
use super::{nested, step};
use crate::base::error::Result;
use crate::model::ctx::Ctx;
use crate::model::item::TaskMode;
use crate::model::output::Output;
use crate::session::ask_error::AskError;

/// Questions for the user and the client: elicitation, sampling and roots. Each question needs a
/// `key` of its own within the call.
///
/// On a stateless revision, a question that has no answer yet does not return. The function is
/// dropped, and **runs again from its start** once the client has the answer. See
/// [`step`](Ctx::step).
impl Ctx {
    /// Asks the user to confirm something. It returns `false` if they decline or dismiss the
    /// question.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// use mcpfn::testing::{self, accept, decline};
    ///
    /// /// Wipe a disk, once the user agrees.
    /// #[tool(destructive)]
    /// async fn wipe(ctx: Ctx, disk: u8) -> Result<String> {
    ///     if !ctx.confirm("sure", format!("Wipe disk {disk}?")).await? {
    ///         return Ok("Kept.".to_owned());
    ///     }
    ///     Ok("Wiped.".to_owned())
    /// }
    ///
    /// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
    /// assert_eq!(wipe(testing::ctx([("sure", accept(json!({})))]), 1).await?, "Wiped.");
    /// assert_eq!(wipe(testing::ctx([("sure", decline())]), 1).await?, "Kept.");
    /// # Ok(()) }) }
    /// ```
    pub async fn confirm(&self, key: &str, message: impl Into<String>) -> Result<bool, AskError> {
        elicit::confirm(self.request(), key, message.into()).await
    }

    /// Asks the user to fill in a form for a `T`: text, a number, a boolean, an enum, a list of an
    /// enum, or a struct of those. The answer is checked against the type's bounds.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// #[data]
    /// struct Booking {
    ///     name: String,
    ///     #[arg(min = 1, max = 8)]
    ///     guests: u8,
    /// }
    ///
    /// /// Book a table.
    /// #[tool]
    /// async fn book(ctx: Ctx) -> Result<String> {
    ///     let answer = ctx.ask::<Booking>("booking", "Who is coming?").await?;
    ///     let Some(booking) = answer.accepted() else { bail!("The user did not book.") };
    ///     Ok(format!("Booked {} seats for {}.", booking.guests, booking.name))
    /// }
    /// # fn main() {}
    /// ```
    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: impl Into<String>,
    ) -> Result<Answer<T>, AskError> {
        elicit::ask(self.request(), key, message.into()).await
    }

    /// Like [`ask`](Ctx::ask), for a form that is known only at run time. Write its JSON Schema as
    /// the specification gives it. The answer is checked against that schema.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// async fn pick_branch(ctx: &Ctx, branches: &[String]) -> Result<Option<Value>> {
    ///     let schema = json!({
    ///         "type": "object",
    ///         "properties": {"branch": {"type": "string", "enum": branches}},
    ///         "required": ["branch"],
    ///     });
    ///     let answer = ctx.ask_schema("branch", "Which branch?", schema).await?;
    ///     Ok(answer.accepted().map(|form| form["branch"].clone()))
    /// }
    /// ```
    pub async fn ask_schema(
        &self,
        key: &str,
        message: impl Into<String>,
        schema: Value,
    ) -> Result<Answer<Value>, AskError> {
        elicit::ask_schema(self.request(), key, message.into(), schema).await
    }

    /// Asks the user to open a web page (URL elicitation), for input that must not pass through the
    /// client, such as a password.
    ///
    /// Accepting means only that they agreed to open it. Check for yourself that they finished, and
    /// that it was the same user.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Connect your calendar.
    /// #[tool]
    /// async fn connect(ctx: Ctx) -> Result<String> {
    ///     let url = "https://example.com/login";
    ///     match ctx.ask_url("login", "Sign in to your calendar.", url).await? {
    ///         Answer::Accepted(()) => Ok("The user has opened the login page.".to_owned()),
    ///         _ => bail!("The user did not want to sign in."),
    ///     }
    /// }
    /// ```
    pub async fn ask_url(
        &self,
        key: &str,
        message: impl Into<String>,
        url: impl Into<String>,
    ) -> Result<Answer<()>, AskError> {
        elicit::ask_url(self.request(), key, message.into(), url.into()).await
    }

    /// Returns the id of the [`ask_url`](Ctx::ask_url) with this key, whether or not that is asked
    /// yet. When the user has finished on the page, pass the id to
    /// [`Notifier::elicitation_complete`](crate::Notifier::elicitation_complete).
    ///
    /// Only clients of 2025-11-25 can be told of that. For others this is `None`.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use std::sync::Mutex;
    /// struct Waiting(Mutex<Vec<String>>);
    ///
    /// /// Connect your calendar.
    /// #[tool]
    /// async fn connect(ctx: Ctx, waiting: State<Waiting>) -> Result<bool> {
    ///     waiting.0.lock().unwrap().extend(ctx.elicitation_id("login"));
    ///     let answer = ctx.ask_url("login", "Sign in.", "https://example.com/login").await?;
    ///     Ok(answer.accepted().is_some())
    /// }
    /// # fn main() {}
    /// ```
    pub fn elicitation_id(&self, key: &str) -> Option<String> {
        elicit::elicitation_id(self.request(), key)
    }

    /// Asks the client's language model for a reply, to some text or to a [`Sampling`]. It pauses
    /// the call as [`ask`](Ctx::ask) does.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Summarize a text.
    /// #[tool]
    /// async fn summarize(ctx: Ctx, text: &str) -> Result<String> {
    ///     Ok(ctx.sample("summary", format!("Summarize this: {text}")).await?.text())
    /// }
    /// ```
    pub async fn sample(
        &self,
        key: &str,
        sampling: impl Into<Sampling>,
    ) -> Result<Sampled, AskError> {
        sample::sample(self.request(), key, sampling.into()).await
    }

    /// Asks the client for its roots, which are the folders and files that it is working in. It
    /// pauses the call as [`ask`](Ctx::ask) does.
    ///
    /// A client that has a session and declares `roots.listChanged` is asked once, and then again
    /// only after it says that they have changed.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// List the open folders.
    /// #[tool]
    /// async fn folders(ctx: Ctx) -> Result<Vec<String>> {
    ///     Ok(ctx.roots("roots").await?.into_iter().map(|root| root.uri).collect())
    /// }
    /// ```
    pub async fn roots(&self, key: &str) -> Result<Vec<Root>, AskError> {
        roots::roots(self.request(), key).await
    }

    /// Awaits `work` and returns its output, unless an earlier round of this call already did: then
    /// it returns the saved output. In both cases the output is serialized to JSON and read back.
    ///
    /// A function that asks questions may run again from its start after each answer. Put in a step
    /// whatever is costly, has an effect, or would come out differently. Once the user
    /// has accepted a question, a round cannot be repeated. Before that, repeating one runs its steps again.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # async fn current_price(_item: &str) -> u32 { 5 }
    /// /// Buy something, at the price that the user has seen.
    /// #[tool]
    /// async fn buy(ctx: Ctx, item: &str) -> Result<String> {
    ///     let price = ctx.step("price", current_price(item)).await?;
    ///     if !ctx.confirm("pay", format!("Pay {price} for {item}?")).await? {
    ///         return Ok("Not bought.".to_owned());
    ///     }
    ///     Ok(format!("Bought {item} for {price}."))
    /// }
    /// # fn main() {}
    /// ```
    pub async fn step<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, AskError> {
        self.try_step(key, async { Ok(work.await) }).await
    }

    /// Like [`step`](Ctx::step), for work that can fail. Only a success is saved for later rounds.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # async fn reserve_seat() -> Result<u32> { Ok(12) }
    /// /// Reserve a seat, and ask whether to keep it.
    /// #[tool]
    /// async fn reserve(ctx: Ctx) -> Result<bool> {
    ///     let seat = ctx.try_step("seat", reserve_seat()).await?;
    ///     Ok(ctx.confirm("keep", format!("Keep seat {seat}?")).await?)
    /// }
    /// # fn main() {}
    /// ```
    pub async fn try_step<T, E>(
        &self,
        key: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
        E: From<AskError>,
    {
        step::run(self.request(), key, work).await
    }

    /// Turns this tool call into a background task: the client gets the task's id now, and fetches
    /// the result later. Ask any questions that the task depends on before you call this.
    ///
    /// The call just goes on as usual for a client that does not support tasks, in a prompt or a
    /// resource, and in a tool that another has [called](Ctx::call).
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # async fn run_migrations() -> Result<()> { Ok(()) }
    /// /// Migrate the database.
    /// #[tool]
    /// async fn migrate(ctx: Ctx) -> Result<()> {
    ///     if !ctx.confirm("sure", "Migrate now?").await? {
    ///         bail!("The user said no.");
    ///     }
    ///     ctx.detach().await;
    ///     run_migrations().await
    /// }
    /// # fn main() {}
    /// ```
    pub async fn detach(&self) {
        let request = self.request();
        let is_tool = request.item.get().is_some_and(|info| info.kind() == Kind::Tool);
        if !is_tool || request.depth() > 0 || request.require_tasks().is_err() {
            return;
        }
        let detached = {
            let mut conversation = request.conversation();
            if conversation.is_task || request.is_over() {
                return;
            }
            conversation.ask_to_detach()
        };
        request.control().request_attention();
        let _ = detached.await;
    }
}

impl Ctx {
    /// Calls another tool of [`server`](Ctx::server) as the same caller. The call goes through
    /// visibility, scopes, middleware and the checks on arguments, just as the client's own would.
    ///
    /// The tool's error is an `Err`. The tool can log and ask questions, but its progress is not
    /// sent, and it does not become a task. Calls may nest 16 deep. If your function runs again,
    /// a call that has finished gives its saved result, unless the tool is `read_only`.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Greet someone.
    /// #[tool]
    /// fn greet(name: &str) -> String {
    ///     format!("Hello, {name}!")
    /// }
    ///
    /// /// Greet someone loudly.
    /// #[tool]
    /// async fn shout(ctx: Ctx, name: &str) -> Result<String> {
    ///     Ok(ctx.call("greet", json!({"name": name})).await?.to_text().to_uppercase())
    /// }
    ///
    /// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
    /// let client = Client::connect(&server!(greet, shout).build()?).await;
    /// assert_eq!(client.call("shout", json!({"name": "Ann"})).await?.text(), "HELLO, ANN!");
    /// # Ok(()) }) }
    /// ```
    pub async fn call(&self, name: &str, arguments: Value) -> Result<Output> {
        nested::call(self.request(), name, arguments).await
    }

    /// Stores `value` for this caller, and returns the [`Handle`] by which later calls find it.
    ///
    /// In a function that asks questions, do this after them or in a [`step`](Ctx::step).
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// use mcpfn::Handle;
    ///
    /// #[data]
    /// struct Draft {
    ///     text: String,
    /// }
    ///
    /// /// Start a draft.
    /// #[tool]
    /// async fn start_draft(ctx: Ctx, text: String) -> Result<Handle<Draft>> {
    ///     ctx.keep(Draft { text }).await
    /// }
    /// # fn main() {}
    /// ```
    pub async fn keep<T>(&self, value: T) -> Result<Handle<T>>
    where
        T: Serialize + DeserializeOwned + JsonSchema,
    {
        Handle::create(Owner::of(self.request()), value).await
    }
}

/// Detaches a tool that is marked `task`, once its arguments have been accepted.
pub async fn begin_task(ctx: &Ctx) {
    if ctx.request().item.get().is_some_and(|info| info.item().task != TaskMode::Never) {
        ctx.detach().await;
    }
}
