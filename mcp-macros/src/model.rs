//! An annotated function, read and checked.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, FnArg, GenericParam, Ident, LitStr, Pat, PatType, ReceiverKind, Result,
    ReturnType, Signature, Type,
};

use crate::arg::Arg;
use crate::options::{Kind, Options};
use crate::spelling::{as_text, is_state, owned_type};
use crate::{docs, section};

pub(crate) struct Function {
    pub kind: Kind,
    pub options: Options,
    pub ident: Ident,
    /// The type whose method this is.
    pub owner: Option<Type>,
    pub name: LitStr,
    pub description: Option<TokenStream>,
    pub is_async: bool,
    pub parameters: Vec<Parameter>,
    pub returns: TokenStream,
    /// For an event: its payload's place among the inputs, and its type.
    pub payload: Option<(usize, TokenStream)>,
}

pub(crate) struct Parameter {
    /// Its name on the wire; empty if it is flattened, unnamed or `&self`.
    pub name: String,
    /// Its type, or for a reference the owned form.
    pub owned: TokenStream,
    /// How many `Option`s are around its reference, if it has one.
    pub borrowed_within: Option<usize>,
    /// Its type with `str` for its text, if it is text that `uri!` can take in any form.
    pub as_text: Option<TokenStream>,
    pub is_state: bool,
    pub description: Option<TokenStream>,
    pub arg: Arg,
    pub source: Source,
    /// It is a variable of a template's `{?..}`.
    pub is_in_query: bool,
}

/// Where a parameter's value comes from: the client's arguments, or injection.
#[derive(PartialEq)]
pub(crate) enum Source {
    /// Its type decides.
    Either,
    /// The client: it has an `#[arg]` option, or the URI names it.
    Client,
    /// A resource's parameter that the URI does not name.
    NotInUri,
    /// A pattern, such as `_`, where a name would be.
    Unnamed,
}

/// Removes from the parameters what the compiler would refuse there, and returns it.
pub(crate) fn detach(signature: &mut Signature) -> Vec<Vec<Attribute>> {
    let is_ours = |attr: &mut Attribute| attr.path().is_ident("arg") || attr.path().is_ident("doc");
    let each = signature.inputs.iter_mut().map(|input| match input {
        FnArg::Typed(typed) => typed.attrs.extract_if(.., is_ours).collect(),
        FnArg::Receiver(_) => Vec::new(),
    });
    each.collect()
}

