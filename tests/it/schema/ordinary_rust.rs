//! Types, errors and comments as people write them.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, NaiveDate, Utc};
use mcpfn::prelude::*;
use mcpfn::{Base64, Context, SchemaStyle, definition};
use semver::Version;

use crate::support::*;

#[test]
fn parse_takes_text_through_from_str() {
    #[tool]
    fn release(
        #[arg(parse)] version: &Version,
        #[arg(parse)] after: Option<Version>,
        #[arg(parse, default)] skip: Vec<Version>,
        #[arg(parse, default = "5s")] wait: Duration,
    ) -> String {
        format!("{version} {:?} {} {wait:?}", after.map(|after| after.major), skip.len())
    }

    let server = server!(release).build().unwrap();
    let text = |arguments| call(&server, "release", arguments).text();
    assert_eq!(text(json!({"version": "1.2.3", "after": ""})), "1.2.3 None 0 5s");
    assert_eq!(
        text(json!({"version": "1.2.3", "after": "7.0.0", "skip": ["1.0.0"], "wait": "1m 30s"})),
        "1.2.3 Some(7) 1 90s"
    );
    let refusal = text(json!({"version": "1.x", "skip": ["1.0.0", "two"], "wait": 5}));
    assert_has(&refusal, "`version`: unexpected character 'x' while parsing minor version number");
    assert_has(&refusal, "`skip[1]`: unexpected character 't'");
    assert_has(&refusal, "`wait`: expected a duration such as \"5s\"");

    let schema = &definition!(release)["inputSchema"];
    assert_eq!(schema["required"], json!(["version"]));
    assert_eq!(
        schema["properties"]["version"],
        json!({"type": "string", "description": "Format Version."})
    );
    assert_has(schema["properties"]["wait"]["description"].as_str().unwrap(), "Default: \"5s\".");
}

#[test]
fn parse_works_on_fields_in_both_directions() {
    #[data]
    struct Job {
        #[arg(parse)]
        version: Version,
        #[arg(parse)]
        after: Option<Version>,
        #[arg(parse, default = "2m")]
        wait: Duration,
    }

    #[tool]
    fn echo_job(job: Job) -> Job {
        job
    }

    let server = server!(echo_job).build().unwrap();
    let reply = call(&server, "echo_job", json!({"job": {"version": "1.0.0"}}));
    assert_eq!(reply.structured(), &json!({"version": "1.0.0", "after": null, "wait": "2m"}));
    let refusal = call(&server, "echo_job", json!({"job": {"version": "1"}})).text();
    assert_has(refusal, "unexpected end of input while parsing major version number");
    assert_eq!(
        definition!(echo_job)["inputSchema"]["properties"]["job"]["required"],
        json!(["version"])
    );
}

