//! Addresses, handshakes, records and packets.
#![no_main]

#[path = "../../crates/transport/tests/networks/invariants.rs"]
mod invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| invariants::wire(bytes));
