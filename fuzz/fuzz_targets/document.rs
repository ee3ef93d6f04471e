#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| agentic_loop_fuzz::invariants::document(bytes));