impl Function {
    pub(crate) fn new(
        kind: Kind,
        options: TokenStream,
        attrs: &[Attribute],
        signature: &mut Signature,
        owner: Option<&Type>,
    ) -> Result<Function> {
        let mut parameter_attrs = detach(signature);
        for attr in parameter_attrs.iter_mut().flatten() {
            if let syn::Meta::List(list) = &mut attr.meta {
                list.tokens = nameable(list.tokens.clone(), owner);
            }
        }
        let options = Options::parse(kind, nameable(options, owner))?;
        if let Some(generic) = signature
            .generics
            .params
            .iter()
            .find(|param| !matches!(param, GenericParam::Lifetime(_)))
        {
            return Err(Error::new_spanned(
                generic,
                "a generic function has no one schema; use a concrete type",
            ));
        } else if let syn::Safety::Unsafe(token) = &signature.safety {
            return Err(Error::new_spanned(
                token,
                "clients cannot uphold a safety contract; remove `unsafe`",
            ));
        }
        let returns = match &signature.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, returned) => {
                refuse_token(returned, "impl", why_not_impl(returned))?;
                nameable(returned.to_token_stream(), owner)
            }
        };
        let ident = signature.ident.clone();
        let mut function = Function {
            kind,
            name: options
                .name
                .clone()
                .unwrap_or_else(|| LitStr::new(&ident.unraw().to_string(), ident.span())),
            options,
            ident,
            owner: owner.cloned(),
            description: docs::description(attrs),
            is_async: signature.asyncness.is_some(),
            parameters: Vec::new(),
            returns,
            payload: None,
        };
        // The payload is no parameter to the rest of the macro.
        let mut signature = signature.clone();
        if kind == Kind::Event && !function.options.has_history {
            let (place, payload) = take_payload(&mut signature)?;
            if let Some(attr) =
                parameter_attrs.remove(place).iter().find(|attr| attr.path().is_ident("arg"))
            {
                return Err(Error::new_spanned(
                    attr,
                    "this is the payload, and not an argument; put `#[arg]` on its fields",
                ));
            }
            function.payload = Some((place, nameable(payload.to_token_stream(), owner)));
        }
        for (input, attrs) in signature.inputs.iter().zip(&parameter_attrs) {
            let parameter = match input {
                FnArg::Typed(typed) => function.parameter(typed, attrs)?,
                FnArg::Receiver(receiver) => function.receiver(receiver)?,
            };
            if !parameter.name.is_empty()
                && function.parameters.iter().any(|other| other.name == parameter.name)
            {
                return Err(Error::new_spanned(
                    input,
                    format!("two parameters are named `{}`; rename one", parameter.name),
                ));
            }
            function.parameters.push(parameter);
        }
        function.describe_parameters(attrs, &signature);
        function.check_headers()?;
        function.match_uri()?;
        Ok(function)
    }

    /// Moves the entries of an `# Arguments` section to the parameters, if clients will see those.
    fn describe_parameters(&mut self, attrs: &[Attribute], signature: &Signature) {
        let is_published = self.kind != Kind::Resource && !self.options.has_input_schema;
        let Some(prose) = docs::prose_of(attrs).filter(|_| is_published) else { return };
        let position = |name: &str| {
            let inputs = signature.inputs.iter().zip(&self.parameters);
            inputs.into_iter().position(|(input, parameter)| {
                let is_spelled_so = matches!(input, FnArg::Typed(PatType { pat, .. })
                    if matches!(&**pat, Pat::Ident(pattern) if pattern.ident.unraw() == name));
                !parameter.name.is_empty() && (is_spelled_so || parameter.name == name)
            })
        };
        let divided = section::divide(&prose, |name| position(name).is_some());
        let entries =
            divided.entries.iter().filter_map(|(name, text)| Some((position(name)?, text)));
        for (position, text) in Vec::from_iter(entries) {
            let description = &mut self.parameters[position].description;
            *description = Some(match description.take() {
                Some(own) => match syn::parse2::<LitStr>(own.clone()) {
                    Ok(own) => format!("{} {text}", own.value()).to_token_stream(),
                    Err(_) => own,
                },
                None => text.to_token_stream(),
            });
        }
        if !divided.entries.is_empty() {
            self.description = Some(divided.description.to_token_stream());
        }
    }

    fn check_headers(&self) -> Result<()> {
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let mut seen: Vec<String> = Vec::new();
        for Parameter { name, arg, .. } in &self.parameters {
            let Some((option, own)) = arg.option("header").zip(arg.header.as_ref()) else {
                continue;
            };
            let header = own.as_ref().map_or_else(|| name.clone(), LitStr::value);
            let why = if header.is_empty() || !header.chars().all(is_token) {
                format!(
                    "`{header}` cannot be part of a header's name; set another with `header = \"..\"`"
                )
            } else if seen.iter().any(|other| other.eq_ignore_ascii_case(&header)) {
                format!("two arguments use the header `{header}`")
            } else {
                seen.push(header);
                continue;
            };
            return Err(Error::new(own.as_ref().map_or(option.span(), LitStr::span), why));
        }
        Ok(())
    }

    fn receiver(&self, receiver: &syn::Receiver) -> Result<Parameter> {
        let owner = self
            .owner
            .as_ref()
            .ok_or_else(|| Error::new_spanned(receiver, self.kind.needs_mcp()))?;
        if !matches!(receiver.kind, ReceiverKind::Reference(_, _, None)) {
            return Err(Error::new_spanned(
                receiver,
                "calls run at the same time, so take `&self`, and keep what changes in a `Mutex`",
            ));
        }
        // With the user's own span, lints on paths would take this one for theirs.
        let span = Span::call_site().located_at(receiver.span());
        let owned = quote_spanned!(span=> mcpfn::State<#owner>);
        Ok(Parameter {
            name: String::new(),
            owned,
            borrowed_within: Some(0),
            as_text: None,
            is_state: true,
            description: None,
            arg: Arg::default(),
            source: Source::Either,
            is_in_query: false,
        })
    }

    fn parameter(&self, typed: &PatType, attrs: &[Attribute]) -> Result<Parameter> {
        let extra =
            if matches!(self.kind, Kind::Tool | Kind::Event) { "header" } else { "complete" };
        let arg = Arg::parse(attrs, &[extra], &format!("a {}", self.kind.attribute()))?;
        let only_in_schema = |option: &&Ident| {
            !["default", "rename", "parse", "flatten"].iter().any(|kept| option == kept)
        };
        if self.options.has_input_schema
            && let Some(option) = arg.given.iter().find(only_in_schema)
        {
            let why = "`input_schema` replaces what this would say; say it in that schema";
            return Err(Error::new(option.span(), why));
        }
        let name = match (&arg.rename, &*typed.pat) {
            _ if arg.flatten => String::new(),
            (Some(rename), _) if rename.value().is_empty() => {
                return Err(Error::new(rename.span(), "a name cannot be empty"));
            }
            (Some(rename), _) => rename.value(),
            (None, Pat::Ident(pattern)) => {
                // A leading underscore only tells the compiler that the value is unused.
                let written = pattern.ident.unraw().to_string();
                let name = written.strip_prefix('_').unwrap_or(&written);
                self.options.rename_all.map_or_else(|| name.to_owned(), |rename| rename(name))
            }
            (None, _) if arg.given.is_empty() => String::new(),
            (None, pattern) => {
                return Err(Error::new_spanned(pattern, "give this parameter a plain name"));
            }
        };
        refuse_token(
            &typed.ty,
            "impl",
            "a generic function has no one schema; use a concrete type",
        )?;
        let (owned, borrowed_within) = owned_type(&typed.ty)?;
        // State may well hold a `&'static str`.
        if !owned.clone().into_iter().any(|token| token.to_string() == "State") {
            refuse_token(
                &owned,
                "&",
                "only a whole parameter, or what is in its `Option`, can be a reference; use an owned type here, such as `String`",
            )?;
        }
        let source = if !arg.given.is_empty() {
            Source::Client
        } else if name.is_empty() {
            Source::Unnamed
        } else {
            Source::Either
        };
        Ok(Parameter {
            name,
            owned: nameable(owned, self.owner.as_ref()),
            borrowed_within,
            as_text: as_text(&typed.ty),
            is_state: is_state(&typed.ty),
            description: docs::description(attrs),
            source,
            is_in_query: false,
            arg,
        })
    }

    /// Pairs a template's variables with parameters. A malformed template is reported by the core.
    fn match_uri(&mut self) -> Result<()> {
        let Some(uri) = &self.options.uri else { return Ok(()) };
        let text = uri.value();
        let variables = variables_of(&text);
        let is_name = |name: &&str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if !variables.iter().all(is_name) || text.matches('{').count() != text.matches('}').count()
        {
            return Ok(());
        }
        if let Some(list) = self.options.list.as_ref().filter(|_| variables.is_empty()) {
            return Err(Error::new_spanned(list, "only a template lists resources; remove `list`"));
        }
        if let Some(size) = self.options.size.as_ref().filter(|_| !variables.is_empty()) {
            return Err(Error::new_spanned(
                size,
                "a template has no one `size`; give each `Listed` its own",
            ));
        }
        for (index, variable) in variables.iter().enumerate() {
            if variables[..index].contains(variable) {
                return Err(Error::new(
                    uri.span(),
                    format!("`{variable}` is in the template twice"),
                ));
            }
        }
        let query = text.split_once("{?").map_or("", |(_, query)| query);
        let is_taken = |variable: &&str| {
            self.parameters.iter().any(|one| one.name == *variable || one.arg.flatten)
        };
        if let Some(unused) = variables.iter().find(|variable| !is_taken(variable)) {
            return Err(Error::new(
                uri.span(),
                format!("no parameter takes `{{{unused}}}`; add one, such as `{unused}: String`"),
            ));
        }
        for parameter in self.parameters.iter_mut().filter(|parameter| !parameter.name.is_empty()) {
            parameter.is_in_query = query.split([',', '}']).any(|name| name == parameter.name);
            parameter.source = if variables.contains(&parameter.name.as_str()) {
                Source::Client
            } else {
                Source::NotInUri
            };
        }
        Ok(())
    }
}

