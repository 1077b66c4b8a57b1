//! What a function declares: its arguments, the state that it needs, and its callbacks.

use std::sync::Arc;

use mcpfn_schema::derive::Derive;
use mcpfn_schema::parameters::Parameters;
use mcpfn_wire::listed::Listed;

use super::ctx::Ctx;
use super::events::Payload;
use super::state::StateType;
use crate::base::BoxFuture;
use crate::base::error::Result;

/// A user's function, behind the shim that gives it its parameters.
pub(crate) type Function<T> = Arc<dyn Fn(Ctx) -> BoxFuture<Result<T>> + Send + Sync>;

#[derive(Default)]
pub struct Signature {
    pub(crate) parameters: Parameters,
    pub(crate) states: Vec<StateType>,
    pub(crate) uses_ctx: bool,
    /// Each with the name of the argument that it completes.
    pub(crate) completers: Vec<(String, Function<Vec<String>>)>,
    pub(crate) lister: Option<Function<Vec<Listed>>>,
    pub(crate) faults: Vec<String>,
    pub(crate) output: Option<Derive>,
    pub(crate) payload: Option<Payload>,
    /// The name of its error type, if the model is shown none of that type's messages.
    pub(crate) hidden_error_type: Option<&'static str>,
    /// It takes something that may differ from one caller to the next.
    pub(crate) sees_caller: bool,
    pub(crate) has_session_state: bool,
    /// Each injects a parameter that may refuse the caller.
    pub(crate) guards: Vec<Function<()>>,
}

#[diagnostic::on_unimplemented(
    message = "this function cannot be used for `complete` or `list`",
    note = "it may take up to four injected parameters, such as `State<T>` and `Completion` or `Page`",
    note = "it must return a `Vec`, or a `Result` of one: of `Display` values to complete, of `Listed` to list"
)]
pub trait Callback<Marker, T> {
    fn erase(self, signature: &mut Signature) -> Function<Vec<T>>;
}

impl Signature {
    pub fn with_room_for(parameters: usize) -> Signature {
        Signature { parameters: Parameters::with_capacity(parameters), ..Signature::default() }
    }

    pub fn complete<M>(&mut self, argument: &str, completer: impl Callback<M, String>) {
        let completer = completer.erase(self);
        self.completers.push((argument.to_owned(), completer));
    }

    pub fn list<M>(&mut self, lister: impl Callback<M, Listed>) {
        self.lister = Some(lister.erase(self));
    }
}
