//! A URI, and after a line break a template to match it against too.
#![no_main]

use mcpfn::{Item, Kind, Value, json};
use mcpfn_fuzz::{SERVER, feed};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (uri, template) = input.split_once('\n').unwrap_or((input, ""));
    let added =
        SERVER.add(Item::resource(template, |_, all: Value| async move { Ok(all.to_string()) }));
    let read =
        json!({"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": uri}});
    assert_eq!(feed(&SERVER, read.to_string().as_bytes()), 1);
    assert!(added.is_err() || SERVER.remove(Kind::Resource, template));
});
