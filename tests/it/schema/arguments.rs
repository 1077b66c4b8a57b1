//! Arguments, as models and hosts really send them.

use std::collections::{BTreeMap, BTreeSet};

use mcpfn::prelude::*;
use mcpfn::testing::each_revision;

use crate::support::*;

#[data]
#[derive(Debug)]
#[serde(rename_all = "camelCase")]
struct Job {
    #[arg(default = 3, max = 9)]
    #[serde(alias = "tries")]
    max_tries: u8,
    dry_run: Option<bool>,
    #[serde(flatten)]
    action: Action,
}

#[data]
#[derive(Debug)]
#[serde(tag = "do", rename_all = "lowercase")]
enum Action {
    #[serde(alias = "pause")]
    Wait {
        seconds: u32,
    },
    Repeat {
        job: Box<Job>,
    },
}

#[data]
#[derive(Debug)]
#[serde(untagged)]
enum Id {
    Number(u64),
    Text(String),
}

#[data]
#[derive(Debug)]
enum Colour {
    Red,
    Blue,
}

#[data]
#[derive(Debug)]
#[serde(untagged)]
enum Target {
    ById {
        #[arg(max = 100)]
        id: u32,
    },
    ByName {
        name: String,
        size: Option<u8>,
    },
}

#[data]
#[derive(Debug)]
enum Size {
    #[serde(alias = "S", alias = "tiny")]
    Small,
    #[serde(alias = "cm")]
    Exactly(u8),
}

#[data]
#[derive(Debug)]
struct Tuning {
    #[arg(default = 0.1, max = 0.1)]
    rate: f32,
}

/// The ordinary derives, with schemars' own bounds.
#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
#[allow(dead_code)]
struct Plain {
    #[schemars(range(min = 1, max = 5))]
    #[serde(alias = "score")]
    stars: Option<u8>,
    #[schemars(length(max = 2), inner(regex(pattern = "^[a-z]+$")))]
    #[serde(default)]
    tags: Vec<String>,
}

