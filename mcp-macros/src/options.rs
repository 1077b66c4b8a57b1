//! The options of `#[tool(..)]`, `#[resource(..)]` and `#[prompt(..)]`.

use heck::{ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Ident, Lit, LitBool, LitStr, Result, Token};

use crate::page;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Tool,
    Resource,
    Prompt,
    Event,
}

impl Kind {
    pub(crate) const ALL: [Kind; 4] = [Kind::Tool, Kind::Resource, Kind::Prompt, Kind::Event];

    pub(crate) fn attribute(self) -> &'static str {
        match self {
            Kind::Tool => "tool",
            Kind::Resource => "resource",
            Kind::Prompt => "prompt",
            Kind::Event => "event",
        }
    }

    pub(crate) fn needs_mcp(self) -> String {
        format!("`#[{}]` on a method needs `#[mcp]` on its `impl` block", self.attribute())
    }

    fn options(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Kind::Tool => &[
                "rename_all",
                "read_only",
                "destructive",
                "idempotent",
                "open_world",
                "timeout",
                "task",
                "resume",
                "poll_interval",
                "input_schema",
                "output_schema",
                "schema_style",
                "app",
                "app_only",
            ],
            Kind::Resource => &[
                "mime_type",
                "size",
                "annotations",
                "ttl",
                "public_cache",
                "list",
                "connect_domains",
                "resource_domains",
                "frame_domains",
                "base_uri_domains",
                "permissions",
                "border",
            ],
            Kind::Prompt => &["rename_all"],
            Kind::Event => &["rename_all", "history", "poll_interval"],
        };
        [&["name", "title", "description"], own, &["scopes", "tags", "icon", "icons", "meta"]]
            .concat()
    }
}

type Rename = fn(&str) -> String;

const CASES: &[(&str, Rename)] = &[
    ("camelCase", str::to_lower_camel_case),
    ("PascalCase", str::to_upper_camel_case),
    ("snake_case", str::to_snake_case),
    ("SCREAMING_SNAKE_CASE", str::to_shouty_snake_case),
    ("kebab-case", str::to_kebab_case),
    ("lowercase", str::to_lowercase),
    ("UPPERCASE", str::to_uppercase),
];

#[derive(Default)]
pub(crate) struct Options {
    pub uri: Option<LitStr>,
    pub name: Option<LitStr>,
    pub rename_all: Option<Rename>,
    pub list: Option<Expr>,
    pub size: Option<Ident>,
    pub is_task: bool,
    pub has_history: bool,
    pub has_input_schema: bool,
    /// Calls to the methods of `Item` that the other options stand for.
    pub calls: TokenStream,
}

impl Options {
    pub(crate) fn parse(kind: Kind, mut tokens: TokenStream) -> Result<Options> {
        let mut options = Options::default();
        if kind == Kind::Resource {
            let (uri, rest) = leading_uri.parse2(tokens)?;
            options.uri = Some(uri);
            tokens = rest;
        }
        let mut seen = Vec::new();
        syn::meta::parser(|meta| {
            let option =
                known(&meta, &kind.options(), &format!("#[{}]", kind.attribute()), &mut seen)?;
            options.set(&option, &meta)
        })
        .parse2(tokens)?;
        Ok(options)
    }