#[test]
fn a_default_that_cannot_be_parsed_is_a_start_up_fault() {
    #[tool]
    fn slow(#[arg(parse, default = "soon")] _wait: Duration) {}

    assert_has(
        server!(slow).build().unwrap_err(),
        "the default of `wait`, \"soon\", cannot be parsed",
    );
}

#[test]
fn bytes_come_as_base64_in_its_usual_spellings() {
    #[tool]
    fn bytes(data: Base64) -> Base64 {
        assert_eq!(data.0, [0xfb, 0xff, 0xfe, 1]);
        data
    }

    let server = server!(bytes).build().unwrap();
    for sent in ["+//+AQ==", "-__-AQ", "+//+\r\nAQ==\n", "data:image/png;base64,+//+AQ=="] {
        let reply = call(&server, "bytes", json!({"data": sent}));
        assert_eq!(reply.structured()["result"], "+//+AQ==", "{sent:?}");
    }
    assert_has(call(&server, "bytes", json!({"data": "no!"})).text(), "`data`: expected base64");
    let schema = &definition!(bytes)["inputSchema"]["properties"]["data"];
    assert_eq!(schema, &json!({"type": "string", "description": "Format base64."}));
}

#[test]
fn shared_data_can_be_returned() {
    #[data]
    struct Point {
        x: u8,
    }

    #[tool]
    fn shared() -> Result<Arc<Point>> {
        Ok(Arc::new(Point { x: 1 }))
    }

    assert_eq!(
        call(&server!(shared).build().unwrap(), "shared", json!({})).structured(),
        &json!({"x": 1})
    );
    assert_eq!(definition!(shared)["outputSchema"]["required"], json!(["x"]));
}

#[test]
fn errors_cross_to_and_from_anyhow_and_take_a_context() {
    fn theirs() -> anyhow::Result<()> {
        Err(anyhow::anyhow!("disk full").context("saving"))
    }

    fn ours() -> Result<()> {
        bail!("No such note.")
    }

    #[tool]
    fn in_ours(how: u8) -> Result<()> {
        match how {
            0 => theirs().map_err(Error::other)?,
            1 => theirs().context("Cannot export")?,
            2 => ours().with_context(|| format!("Cannot open {how}"))?,
            _ => None.context("Nothing is chosen.")?,
        }
        Ok(())
    }

    #[tool]
    fn in_theirs() -> anyhow::Result<()> {
        Ok(ours().map_err(Error::into_std)?)
    }

    let texts = |server: mcpfn::Server| {
        [0, 1, 2, 3].map(|how| call(&server, "in_ours", json!({"how": how})).text())
    };
    let written = ["Cannot open 2: No such note.", "Nothing is chosen."];
    let shown = texts(server!(in_ours).build().unwrap());
    assert_eq!(shown[..2], ["saving: disk full", "Cannot export: saving: disk full"]);
    assert_eq!(shown[2..], written);
    assert_eq!(
        call(&server!(in_theirs).build().unwrap(), "in_theirs", json!({})).text(),
        "No such note."
    );

    let error = "x".parse::<u8>().context("inner").context("outer").unwrap_err();
    assert_eq!(error.to_string(), "outer: inner: invalid digit found in string");
    assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
}

#[test]
fn a_description_is_the_prose_of_its_comment() {
    /// Where rows are kept.
    ///
    /// # Panics
    ///
    /// Never.
    #[data]
    struct Db {
        /// Its name, as [`Db`] knows it.
        name: String,
    }

    /// Opens a [`Db`].
    ///
    /// # Errors
    ///
    /// If it is locked.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(open(db).is_ok());
    /// ```
    #[tool]
    fn open(_db: Db) {}

    let definition = definition!(open);
    assert_eq!(definition["description"], "Opens a `Db`.");
    let db = &definition["inputSchema"]["properties"]["db"];
    assert_eq!(db["description"], "Where rows are kept.");
    assert_eq!(db["properties"]["name"]["description"], "Its name, as `Db` knows it.");
}

/// serde allows no default on the field of such a type.
#[data]
#[serde(transparent)]
struct _Transparent {
    value: Option<Option<u8>>,
}

type Clearable<T> = Option<Option<T>>;

#[data]
#[derive(Debug)]
#[schemars(inline)]
struct Patch<T> {
    due: Option<Option<T>>,
}

#[tool]
fn edit(owner: Clearable<String>, patch: Patch<u8>) -> String {
    format!("{owner:?} {:?}", patch.due)
}

#[test]
fn null_clears_a_patch_and_absence_leaves_it() {
    for style in [SchemaStyle::Portable, SchemaStyle::Full] {
        let server = server!(edit).schema_style(style).build().unwrap();
        let text = |arguments| call(&server, "edit", arguments).text();
        assert_eq!(text(json!({"patch": {}})), "None None");
        assert_eq!(text(json!({"owner": null, "patch": {"due": null}})), "Some(None) Some(None)");
        assert_eq!(
            text(json!({"owner": "al", "patch": {"due": "3"}})),
            "Some(Some(\"al\")) Some(Some(3))"
        );
        assert_has(text(json!({"patch": {"due": ""}})), "keep it or to clear it");
        assert_eq!(text(json!({"patch": {"due": "null"}})), "None Some(None)");

        let schema = &definition(&server, "edit")["inputSchema"];
        for patched in
            [&schema["properties"]["owner"], &schema["properties"]["patch"]["properties"]["due"]]
        {
            assert_has(patched, "\"null\"");
            assert_has(&patched["description"], "Null clears it. Leave it out to keep it");
        }
        assert!(!schema.to_string().contains("x-mcpfn"), "{schema}");
    }
    assert_eq!(
        json!([Patch::<u8> { due: None }, Patch::<u8> { due: Some(None) }]),
        json!([{}, {"due": null}])
    );
}

#[test]
fn in_strict_mode_null_leaves_a_patch() {
    let server = server!(edit).schema_style(SchemaStyle::OpenAiStrict).build().unwrap();
    let text = |value: Value| {
        call(&server, "edit", json!({"owner": value, "patch": {"due": value}})).text()
    };
    assert_eq!(text(Value::Null), "None None");
    assert_eq!(text(json!({"set_to_null": true})), "Some(None) Some(None)");
    assert_eq!(text(json!({"set_to_null": false})), "None None");
    assert_eq!(text(json!("3")), "Some(Some(\"3\")) Some(Some(3))");

    let owner = &definition(&server, "edit")["inputSchema"]["properties"]["owner"];
    assert_eq!(
        owner["description"],
        r#"Null keeps it as it is. To clear it, send {"set_to_null":true}."#
    );
    let types: Vec<_> =
        owner["anyOf"].as_array().unwrap().iter().map(|branch| &branch["type"]).collect();
    assert_eq!(types, ["string", "null", "object"]);
}

#[test]
fn a_malformed_date_is_answered_with_its_format() {
    #[data]
    struct Window {
        days: Vec<NaiveDate>,
    }

    #[tool]
    fn plan(_at: DateTime<Utc>, #[arg(flatten)] _window: Window) {}

    let server = server!(plan).build().unwrap();
    let text = |at, day| call(&server, "plan", json!({"at": at, "days": [day]})).text();
    let refusal = text("2026-03-01T10:00:00", "1 March");
    assert_has(
        &refusal,
        "`at`: expected a date and time with a zone, such as \"2026-01-31T09:30:00Z\"",
    );
    assert_has(&refusal, "`days[0]`: expected a date such as \"2026-01-31\", got \"1 March\"");
    assert!(!refusal.contains("premature"), "{refusal}");
    assert_has(text("2026-13-01T10:00:00Z", "2026-03-01"), "`at`: input is out of range");
    // What the type's own parser takes is not refused for its shape.
    assert_eq!(text("2026-03-01T10:00:00Z", "2026-3-1"), "");
}

#[tool]
fn wipe(#[arg(default)] dry_run: bool, _id: Option<u8>, _is_forced: Option<bool>) -> bool {
    dry_run
}

#[test]
fn a_key_with_a_filler_word_is_a_misspelling() {
    let server = server!(wipe).build().unwrap();
    for (sent, meant) in [
        ("is_dry_run", "dry_run"),
        ("isDryRun", "dry_run"),
        ("dry-run-mode", "dry_run"),
        ("forced", "is_forced"),
    ] {
        assert_has(
            call(&server, "wipe", json!({sent: true})).text(),
            &format!("did you mean `{meant}`?"),
        );
    }
    assert_has(
        call(&server, "wipe", json!({"island": 1})).text(),
        "unknown key; the keys here are",
    );
}
