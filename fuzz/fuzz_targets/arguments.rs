//! The members of a tool's arguments.
#![no_main]

libfuzzer_sys::fuzz_target!(|members: &str| {
    let start =
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"#;
    mcpfn_fuzz::feed(&mcpfn_fuzz::SERVER, [start, members, "}}}"].concat().as_bytes());
});
