#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tunedb_fuzz::files(input));
