//! Addresses, handshakes, stream records, and libfabric's notes, packets and tickets.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| transport::network::fuzz::wire(bytes));
