//! `registry`, `bundle` and declared variables.

use mcpfn::{EnvVar, Value, json};

use crate::support::process::example;
use crate::support::*;

const SECRET: &str = "the-value-of-the-key";

struct Run {
    succeeded: bool,
    out: String,
    err: String,
}

fn shipped(words: &[&str], key: &str) -> Run {
    let mut program = example("fixture");
    let output = program.env("FIXTURE_PART", "shipped").env("WEATHER_KEY", key).args(words);
    let output = output.output().unwrap();
    Run {
        succeeded: output.status.success(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

#[test]
fn registry_describes_the_package_the_url_and_the_variables() {
    let words =
        ["registry", "--name", "com.example/a", "--cargo", "--public-url", "https://example.com"];
    let run = shipped(&words, SECRET);
    let document: Value = run.out.parse().unwrap();
    assert_eq!(document["description"], "Gives the weather.");
    let remote = json!({"type": "streamable-http", "url": "https://example.com/mcp"});
    assert_eq!(document["remotes"], json!([remote]));
    let package = &document["packages"][0];
    assert_eq!([&package["registryType"], &package["identifier"]], ["cargo", "mcpfn-tests"]);
    let variables = json!([
        {"name": "WEATHER_KEY", "description": "Your key.", "isRequired": true, "isSecret": true},
        {"name": "WEATHER_CITY", "description": "A city.", "isRequired": false, "isSecret": false},
    ]);
    assert_eq!(package["environmentVariables"], variables);
    assert_has(&run.err, "`mcp-name: com.example/a`");
    assert!(run.succeeded && !run.out.contains(SECRET) && !run.err.contains(SECRET));
}

#[test]
fn registry_lists_only_what_is_named() {
    let listed = |flags: &[&str]| {
        let run = shipped(&[&["registry", "--name", "a/b"], flags].concat(), "");
        assert_eq!(run.err, "");
        let document: Value = run.out.parse().unwrap();
        let all = document["packages"].as_array()?.iter();
        Some(Value::from_iter(all.map(|one| json!([one["registryType"], one["identifier"]]))))
    };
    assert_eq!(
        listed(&["--npm", "@a/b", "--pypi", "b"]),
        Some(json!([["npm", "@a/b"], ["pypi", "b"]]))
    );
    assert_eq!(listed(&["--public-url", "https://example.com"]), None);
}

#[test]
fn config_for_dev_names_the_package_and_the_example() {
    let entry: Value = shipped(&["config", "cursor", "--dev"], "").out.parse().unwrap();
    let manifest = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
    let entry = entry["mcpServers"].as_object().unwrap().values().next().unwrap();
    assert_eq!(entry["args"], json!(["dev", "--manifest-path", manifest, "--example", "fixture"]));
}

#[test]
fn registry_refuses_what_the_registry_would() {
    let cases: [(&[&str], _); 4] = [
        (&["--name", "a/b"], "--npm PACKAGE"),
        (&["--name", "weather"], "io.github.USER/weather"),
        (&["--name", "a/b/c"], "io.github.USER/weather"),
        (&["--name", "a/b", "--public-url", "http://localhost:8000"], "public HTTPS URL"),
    ];
    for (flags, why) in cases {
        let run = shipped(&[&["registry"], flags].concat(), "");
        assert!(!run.succeeded && run.out.is_empty());
        assert_has(&run.err, why);
    }
    let undescribed = example("fixture").args(["registry", "--name", "a/b"]).output().unwrap();
    assert_has(String::from_utf8_lossy(&undescribed.stderr), "add `description` to Cargo.toml");
}

#[test]
fn a_required_variable_is_needed_only_to_run() {
    assert!(shipped(&["list"], "").succeeded);
    assert_has(shipped(&["config", "codex"], "").err, "The server needs WEATHER_KEY: Your key.");
    for words in [&[][..], &["call", "key"]] {
        let run = shipped(words, " ");
        assert!(!run.succeeded && !run.err.contains("WEATHER_CITY"));
        assert_has(&run.err, "WEATHER_KEY: Your key.");
    }
    assert_eq!(shipped(&["call", "key"], SECRET).out.trim(), SECRET);
}

#[test]
fn a_value_in_place_of_a_name_is_refused_and_not_repeated() {
    let builder = mcpfn::Builder::new("a", "1").dynamic().env(EnvVar::optional("KEY=s3cret", ""));
    let error = builder.build().err().unwrap().to_string();
    assert!(error.contains("name alone") && !error.contains("s3cret"), "{error}");
}
