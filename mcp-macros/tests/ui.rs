//! Each mistake gives one error, at the offending token, that names the fix.
//! After a change to a message, or a new Rust, run with `TRYBUILD=overwrite` and read the diff.

#[test]
fn mistakes() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
