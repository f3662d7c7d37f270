//! Check mode's file of suppressions.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| _ = engine::check::Suppressions::parse(text));
