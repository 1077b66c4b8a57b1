//! What a proxy needs of a [`Ctx`], to serve a call by making it elsewhere.

use mcpfn_wire::field::Field;
use mcpfn_wire::log_level::LogLevel;
use mcpfn_wire::revision::RevisionFeatures;
use serde_json::Value;

use super::question::{self, Need};
use crate::base::budget::ReplyMeter;
use crate::base::pool::Holder;
use crate::model::ctx::Ctx;
use crate::session::Session;
use crate::session::ask_error::{AskError, Problem};

/// What a proxy needs of a [`Ctx`].
#[allow(missing_docs)]
pub trait Relayed {
    /// The JSON text of the arguments, as they were sent.
    fn raw_arguments(&self) -> &str;
    /// The JSON text of `params`.
    fn raw_params(&self) -> &str;
    /// The JSON text of one of the fields that every request may have, unless it is absent or null.
    fn raw_field(&self, field: Field) -> Option<&str>;
    fn is_stateless(&self) -> bool;
    /// The least level that the client wants to hear of.
    fn log_level(&self) -> Option<LogLevel>;
    /// Whether a question drops the function, which then runs again in another request.
    fn pauses_to_ask(&self) -> bool;
    /// Whose share of a limit this request counts against. `None` if callers cannot be told apart.
    fn holder_subject(&self) -> Option<String>;
    /// The id of the client's session, if it has one.
    fn session_id(&self) -> Option<&str>;
    /// What counts the bytes of the other server's reply.
    fn reply_meter(&self) -> ReplyMeter;
    /// Asks another server's question as it stands, and gives the answer unchecked.
    fn ask_foreign(
        &self,
        key: &str,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, AskError>> + Send;
}

impl Relayed for Ctx {
    fn raw_arguments(&self) -> &str {
        self.request().arguments()
    }

    fn raw_params(&self) -> &str {
        self.raw_field(Field::Params).unwrap_or("{}")
    }

    fn raw_field(&self, field: Field) -> Option<&str> {
        self.request().envelope.raw(field)
    }

    fn is_stateless(&self) -> bool {
        self.request().revision.is_stateless()
    }

    fn log_level(&self) -> Option<LogLevel> {
        self.request().log_level()
    }

    fn pauses_to_ask(&self) -> bool {
        self.is_stateless() && !self.request().conversation().is_task
    }

    fn holder_subject(&self) -> Option<String> {
        let request = self.request();
        matches!(request.holder(), Holder::One(_)).then(|| request.subject().to_owned())
    }

    fn session_id(&self) -> Option<&str> {
        self.request().link.session.as_deref().map(Session::id)
    }

    fn reply_meter(&self) -> ReplyMeter {
        let request = self.request();
        ReplyMeter::new(request.budget(), request.item.get().and_then(|info| info.share()).cloned())
    }

    async fn ask_foreign(
        &self,
        key: &str,
        method: &str,
        mut params: Value,
    ) -> Result<Value, AskError> {
        let request = self.request();
        let is_url = params["mode"] == "url";
        let has_tools = params.get("tools").or(params.get("toolChoice")).is_some();
        let need = match method {
            "elicitation/create" if is_url => Need::Url,
            "elicitation/create" => Need::Form,
            "sampling/createMessage" if has_tools => Need::SamplingWithTools,
            "sampling/createMessage" => Need::Sampling,
            "roots/list" => Need::Roots,
            _ => {
                return Err(AskError::new(
                    key,
                    Problem::Unsupported("the upstream's kind of question"),
                ));
            }
        };
        question::require(request, key, need)?;
        if is_url && params["elicitationId"].is_null() && request.revision.has_elicitation_ids() {
            params["elicitationId"] = self.elicitation_id(key).into();
        }
        question::ask(request, key, method, params).await
    }
}