/// Takes the first parameter away, and gives its place and the type that it refers to.
fn take_payload(signature: &mut Signature) -> Result<(usize, Type)> {
    let why = "an event's first parameter is a reference to its payload, as in `comment: &Comment`; for a source with its own history, write `#[event(history)]`";
    let mut inputs = Vec::from_iter(std::mem::take(&mut signature.inputs));
    let place = inputs.iter().position(|input| matches!(input, FnArg::Typed(_)));
    let place = place.ok_or_else(|| Error::new(signature.ident.span(), why))?;
    let first = inputs.remove(place);
    signature.inputs = inputs.into_iter().collect();
    let FnArg::Typed(PatType { ty, .. }) = &first else {
        return Err(Error::new_spanned(first, why));
    };
    let mut written = &**ty;
    while let Type::Group(group) = written {
        written = &group.elem;
    }
    match written {
        Type::Reference(reference)
            if reference.mutability.is_none()
                && !matches!(&*reference.elem, Type::Path(text) if text.path.is_ident("str")) =>
        {
            Ok((place, (*reference.elem).clone()))
        }
        _ => Err(Error::new_spanned(written, why)),
    }
}

/// The names in a URI template, in order.
pub(crate) fn variables_of(template: &str) -> Vec<&str> {
    let expressions = template.split(['{', '}']).skip(1).step_by(2);
    expressions.flat_map(|inside| inside.trim_start_matches(['+', '?']).split(',')).collect()
}

