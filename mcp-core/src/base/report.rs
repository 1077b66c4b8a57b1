//! Reads an error and its causes, to find what they mean and which words the model may have.

use std::error::Error as StdError;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, io};

use mcpfn_wire::error::RpcError;

use super::error::{Cause, Error, GENERIC_FAILURE, OwnCause, with_causes};
use super::tool_error::{AnyError, Meaning, Variant, variant_of};

/// No honest chain of causes is longer.
const MOST_CAUSES: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub class: Class,
    /// Its message with all of its causes, for a developer.
    pub whole: String,
    /// What was written for the model, and an I/O error's kind.
    pub for_model: String,
    /// Something is missing from `for_model` that only the log will have.
    pub has_hidden_part: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Class {
    Text(Meaning),
    /// It is sent as it is, even from a tool.
    Rpc(RpcError),
    Panic,
}

/// One error in a chain of causes.
enum Link<'a> {
    /// The words for the model end here.
    Last(Report),
    Context(&'a str, &'a AnyError),
    /// It leads to the next, if there is one.
    Hidden(Option<&'a AnyError>),
}

impl Report {
    pub(crate) fn of(error: &Error) -> Report {
        // Its `Display` and its causes are the user's code.
        catch_unwind(AssertUnwindSafe(|| Report::of_chain(&**error)))
            .unwrap_or_else(|_| Report::saying(Class::Text(Meaning::Failure), GENERIC_FAILURE))
    }

    pub(crate) fn of_chain(first: &AnyError) -> Report {
        let whole = with_causes(first);
        let mut words = Vec::new();
        let mut io_kind = None;
        let mut next = Some(first);
        for _ in 0..MOST_CAUSES {
            let Some(error) = next else { break };
            io_kind = io_kind.or(error.downcast_ref().and_then(kind_in_words));
            next = match Link::of(error) {
                Link::Last(last) => {
                    words.push(last.for_model);
                    return Report { whole, for_model: words.join(": "), ..last };
                }
                Link::Context(context, inner) => {
                    words.push(context.to_owned());
                    Some(inner)
                }
                Link::Hidden(inner) => inner,
            };
        }
        if words.is_empty() {
            words.push("Internal error".to_owned());
        }
        words.extend(io_kind);
        let for_model = words.join(": ");
        Report { class: Class::Text(Meaning::Failure), whole, for_model, has_hidden_part: true }
    }

    fn saying(class: Class, text: impl ToString) -> Report {
        let text = text.to_string();
        Report { class, whole: text.clone(), for_model: text, has_hidden_part: false }
    }
}

fn kind_in_words(error: &io::Error) -> Option<String> {
    (error.kind() != io::ErrorKind::Other).then(|| error.kind().to_string())
}

impl Link<'_> {
    fn of(error: &AnyError) -> Link<'_> {
        if let Some(OwnCause(cause)) = error.downcast_ref() {
            return Link::of_ours(cause);
        } else if let Some(report) = error.downcast_ref::<Report>() {
            return Link::Last(report.clone());
        } else if let Some(wrapped) = error.downcast_ref().and_then(io::Error::get_ref) {
            return Link::Hidden(Some(wrapped));
        }
        let shown = |meaning| {
            let report = Report::saying(Class::Text(meaning), error);
            Link::Last(Report { has_hidden_part: with_causes(error) != report.whole, ..report })
        };
        match variant_of(error) {
            Some(Variant::Shown(meaning)) => shown(meaning),
            Some(Variant::Unmarked(field)) => match field.or(error.source()) {
                Some(wrapped) => Link::Hidden(Some(wrapped)),
                None => shown(Meaning::Failure),
            },
            Some(Variant::Hidden) => Link::Hidden(None),
            None => Link::Hidden(error.source()),
        }
    }

    fn of_ours(cause: &Cause) -> Link<'_> {
        let class = match cause {
            Cause::Foreign(inner) => return Link::Hidden(Some(&**inner)),
            Cause::Context(context, inner) => return Link::Context(context, &**inner),
            Cause::Message(_) => Class::Text(Meaning::Failure),
            Cause::Arguments(_) => Class::Text(Meaning::InvalidArguments),
            Cause::Rpc(error) => Class::Rpc(error.clone()),
            Cause::Panic => Class::Panic,
        };
        Link::Last(Report::saying(class, cause))
    }
}

/// It stands in for an error that cannot be kept, as one that is not `Send` cannot.
impl StdError for Report {}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.whole)
    }
}
