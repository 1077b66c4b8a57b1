//! Starts a call. If its tool is transformed, that first settles the arguments, and may ask the user.

use std::sync::Arc;

use mcpfn_schema::conform::declares;
use mcpfn_schema::unknown_keys::is_from_host;
use mcpfn_wire::json::{self, excerpt, quoted};

use super::elicit;
use crate::base::BoxFuture;
use crate::base::error::{Error, Result};
use crate::model::ctx::Ctx;
use crate::model::item_info::ItemInfo;
use crate::model::middleware::Call;
use crate::model::output::Output;
use crate::model::request::Request;
use crate::model::transform::Transform;

/// The characters of one argument that the user is shown.
const LONGEST_SHOWN: usize = 2000;
/// The bytes of the whole question.
const LARGEST_QUESTION: usize = 64 << 10;

pub(crate) fn start(ctx: Ctx, info: &Arc<ItemInfo>) -> BoxFuture<Result<Output>> {
    let request = ctx.request().clone();
    let Some(transform) = info.transform().filter(|one| one.confirms || one.changes_arguments())
    else {
        return Call::enter(ctx, &request.server, info);
    };
    let question = settle_arguments(&request, info, transform)
        .and_then(|()| transform.confirms.then(|| question(&request, info, transform)).transpose());
    let Some(question) = question.transpose() else {
        return Call::enter(ctx, &request.server, info);
    };
    let info = info.clone();
    Box::pin(async move {
        let agreed =
            async { Ok(elicit::confirm(&request, "mcpfn-confirm", question?).await?) }.await;
        if !matches!(agreed, Ok(true)) {
            request.note_refusal();
            return Err(agreed.err().unwrap_or_else(|| {
                Error::msg("The user did not confirm, so the tool did not run.")
            }));
        }
        Call::enter(ctx, &request.server, &info).await
    })
}

fn settle_arguments(request: &Request, info: &ItemInfo, transform: &Transform) -> Result<()> {
    let mut sent = json::members(request.sent_arguments()).unwrap_or_default();
    if info.input().rules.strict_mode {
        sent.retain(|(name, raw)| *raw != "null" || !transform.defaults.contains_key(&**name));
    }
    if !transform.fixed.is_empty() {
        let compiled = &info.input().compiled;
        let (root, layers) = (compiled.root(), compiled.layers(compiled.root()));
        let takes_others = root.additional.is_some_and(|id| compiled[id].types != 0)
            || !root.pattern_properties.is_empty();
        for (name, _) in &sent {
            let is_declared = root.properties.iter().any(|property| property.name == *name);
            // Some servers take a key in any case or spelling, or under a name that they do not list.
            let is_fixed = transform.fixed.keys().any(|fixed| {
                let is_alias = || {
                    root.properties
                        .iter()
                        .any(|property| property.name == *fixed && property.answers_to(name))
                };
                fixed == name || (!is_declared && (letters(fixed).eq(letters(name)) || is_alias()))
            });
            let is_known = is_declared
                || takes_others
                || declares(&layers, name)
                || is_from_host(name, &sent, true)
                || request.ignored_arguments().any(|ignored| ignored == name);
            if is_fixed || !is_known {
                return Err(Error::invalid_arguments(format!(
                    "`{}` has no argument `{}`. Leave it out.",
                    info.name(),
                    excerpt(name)
                )));
            }
        }
    }
    let is_absent = |(name, _): &(&String, _)| !sent.iter().any(|(key, _)| key == *name);
    let given = transform.defaults.iter().filter(is_absent).chain(&transform.fixed);
    let given = Vec::from_iter(given.map(|(name, value)| (name.as_str(), value.to_string())));
    let all = sent.iter().map(|(name, raw)| (&**name, *raw));
    request.settled_arguments.get_or_init(|| {
        json::object(all.chain(given.iter().map(|(name, raw)| (*name, raw.as_str()))))
    });
    Ok(())
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|letter| letter.is_alphanumeric())
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
}

/// Each argument has a line, as JSON, so that none can pass for another or push it out of sight.
fn question(request: &Request, info: &ItemInfo, transform: &Transform) -> Result<String> {
    let mut question = format!("Run `{}`?", info.name());
    for (name, raw) in json::members(request.arguments()).unwrap_or_default() {
        if transform.fixed.contains_key(&*name) {
            continue;
        }
        let value =
            json::text(raw).map_or_else(|| json::on_one_line(raw.to_owned()), |text| quoted(&text));
        question += &format!("\n{}: {value:.LONGEST_SHOWN$}", name.escape_debug());
        if let Some(more) =
            value.chars().count().checked_sub(LONGEST_SHOWN).filter(|more| *more > 0)
        {
            question += &format!("… and {more} more characters");
        }
        if question.len() > LARGEST_QUESTION {
            return Err(Error::invalid_arguments(
                "There are too many arguments to show to the user.",
            ));
        }
    }
    Ok(question)
}
