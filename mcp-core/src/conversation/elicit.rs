//! Questions for the user.

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{AskError, Problem};
use crate::Ctx;
use crate::handler::arguments::explain;
use crate::schema::compile::Compiled;
use crate::schema::conform::Rules;
use crate::schema::form::{Form, SOLE_FIELD};
use crate::state::seal::random_id;
use crate::wire::json;

/// What the user did with a question. The specification has just these three outcomes.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "the user may have said no"]
pub enum Answer<T> {
    /// They answered.
    Accepted(T),
    /// They said no.
    Declined,
    /// They dismissed it.
    Cancelled,
}

impl<T> Answer<T> {
    /// The answer, if one was given.
    pub fn accepted(self) -> Option<T> {
        match self {
            Answer::Accepted(value) => Some(value),
            _ => None,
        }
    }

    fn try_map<U>(self, map: impl FnOnce(T) -> Result<U, AskError>) -> Result<Answer<U>, AskError> {
        Ok(match self {
            Answer::Accepted(value) => Answer::Accepted(map(value)?),
            Answer::Declined => Answer::Declined,
            Answer::Cancelled => Answer::Cancelled,
        })
    }
}

/// Asking. Each question needs a `key` of its own within the call.
///
/// On a stateless revision an unanswered question does not return: the function is dropped, and
/// **runs again from its start** once the client has the answer. See [`step`](Ctx::step).
impl Ctx {
    /// Asks the user to agree. Declining and dismissing are both `false`.
    pub async fn confirm(&self, key: &str, message: impl Into<String>) -> Result<bool, AskError> {
        let field = json!({"type": "boolean", "title": "Confirm", "default": true});
        let answer = self
            .ask_schema(key, message, json!({"type": "object", "properties": {"confirm": field}}))
            .await?;
        Ok(answer.accepted().is_some_and(|content| content["confirm"] != false))
    }

    /// Asks the user to fill in a `T`: text, a number, a boolean, an enum, a list of an enum, or
    /// a struct of those. The answer is held to the type's bounds.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: impl Into<String>,
    ) -> Result<Answer<T>, AskError> {
        let form = Form::derive(SchemaGenerator::subschema_for::<T>)
            .map_err(|why| AskError::new(key, Problem::Misuse(why)))?;
        self.fill(key, message.into(), &form)
            .await?
            .try_map(|content| parse(key, &content, form.wrapped))
    }

    /// Asks with a form's schema as the specification gives it, and checks the answer against it.
    pub async fn ask_schema(
        &self,
        key: &str,
        message: impl Into<String>,
        schema: Value,
    ) -> Result<Answer<Value>, AskError> {
        let form = Form { requested: schema.clone(), full: schema, wrapped: false };
        self.fill(key, message.into(), &form).await?.try_map(|content| parse(key, &content, false))
    }

    /// Asks the user to open a page, for what must not pass through the client, such as a
    /// password. Accepting means only that they agreed to go: check for yourself that they
    /// finished, and that it was the same user.
    pub async fn ask_url(
        &self,
        key: &str,
        message: impl Into<String>,
        url: impl Into<String>,
    ) -> Result<Answer<()>, AskError> {
        self.need(
            key,
            self.client().can_ask_url(),
            "URL elicitation",
            json!({"elicitation": {"url": {}}}),
        )?;
        let mut params = json!({"mode": "url", "message": message.into(), "url": url.into()});
        if self.0.revision.has_elicitation_ids() {
            params["elicitationId"] = random_id().into();
        }
        self.elicit(key, params).await?.try_map(|_| Ok(()))
    }

    /// The checked content of a form, as JSON text.
    async fn fill(
        &self,
        key: &str,
        message: String,
        form: &Form,
    ) -> Result<Answer<String>, AskError> {
        self.need(
            key,
            self.client().can_ask(),
            "elicitation",
            json!({"elicitation": {"form": {}}}),
        )?;
        let has_list = form.requested["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, field)| field["type"] == "array");
        if has_list && !self.0.revision.has_multi_select() {
            return Err(AskError::new(key, Problem::Unsupported("forms with lists")));
        }
        let schema =
            Compiled::new(&form.full).map_err(|why| AskError::new(key, Problem::Misuse(why)))?;
        let answer = self
            .elicit(key, json!({"message": message, "requestedSchema": form.requested}))
            .await?;
        answer.try_map(|content| {
            let content = if content.is_null() { "{}".to_owned() } else { content.to_string() };
            match schema.conform(
                &content,
                Rules { derived: form.full != form.requested, ..Rules::FORGIVING },
            ) {
                (repaired, faults) if faults.count == 0 => Ok(repaired.into_owned()),
                (_, faults) => Err(AskError::new(key, Problem::BadAnswer(faults.to_string()))),
            }
        })
    }

    async fn elicit(&self, key: &str, params: Value) -> Result<Answer<Value>, AskError> {
        let result = self.question(key, "elicitation/create", params).await?;
        match result["action"].as_str() {
            Some("accept") => Ok(Answer::Accepted(result["content"].clone())),
            Some("decline") => Ok(Answer::Declined),
            Some("cancel") => Ok(Answer::Cancelled),
            _ => Err(AskError::new(
                key,
                Problem::BadAnswer(" `action` must be accept, decline or cancel".to_owned()),
            )),
        }
    }
}

fn parse<T: DeserializeOwned>(key: &str, content: &str, wrapped: bool) -> Result<T, AskError> {
    let sole = json::members(content)
        .into_iter()
        .flatten()
        .find(|(name, _)| wrapped && name == SOLE_FIELD);
    let raw = sole.map_or(content, |(_, raw)| raw);
    serde_json::from_str(raw).map_err(|error| {
        let mut faults = Default::default();
        explain(&mut faults, "", raw, &error);
        AskError::new(key, Problem::BadAnswer(faults.to_string()))
    })
}
