#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| agentic_loop_fuzz::invariants::goal_file(text));
