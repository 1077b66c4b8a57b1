//! Makes the HTTP request for a call. Each argument stays in its own place.

use mcpfn_core::{Ctx, Error, Result};
use mcpfn_wire::json;
use mcpfn_wire::redact::{Redactor, names_secret};
use mcpfn_wire::unescape::without_lone_surrogates;
use reqwest::header::{ACCEPT, CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue};

use crate::encode;
use crate::endpoint::{Endpoint, Parameter};
use crate::http::{Payload, Request};
use crate::parameter::Place;
use crate::style::{encoded, for_cookie, items_of, plain};

/// What must not come back to the model.
#[derive(Default)]
pub(crate) struct Secrets {
    pub always: Redactor,
    /// The values of configured headers that do not look secret.
    pub in_errors: Redactor,
}

#[derive(Default)]
struct Draft {
    /// The values of the path's variables, by name.
    variables: Vec<(String, String)>,
    query: Vec<(String, String)>,
    cookies: Vec<(String, String)>,
    headers: HeaderMap,
}

/// `arguments` is a JSON object that has passed the tool's schema.
pub(crate) async fn build(
    endpoint: &Endpoint,
    arguments: &str,
    ctx: &Ctx,
    secrets: &mut Secrets,
) -> Result<Request> {
    let layout = &endpoint.layout;
    let arguments = without_lone_surrogates(arguments);
    let members = json::members(&arguments).unwrap_or_default();
    let mut filled = Vec::new();
    for (argument, secret) in &layout.filled {
        let secret = secret.value_for(ctx).await?;
        secrets.always.add(&secret);
        filled.push((argument.as_str(), json::quoted(&secret)));
    }
    let mut given: Vec<_> = members.iter().map(|(key, raw)| (&**key, *raw)).collect();
    given.retain(|(key, _)| filled.iter().all(|(argument, _)| argument != key));
    given.extend(filled.iter().map(|(argument, raw)| (*argument, raw.as_str())));

    let mut draft = Draft::default();
    if let Some(accept) = &endpoint.accept {
        draft.set_header(ACCEPT.as_str(), accept)?;
    }
    for parameter in &layout.parameters {
        if let Some(value) = &parameter.fixed {
            draft.add(parameter, value)?;
            continue;
        }
        let index = given.iter().position(|(key, _)| *key == parameter.argument);
        draft.add(parameter, index.map_or("null", |index| given.remove(index).1))?;
    }
    let body = layout.body.as_ref().map(|body| encode::body(body, &given)).transpose()?.flatten();
    if let Some(media_type) = body.as_ref().and_then(|body| body.media_type.as_ref()) {
        draft.set_header(CONTENT_TYPE.as_str(), media_type)?;
    }
    let is_multipart = body.as_ref().is_some_and(|body| body.media_type.is_none());
    for credential in &endpoint.credentials {
        let secret = credential.secret.value_for(ctx).await?;
        let redactor =
            if credential.is_sensitive { &mut secrets.always } else { &mut secrets.in_errors };
        let value = credential.written(&secret, redactor);
        match credential.place {
            Place::Header if is_multipart && CONTENT_TYPE == credential.name.as_str() => {}
            Place::Header => draft.set_header(&credential.name, &value)?,
            Place::Cookie => {
                replace(&mut draft.cookies, credential.name.clone(), for_cookie(&value))
            }
            _ => replace(&mut draft.query, encoded(&credential.name), encoded(&value)),
        }
    }
    for (name, value) in endpoint.base_url.query_pairs() {
        let redactor =
            if names_secret(&name) { &mut secrets.always } else { &mut secrets.in_errors };
        redactor.add(&value);
    }
    draft.finish(endpoint, body.map_or(Payload::None, |body| body.payload))
}

/// An exploded object may have brought a key of the same name.
fn replace(pairs: &mut Vec<(String, String)>, name: String, value: String) {
    pairs.retain(|(held, _)| *held != name);
    pairs.push((name, value));
}

impl Draft {
    fn add(&mut self, parameter: &Parameter, raw: &str) -> Result<()> {
        let Parameter { argument, name, place, style, segments, .. } = parameter;
        match place {
            Place::Path => {
                let value = style.text(name, raw);
                // Some servers decode `%2F` before they resolve a path.
                let climbs = |item: &&str| plain(item).split(['/', '\\']).any(|piece| piece == "..");
                if matches!(&*value, "" | "." | "..") || items_of(raw).iter().any(climbs) {
                    return Err(Error::invalid_arguments(format!(
                        "`{argument}` is part of the URL's path, so it cannot be empty, `.` or hold `..` as a segment."
                    )));
                }
                let value = match segments {
                    None => value,
                    Some(form) if form.allow(&plain(raw)) => value.replace("%2F", "/"),
                    Some(form) => {
                        return Err(Error::invalid_arguments(format!("`{argument}` must have the form `{}`.", form.0)));
                    }
                };
                self.variables.push((format!("{{{name}}}"), value));
            }
            _ if raw == "null" => {}
            Place::Query => self.query.extend(style.pairs(name, raw)),
            Place::Cookie => self.cookies.extend(style.pairs(name, raw)),
            Place::Header => self.set_header(name, &style.text(name, raw)).map_err(|_| {
                Error::invalid_arguments(format!(
                    "`{argument}` is sent as a header, so it cannot hold a line break or a control character."
                ))
            })?,
        }
        Ok(())
    }

    fn set_header(&mut self, name: &str, value: &str) -> Result<()> {
        let invalid = || Error::msg(format!("The header `{name}` is not valid."));
        let name = HeaderName::try_from(name).map_err(|_| invalid())?;
        let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| invalid())?;
        self.headers.insert(name, value);
        Ok(())
    }

    fn finish(mut self, endpoint: &Endpoint, payload: Payload) -> Result<Request> {
        // Values are encoded, so none holds a brace or a `?`.
        let filled = self.variables.iter();
        let path =
            filled.fold(endpoint.path.clone(), |path, (name, value)| path.replace(name, value));
        let (path, fixed_query) = path.split_once('?').unwrap_or((&path, ""));
        let base = &endpoint.base_url;
        let mut url = base.clone();
        url.set_path(&format!(
            "{}/{}",
            base.path().trim_end_matches('/'),
            path.trim_start_matches('/')
        ));

        let written = |(name, value): &(String, String)| format!("{name}={value}");
        let mut query = vec![base.query().unwrap_or_default().to_owned(), fixed_query.to_owned()];
        query.extend(self.query.iter().map(written));
        query.retain(|pair| !pair.is_empty());
        url.set_query(Some(query.join("&").as_str()).filter(|query| !query.is_empty()));

        if !self.cookies.is_empty() {
            let configured = self.headers.get(COOKIE).and_then(|value| value.to_str().ok());
            let cookies =
                configured.map(String::from).into_iter().chain(self.cookies.iter().map(written));
            self.set_header(COOKIE.as_str(), &cookies.collect::<Vec<_>>().join("; "))?;
        }
        Ok(Request { method: endpoint.method.clone(), url, headers: self.headers, payload })
    }
}