/// Sends each JSON text as `x`. `Ok` is the value that the function gets; `Err` part of the error.
macro_rules! cases {
    ($($name:ident: $(#[$arg:meta])* $ty:ty { $($sent:literal => $expected:expr,)* })*) => {$(
        #[test]
        fn $name() {
            #[tool]
            fn probe($(#[$arg])* x: $ty) -> String {
                format!("{x:?}")
            }
            let server = server!(probe).build().unwrap();
            $(
                let result = call_raw(&server, "probe", &format!("{{\"x\": {}}}", $sent));
                let expected: Result<&str, &str> = $expected;
                let text = result["content"][0]["text"].as_str().unwrap();
                assert_eq!(result["isError"], expected.is_err(), "{} gave {text}", $sent);
                match expected {
                    Ok(value) => assert_eq!(text, value, "{}", $sent),
                    Err(part) => assert_has(text, part),
                }
            )*
        }
    )*};
}

cases! {
    numbers_in_strings: u32 {
        r#""7""# => Ok("7"),
        r#"" 7.0 ""# => Ok("7"),
        r#""seven""# => Err("`x`: expected an integer, got \"seven\""),
        "-1" => Err("at least 0, at most 4294967295, got -1"),
        "null" => Err("expected an integer, got null"),
    }
    booleans_in_strings: bool {
        r#""false""# => Ok("false"),
        r#""True""# => Ok("true"),
        "1" => Err("expected true or false, got 1"),
    }
    whole_floats: i64 {
        "5.0" => Ok("5"),
        "-0" => Ok("0"),
        "5.5" => Err("expected an integer, got 5.5"),
        r#""9007199254740993""# => Ok("9007199254740993"),
        "9007199254740993.0" => Ok("9007199254740993"),
        "1e400" => Err("expected an integer"),
    }
    very_large_integers: u128 {
        r#""340282366920938463463374607431768211455""# => Ok("340282366920938463463374607431768211455"),
    }
    json_in_strings: Vec<u32> {
        r#""[1,2]""# => Ok("[1, 2]"),
        r#""[\"1\", 2.0]""# => Ok("[1, 2]"),
        r#"[1, "x", 3, {}]"# => Err("`x[1]`: expected an integer, got \"x\"\n- `x[3]`: expected an integer, got {}"),
    }
    text_is_left_alone: Option<String> {
        r#""[1,2]""# => Ok(r#"Some("[1,2]")"#),
        r#""""# => Ok(r#"Some("")"#),
        r#""null""# => Ok(r#"Some("null")"#),
        "null" => Ok("None"),
        "1.10" => Ok(r#"Some("1.10")"#),
        r#""\ud800""# => Err("`x`"),
    }
    blanks_are_absent: Option<u32> {
        "null" => Ok("None"),
        r#""""# => Ok("None"),
        r#""null""# => Ok("None"),
    }
    blanks_take_the_default: #[arg(default = 10)] u32 {
        "null" => Ok("10"),
        r#""""# => Ok("10"),
        r#""null""# => Ok("10"),
    }
    enums_are_not_text: Option<Colour> {
        r#""""# => Ok("None"),
        r#""Green""# => Err("expected one of \"Red\", \"Blue\", got \"Green\""),
    }
    formats_are_not_text: Option<Vec<uuid::Uuid>> {
        r#""""# => Ok("None"),
        r#"["00000000-0000-0000-0000-000000000000", "nope"]"# => Err("`x[1]`: UUID parsing failed"),
    }
    a_branch_that_fits_wins_over_a_repair: Id {
        r#""7""# => Ok(r#"Text("7")"#),
        "7" => Ok("Number(7)"),
        "7.0" => Ok("Number(7)"),
    }
    repairs_honour_serde_at_any_depth: Job {
        r#"{"do": "repeat", "dryRun": "", "job": "{\"seconds\": \"5\", \"do\": \"wait\", \"tries\": \"9\"}"}"# =>
            Ok("Job { max_tries: 3, dry_run: None, action: Repeat { job: Job { max_tries: 9, dry_run: None, action: Wait { seconds: 5 } } } }"),
        r#"{"do": "repeat", "job": {"do": "wait", "seconds": 1, "tries": "10"}}"# => Err("`x.job.tries`: expected a number that is at most 9, got 10"),
        r#"{"do": "repeat", "job": {"do": "wait", "seconds": 1, "dry_run": true}}"# => Err("`x.job.dry_run`: unknown key; did you mean `dryRun`?"),
        r#"{"do": "sleep"}"# => Err("`do` = \"wait\""),
        r#"{"do": "wait", "seconds": 1, "tries": 1, "maxTries": 2}"# => Err("given twice"),
    }
    variants_keep_their_aliases_through_a_repair: (Size, Action) {
        r#"["tiny", {"do": "pause", "seconds": "5"}]"# => Ok("(Small, Wait { seconds: 5 })"),
        r#"[{"cm": "7"}, {"do": "wait", "seconds": 5}]"# => Ok("(Exactly(7), Wait { seconds: 5 })"),
        r#"["M", {"do": "wait", "seconds": 5}]"# => Err("`x[0]`: expected \"Small\", or an object with `Exactly`"),
    }
    bounds_of_schemars_are_enforced: Plain {
        r#"{"stars": "6"}"# => Err("`x.stars`: expected a number that is at least 1, at most 5, got 6"),
        r#"{"tags": ["a", "B"]}"# => Err("`x.tags[1]`: expected a string (matching `^[a-z]+$`), got \"B\""),
        r#"{"tags": ["a", "b", "c"]}"# => Err("at most 2 items"),
        r#"{"score": 200}"# => Err("`x.score`: unknown key"),
        "[200]" => Err("expected an object"),
    }
    the_variant_that_serde_will_take_is_the_one_checked: Target {
        r#"{"id": 5000, "name": "x"}"# => Err("`x.id`: expected a number that is at most 100"),
        r#"{"id": 5000, "name": 7}"# => Err("`x.id`"),
        r#"{"id": "none", "name": "x"}"# => Err("`x.id`: unknown key; the keys here are `name`, `size`"),
        r#"{"name": "x"}"# => Ok(r#"ByName { name: "x", size: None }"#),
    }
    a_repeated_key_is_one_entry: #[arg(min_len = 2)] BTreeMap<String, u8> {
        r#"{"a": 1, "a": 2}"# => Err("at least 2 entries"),
    }
    small_floats_keep_their_digits: #[arg(default = 0.1, max = 0.1f32)] f32 {
        "null" => Ok("0.1"),
        "0.2" => Err("at most 0.1, got"),
    }
    floats_arrive_to_the_last_digit: f64 {
        "9.350000000000001" => Ok("9.350000000000001"),
    }
    the_default_of_a_small_float_field_keeps_its_digits: Tuning {
        "{}" => Ok("Tuning { rate: 0.1 }"),
    }
    lengths_count_characters: #[arg(min_len = 2, max_len = 3)] String {
        r#""ééé""# => Ok("\"ééé\""),
        r#""é""# => Err("expected a string (2 to 3 characters)"),
        "1234" => Err("2 to 3 characters"),
    }
    large_bounds_are_exact: #[arg(min = -5_000_000_000, max = 9_007_199_254_740_992)] i64 {
        "9007199254740992" => Ok("9007199254740992"),
        "9007199254740993" => Err("at most 9007199254740992"),
    }
    maps_and_sets: BTreeMap<u8, BTreeSet<u8>> {
        r#"{"1": ["2"]}"# => Ok("{1: {2}}"),
        r#"{"1": [2, "2"]}"# => Err("no repeats"),
        r#"{"a": []}"# => Err("`x.a`: this key is not allowed"),
    }
}

