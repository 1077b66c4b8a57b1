//! All that a call needs to know about an operation, once the document is gone.

use reqwest::{Method, Url};

use crate::body::{Encoding, Format};
use crate::credentials::Credential;
use crate::parameter::Place;
use crate::path::Segments;
use crate::secret::Secret;
use crate::style::Style;

pub(crate) struct Endpoint {
    pub method: Method,
    pub base_url: Url,
    /// With its variables in braces.
    pub path: String,
    pub accept: Option<String>,
    pub credentials: Vec<Credential>,
    pub layout: Layout,
}

/// Where each argument goes.
#[derive(Default)]
pub(crate) struct Layout {
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    /// Arguments that the model does not see, because a credential gives their values.
    pub filled: Vec<(String, Secret)>,
}

pub(crate) struct Parameter {
    pub argument: String,
    pub name: String,
    pub place: Place,
    pub style: Style,
    pub segments: Option<Segments>,
    /// Its only possible value, as JSON. The model does not see it.
    pub fixed: Option<String>,
}

pub(crate) struct Body {
    pub media_type: String,
    pub format: Format,
    pub is_required: bool,
    /// A list is sent as a JSON Patch, whatever `media_type` is.
    pub takes_json_patch: bool,
    pub source: Source,
}

/// The arguments that a body is made from.
pub(crate) enum Source {
    /// This one is the whole body.
    Whole(String),
    Fields {
        fields: Vec<Field>,
        /// Any argument that is not otherwise known is a field too.
        takes_others: bool,
    },
}

pub(crate) struct Field {
    pub argument: String,
    pub name: String,
    /// Giving it makes the body a multipart form.
    pub is_file: bool,
    pub encoding: Encoding,
}
