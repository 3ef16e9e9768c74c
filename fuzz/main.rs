//! The entry point for libFuzzer. Run by `fuzz/run`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| mcp_operator::fuzz(input));