mod items {
    use super::*;

    #[tool]
    fn find(
        #[arg(default = "all")] q: &str,
        #[arg(default)] dry_run: bool,
        day: Option<chrono::NaiveDate>,
    ) -> String {
        format!("{q} {dry_run} {day:?}")
    }

    #[prompt]
    fn paint(colour: Colour, #[arg(max = 3)] coats: u8) -> String {
        format!("{colour:?} {coats}")
    }

    #[tool]
    async fn sum(
        #[arg(max_len = 100_000_000)] numbers: Vec<u8>,
        #[arg(max_len = 5)] _label: Option<String>,
    ) -> usize {
        numbers.len()
    }

    #[data]
    #[serde(untagged)]
    enum Knot {
        Left(Vec<Knot>),
        Right(Box<[Knot]>, Vec<Knot>),
        Up([Box<Knot>; 1]),
    }

    #[tool]
    fn untie(_knot: Knot) {}
}

#[test]
fn no_arguments_and_unrelated_keys_are_fine() {
    let server = server!(items).build().unwrap();
    let bare = request(1, "tools/call", json!({"name": "find"})).to_string();
    assert_eq!(text(&exchange(&server, &[bare])[0]), "all false None");
    assert_eq!(call(&server, "find", Value::Null).text(), "all false None");
    assert_eq!(call(&server, "find", json!({"q": "x", "toolCallId": "c1"})).text(), "x false None");
}

