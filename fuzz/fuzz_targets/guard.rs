#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| agentic_loop_fuzz::guard_invariants::guard(text));
