//! The messages between ranks, agents and the root launcher.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mpiexec::fuzz::control(bytes));