    fn set(&mut self, option: &Ident, meta: &ParseNestedMeta) -> Result<()> {
        let has_value = meta.input.peek(Token![=]);
        match option.to_string().as_str() {
            "name" => self.name = Some(value(meta)?),
            "history" => self.has_history = !has_value || value::<LitBool>(meta)?.value,
            "list" => self.list = Some(value(meta)?),
            "rename_all" => {
                let case: LitStr = value(meta)?;
                let (_, rename) =
                    CASES.iter().find(|(name, _)| case.value() == *name).ok_or_else(|| {
                        let names: Vec<_> = CASES.iter().map(|(name, _)| *name).collect();
                        Error::new(
                            case.span(),
                            format!("`rename_all` is one of {}", names.join(", ")),
                        )
                    })?;
                self.rename_all = Some(*rename);
            }
            "read_only" | "destructive" | "idempotent" | "open_world" | "public_cache"
            | "resume" | "app_only" | "border" => {
                let hint = !has_value || value::<LitBool>(meta)?.value;
                self.calls.extend(quote!(.#option(#hint)));
            }
            "app" => {
                let fix = "name the function of a `#[resource(\"ui://..\")]`, as in `app = page`";
                let page = value(meta).map_err(|error| Error::new(error.span(), fix))?;
                let uri = page::uri_of(page);
                self.calls.extend(quote!(.app(#uri)));
            }
            "timeout" | "ttl" | "poll_interval" => {
                let fix = "write a duration as text, such as \"500ms\", \"30s\" or \"1h 30m\"";
                let text: LitStr = value(meta).map_err(|error| Error::new(error.span(), fix))?;
                let duration = humantime::parse_duration(&text.value())
                    .map_err(|_| Error::new(text.span(), fix))?;
                let seconds = duration.as_secs();
                let nanos = duration.subsec_nanos();
                self.calls.extend(quote!(.#option(::core::time::Duration::new(#seconds, #nanos))));
            }
            "task" => {
                self.is_task = true;
                if has_value && !value::<LitStr>(meta).is_ok_and(|mode| mode.value() == "required")
                {
                    return Err(meta.error("write `task` or `task = \"required\"`"));
                }
                self.calls.extend(if has_value {
                    quote!(.task_required())
                } else {
                    quote!(.task())
                });
            }
            "scopes" | "tags" => {
                let names = names(option, meta)?;
                self.calls.extend(quote!(.#option(<[&str]>::iter(&[#names]).copied())));
            }
            _ => {
                if option == "size" {
                    self.size = Some(option.clone());
                }
                self.has_input_schema |= option == "input_schema";
                let given: Expr = value(meta)?;
                self.calls.extend(quote_spanned!(given.span()=> .#option(#given)));
            }
        }
        Ok(())
    }
}

/// The list that follows `scopes` or `tags`.
pub(crate) fn names(option: &Ident, meta: &ParseNestedMeta) -> Result<Punctuated<Expr, Token![,]>> {
    let fix = |error: Error| {
        Error::new(error.span(), format!("write `{option} = [\"first\", \"second\"]`"))
    };
    let names = value::<syn::ExprArray>(meta).map_err(fix)?.elems;
    if option == "scopes" {
        names.iter().try_for_each(check_scope)?;
    }
    Ok(names)
}

fn check_scope(scope: &Expr) -> Result<()> {
    let Expr::Lit(ExprLit { lit: Lit::Str(literal), .. }) = scope else { return Ok(()) };
    let is_allowed = |letter: char| letter.is_ascii_graphic() && !matches!(letter, '"' | '\\');
    if literal.value().is_empty() || !literal.value().chars().all(is_allowed) {
        let why =
            "a scope is printable ASCII with no spaces or quotes; list several as `[\"a\", \"b\"]`";
        return Err(Error::new(literal.span(), why));
    }
    Ok(())
}

fn leading_uri(input: ParseStream) -> Result<(LitStr, TokenStream)> {
    let span = if input.is_empty() { Span::call_site() } else { input.span() };
    let is_option = input.is_empty() || input.peek2(Token![=]);
    let why = if is_option {
        "the URI comes first: `#[resource(\"notes://{id}\")]`"
    } else {
        "write the URI itself here, as in `#[resource(\"notes://{id}\")]`: a macro cannot read a constant. For a URI that is computed, use `Item::resource`"
    };
    let uri = input.parse().map_err(|_| Error::new(span, why))?;
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok((uri, input.parse()?))
}

/// The option that `meta` names, if it is allowed and not a repeat.
pub(crate) fn known(
    meta: &ParseNestedMeta,
    allowed: &[&str],
    place: &str,
    seen: &mut Vec<Ident>,
) -> Result<Ident> {
    let option = meta.path.get_ident().filter(|option| allowed.iter().any(|name| option == name));
    let option = option.ok_or_else(|| {
        meta.error(format!("unknown option; {place} takes {}", allowed.join(", ")))
    })?;
    if seen.contains(option) {
        return Err(meta.error(format!("`{option}` is given twice; remove one")));
    }
    seen.push(option.clone());
    Ok(option.clone())
}

pub(crate) fn value<T: syn::parse::Parse>(meta: &ParseNestedMeta) -> Result<T> {
    meta.value().map_err(|_| meta.error("this option needs a value: add `= ..`"))?.parse()
}
