//! Questions for the user.

use mcpfn_schema::compile::Compiled;
use mcpfn_schema::conform::Rules;
use mcpfn_schema::form::{Form, SOLE_FIELD};
use mcpfn_wire::json;
use mcpfn_wire::revision::RevisionFeatures;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::arguments::explain;
use super::question::{self, Need};
use crate::model::request::Request;
use crate::session::ask_error::{AskError, Problem};
use crate::store::seal::random_id;

/// The user's response to a question (an elicitation), as from [`Ctx::ask`](crate::Ctx::ask). The
/// specification has just these three outcomes.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::{self, accept, decline};
///
/// /// Greet the user by name.
/// #[tool]
/// async fn greet(ctx: Ctx) -> Result<String> {
///     match ctx.ask::<String>("name", "What is your name?").await? {
///         Answer::Accepted(name) => Ok(format!("Hello, {name}!")),
///         Answer::Declined | Answer::Cancelled => Ok("Hello!".to_owned()),
///     }
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let ann = testing::ctx([("name", accept(json!({"value": "Ann"})))]);
/// assert_eq!(greet(ann).await?, "Hello, Ann!");
/// assert_eq!(greet(testing::ctx([("name", decline())])).await?, "Hello!");
/// # Ok(()) }) }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use = "the user may have said no"]
pub enum Answer<T> {
    /// The user answered.
    Accepted(T),
    /// The user said no.
    Declined,
    /// The user dismissed the question.
    Cancelled,
}

impl<T> Answer<T> {
    /// Returns the value if the user answered, and otherwise `None`.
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

pub(crate) async fn confirm(
    request: &Request,
    key: &str,
    message: String,
) -> Result<bool, AskError> {
    let field = json!({"type": "boolean", "title": "Confirm", "default": true});
    let schema = json!({"type": "object", "properties": {"confirm": field}});
    let Some(content) = show(request, key, message, &schema).await?.accepted() else {
        return Ok(false);
    };
    // Anything that is not plainly a yes is a no: a client may have put its "no" under another key.
    Ok(match content.get("confirm") {
        Some(Value::String(word)) => word.trim().eq_ignore_ascii_case("true"),
        Some(confirm) => *confirm == true,
        None => is_empty(&content),
    })
}

/// PHP writes an empty object as `[]`.
fn is_empty(content: &Value) -> bool {
    content.is_null() || *content == json!({}) || *content == json!([])
}

pub(crate) async fn ask<T: DeserializeOwned + JsonSchema>(
    request: &Request,
    key: &str,
    message: String,
) -> Result<Answer<T>, AskError> {
    let form =
        Form::derive(SchemaGenerator::subschema_for::<T>, request.revision.has_titled_options())
            .map_err(|why| AskError::new(key, Problem::Misuse(why.to_string())))?;
    let answer = fill(request, key, message, &form).await?;
    answer.try_map(|content| parse(key, &content, form.wrapped))
}

pub(crate) async fn ask_schema(
    request: &Request,
    key: &str,
    message: String,
    schema: Value,
) -> Result<Answer<Value>, AskError> {
    let form = Form { requested: schema.clone(), full: schema, wrapped: false };
    fill(request, key, message, &form).await?.try_map(|content| parse(key, &content, false))
}

pub(crate) async fn ask_url(
    request: &Request,
    key: &str,
    message: String,
    url: String,
) -> Result<Answer<()>, AskError> {
    question::require(request, key, Need::Url)?;
    let mut params = json!({"mode": "url", "message": message, "url": url});
    if let Some(id) = elicitation_id(request, key) {
        params["elicitationId"] = id.into();
    }
    elicit(request, key, params).await?.try_map(|_| Ok(()))
}

/// The id of the URL question with this key, if the client can be told of its completion. It
/// starts with the id of the session, so that any replica knows whom to tell.
pub(crate) fn elicitation_id(request: &Request, key: &str) -> Option<String> {
    let session =
        request.link.session.as_ref().filter(|_| request.revision.has_elicitation_ids())?;
    let mut conversation = request.conversation();
    let id = conversation.elicitation_ids.entry(request.full_key(key).into_owned());
    Some(id.or_insert_with(|| format!("{}.{}", session.id(), random_id())).clone())
}

/// The checked content of a form, as JSON text.
async fn fill(
    request: &Request,
    key: &str,
    message: String,
    form: &Form,
) -> Result<Answer<String>, AskError> {
    let fail = |problem| AskError::new(key, problem);
    let schema = Compiled::new(&form.full).map_err(|why| fail(Problem::Misuse(why.to_string())))?;
    let rules = Rules { derived: form.full != form.requested, ..Rules::FORGIVING };
    show(request, key, message, &form.requested).await?.try_map(|content| {
        let content = if is_empty(&content) { "{}".to_owned() } else { content.to_string() };
        match schema.conform(&content, rules) {
            (repaired, faults) if faults.count == 0 => Ok(repaired.into_owned()),
            (_, faults) => Err(fail(Problem::BadAnswer(faults.to_string()))),
        }
    })
}

/// The content of a form, as the client sent it.
async fn show(
    request: &Request,
    key: &str,
    message: String,
    schema: &Value,
) -> Result<Answer<Value>, AskError> {
    question::require(request, key, Need::Form)?;
    let mut fields = schema["properties"].as_object().into_iter().flatten();
    if fields.any(|(_, field)| field["type"] == "array") && !request.revision.has_multi_select() {
        return Err(AskError::new(key, Problem::Unsupported("forms with lists")));
    }
    elicit(request, key, json!({"message": message, "requestedSchema": schema})).await
}

async fn elicit(request: &Request, key: &str, params: Value) -> Result<Answer<Value>, AskError> {
    let result = question::ask(request, key, "elicitation/create", params).await?;
    match result["action"].as_str() {
        Some("accept") => Ok(Answer::Accepted(result["content"].clone())),
        Some("decline") => Ok(Answer::Declined),
        Some("cancel") => Ok(Answer::Cancelled),
        _ => {
            let why = " `action` must be accept, decline or cancel".to_owned();
            Err(AskError::new(key, Problem::BadAnswer(why)))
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
