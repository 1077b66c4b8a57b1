//! Lints and manifests.

use std::collections::BTreeMap;

use mcpfn::prelude::*;
use mcpfn::testing::{assert_compatible, lint, manifest};
use mcpfn::{Builder, Item, SchemaStyle, Server};

use crate::support::*;

#[test]
fn lints_name_what_cannot_be_fixed_for_the_user() {
    /// Fine but for its name.
    #[tool(name = "notes.add")]
    fn dotted() {}
    #[tool]
    fn bare(_data: Value) {}
    /// Fine.
    #[tool]
    fn fine(_n: u8) {}
    let wordy = Item::prompt("wordy", |_, ()| async { Ok("") }).description("x".repeat(3000));
    let found: Vec<_> = lint(&server!(dotted, bare).item(wordy).build().unwrap())
        .iter()
        .map(ToString::to_string)
        .collect();
    let expected = [
        "it has no description",
        "`data` takes any JSON value",
        "some hosts refuse this name",
        "3000 characters",
    ];
    assert_eq!(found.len(), expected.len());
    for (lint, part) in found.iter().zip(expected) {
        assert_has(lint, part);
    }
    assert_has(&found[0], "tool `bare` at tests/it/command_line/contract.rs:");
    assert_eq!(lint(&server!(fine).build().unwrap()), []);
}

/// The report of what broke, or nothing.
fn broken(old: &Server, new: &Server) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, manifest(old)).unwrap();
    let outcome =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| assert_compatible(new, &file)));
    outcome.err().map(|panic| *panic.downcast::<String>().unwrap()).unwrap_or_default()
}

#[data]
enum Few {
    A,
}

#[data]
enum More {
    A,
    /// Another.
    B,
}

#[data]
struct Small {
    a: u8,
    next: Vec<Small>,
}

#[data]
struct Large {
    a: u8,
    next: Vec<Large>,
    b: u8,
}

#[data]
enum Events {
    Start { at: u8 },
    Stop { at: u8 },
}

#[data]
enum Starts {
    Start { at: u8 },
}

#[data]
struct Changes {
    title: Option<Option<String>>,
}

#[data]
struct Titled {
    title: String,
    changes: Changes,
}

#[data]
struct MaybeTitled {
    #[serde(skip_serializing_if = "String::is_empty")]
    title: String,
    changes: Changes,
}

/// Each case gives what breaks from the first to the second, and then from the second to the first.
macro_rules! cases {
    ($($name:ident: $old:tt $(-> $old_output:ty)?, $new:tt $(-> $new_output:ty)? => $forward:literal, $backward:literal;)*) => {$(
        #[test]
        fn $name() {
            #[tool(name = "t")]
            fn old $old $(-> $old_output)? { unreachable!("only its schema is used") }
            #[tool(name = "t")]
            fn new $new $(-> $new_output)? { unreachable!("only its schema is used") }
            for style in [SchemaStyle::Portable, SchemaStyle::Full, SchemaStyle::OpenAiStrict] {
                let [old, new] = [server!(old), server!(new)].map(|builder| builder.schema_style(style).build().unwrap());
                for (report, expected) in [(broken(&old, &new), $forward), (broken(&new, &old), $backward), (broken(&new, &new), "")] {
                    assert!(report.contains(expected) && report.is_empty() == expected.is_empty(), "{style:?}: {expected:?} is not {report:?}");
                }
            }
        }
    )*};
}

cases! {
    optional_argument: (), (_x: Option<u8>) => "", "argument `x` was removed";
    required_argument: (), (_x: u8) => "argument `x` is now required", "argument `x` was removed";
    argument_made_optional: (_x: u8), (_x: Option<u8>) => "", "argument `x`";
    wider_number: (_x: i64), (_x: f64) => "", "argument `x` no longer takes number";
    other_type: (_x: Vec<String>), (_x: Vec<bool>) => "`x[]` no longer takes string", "`x[]` no longer takes boolean";
    wider_integer: (_x: u32), (_x: u64) => "", "had maximum 18446744073709551615, and now 4294967295";
    new_format: (_x: String), (_x: uuid::Uuid) => "had format none", "";
    flattened_variants: (#[arg(flatten)] _x: Starts), (#[arg(flatten)] _x: Events) => "", "`Stop` was removed";
    looser_bound: (#[arg(max = 5)] _x: u8), (#[arg(max = 9)] _x: u8) => "", "argument `x` had maximum 9, and now 5";
    new_pattern: (_x: String), (#[arg(pattern = "a")] _x: String) => "had pattern none", "";
    more_values: (_x: Few), (_x: More) => "", "argument `x` no longer takes \"B\"";
    more_variants: (_x: Starts), (_x: Events) => "", "`x.Stop` was removed";
    nested_field: (_x: Small), (_x: Large) => "argument `x.b` is now required", "argument `x.b` was removed";
    in_a_map_with_number_keys: (_x: BTreeMap<u8, Small>), (_x: BTreeMap<u8, Large>) => "`x.*.b` is now required", "`x.*.b` was removed";
    other_keys: (_x: BTreeMap<u8, u8>), (_x: BTreeMap<String, u8>) => "", "now has keys that match";
    output_field: () -> Small, () -> Large => "", "output `b` was removed";
    output_named_like_a_patch: () -> Titled, () -> MaybeTitled => "output `title` may now be absent", "";
    output_values: () -> Few, () -> More => "output `result` may now be \"B\"", "";
    output_null: () -> u8, () -> Option<u8> => "output `result` may now be null", "";
    output_schema: () -> String, () -> u8 => "", "no longer returns structured content";
}

#[test]
fn changes_to_items_are_sorted_into_breaking_and_compatible() {
    let tool = |name| Item::tool(name, |_, ()| async { Ok("") });
    let old = Builder::new("s", "1")
        .items([tool("gone"), tool("guarded"), tool("reworded")])
        .build()
        .unwrap();
    let new = Builder::new("s", "2")
        .items([
            tool("fresh"),
            tool("guarded").scopes(["admin"]),
            tool("reworded").description("New."),
        ])
        .build()
        .unwrap();
    let expected = "Breaking changes:\n  tool `gone`: removed\n  tool `guarded`: it now needs the scope \"admin\"\n\
        Compatible changes:\n  the server is now s 2\n  tool `reworded`: description changed\n  tool `fresh`: added\n";
    assert_eq!(broken(&old, &new), expected);
}
