//! Any bytes, as a client's whole input.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    mcpfn_fuzz::feed(&mcpfn_fuzz::SERVER, input);
});