#[test]
fn a_misspelled_key_is_refused_with_the_one_that_was_meant() {
    let server = server!(items).build().unwrap();
    assert_eq!(
        call(&server, "find", json!({"dryrun": true})).text(),
        "Invalid arguments:\n- `dryrun`: unknown key; did you mean `dry_run`?"
    );
    assert_eq!(
        call(&server, "find", json!({"dryrun": false, "dry_run": true})).text(),
        "Invalid arguments:\n- `dryrun`: unknown key; the keys here are `q`, `dry_run`, `day`"
    );
    assert_has(call_raw(&server, "find", r#"{"q": null, "q": "b"}"#), "`q`: given twice");
}

#[test]
fn all_faults_come_at_once() {
    each_revision(&server!(items).build().unwrap(), async |client| {
        let reply =
            client.call("find", json!({"q": [], "dry_run": "maybe", "day": "soon"})).await.unwrap();
        let expected = "Invalid arguments:\n- `q`: expected a string, got []\n- `dry_run`: expected true or false, got \"maybe\"\n- `day`: expected a date such as \"2026-01-31\", got \"soon\"";
        assert_eq!((reply.is_error(), reply.text().as_str()), (true, expected));
        let failure = client.prompt("paint", json!({"coats": "4"})).await.unwrap_err();
        let expected = "Invalid arguments:\n- `coats`: expected a number that is at most 3, got 4\n- `colour`: missing; expected one of \"Red\", \"Blue\"";
        assert_eq!((failure.code, failure.message.as_str()), (-32602, expected));
    });
}

#[test]
fn one_setting_turns_repairs_off() {
    each_revision(&server!(items).strict_arguments().build().unwrap(), async |client| {
        for sent in
            [json!({"dry_run": "true"}), json!({"dry_run": null}), json!({"toolCallId": "c1"})]
        {
            assert!(client.call("find", sent).await.unwrap().is_error());
        }
        assert_eq!(
            client.prompt("paint", json!({"colour": "Red", "coats": "2"})).await.unwrap().text(),
            "Red 2"
        );
    });
}

/// Allocation stands in for time: every step of a repair or a refusal copies what it looks at.
#[test]
fn a_huge_argument_costs_in_proportion_and_gets_a_short_message() {
    let server = server!(items).build().unwrap();
    let repairs =
        |bytes: usize| format!(r#"{{"numbers": [{}1]}}"#, r#""7",      "#.repeat(bytes / 10));
    let faults = |bytes: usize| repairs(bytes).replace('7', "x");
    let one_fault =
        |bytes: usize| format!(r#"{{"numbers": [], "label": "{}"}}"#, "x".repeat(bytes));
    let keys = |bytes: usize| {
        format!(
            r#"{{{}"numbers": 0}}"#,
            (0..bytes / 64).map(|n| format!(r#""{n:058}":0,"#)).collect::<String>()
        )
    };
    for (arguments, is_error) in [
        (&repairs as &dyn Fn(usize) -> String, false),
        (&faults, true),
        (&one_fault, true),
        (&keys, true),
    ] {
        let [small, large] = [1 << 20, 10 << 20].map(|bytes| {
            let arguments = arguments(bytes);
            let mut result = Value::Null;
            let cost =
                allocation_counter::measure(|| result = call_raw(&server, "sum", &arguments));
            assert_eq!(result["isError"], is_error);
            assert!(result.to_string().len() < 3000, "{}", result.to_string().len());
            cost.bytes_total
        });
        assert!(small > 1 << 20 && large < small * 20, "{small} then {large}");
    }
}

#[test]
fn a_list_of_small_items_is_checked_and_repaired_in_little_memory() {
    let server = server!(items).build().unwrap();
    let arguments = format!(r#"{{"numbers": ["7", {}7.0]}}"#, "7,".repeat(1 << 19));
    let mut result = Value::Null;
    let cost = allocation_counter::measure(|| result = call_raw(&server, "sum", &arguments));
    assert_eq!(result["structuredContent"]["result"], (1 << 19) + 2);
    assert!(cost.bytes_max < 12 * arguments.len() as u64, "{}", cost.bytes_max);
}

#[test]
fn ambiguous_or_bottomless_nesting_is_refused_not_explored() {
    let server = server!(items).build().unwrap();
    let packed = format!("\"{}{}\"", "[".repeat(5000), "]".repeat(5000));
    for (knot, why) in [
        (format!("{}0{}", "[".repeat(55), "]".repeat(55)), "too deep or too ambiguous"),
        (packed, "expected an array"),
    ] {
        assert_has(call_raw(&server, "untie", &format!(r#"{{"knot": {knot}}}"#)), why);
    }
}

#[test]
fn a_flattened_enum_shares_the_arguments() {
    #[data]
    enum Change {
        Rename(String),
        Resize { to: u8 },
    }
    #[tool]
    fn edit(_id: u8, #[arg(flatten)] change: Change) -> Change {
        change
    }
    let reply = call(
        &server!(edit).build().unwrap(),
        "edit",
        json!({"id": 1, "Resize": {"to": "2"}, "toolCallId": "c1"}),
    );
    assert_eq!(reply.text(), r#"{"Resize":{"to":2}}"#);
}