fn why_not_impl(returned: &Type) -> &'static str {
    let spelled = returned.to_token_stream().to_string();
    if spelled.contains("Iterator") || spelled.contains("Stream") {
        "an iterator or a stream cannot be returned to a client; `collect` it, and return a `Vec`"
    } else {
        "`impl Trait` has no schema; name the type that is returned"
    }
}

fn refuse_token(tokens: impl ToTokens, banned: &str, why: &str) -> Result<()> {
    tokens.into_token_stream().into_iter().try_for_each(|token| match token {
        TokenTree::Group(group) => refuse_token(group.stream(), banned, why),
        _ if token.to_string() == banned => Err(Error::new(token.span(), why)),
        _ => Ok(()),
    })
}

/// Rewrites tokens so that they mean the same outside its function: no `Self`, no named lifetimes.
fn nameable(tokens: TokenStream, owner: Option<&Type>) -> TokenStream {
    let mut output = TokenStream::new();
    let mut follows_tick = false;
    for token in tokens {
        let is_tick = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        output.extend(match token {
            TokenTree::Ident(ident) if follows_tick && ident != "static" => {
                Ident::new("_", ident.span()).into_token_stream()
            }
            TokenTree::Ident(ident) if ident == "Self" && owner.is_some() => {
                owner.to_token_stream()
            }
            TokenTree::Group(group) => {
                let mut rewritten = Group::new(group.delimiter(), nameable(group.stream(), owner));
                rewritten.set_span(group.span());
                rewritten.into_token_stream()
            }
            other => other.into_token_stream(),
        });
        follows_tick = is_tick;
    }
    output
}
