//! One file of a task pool's journal.
#![no_main]

// A header that is right lets every input reach the records.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    pool::fuzz_journal(bytes);
    pool::fuzz_journal(&[b"CAMPPOOL\x01\0\0\0\0\0\0\0", bytes].concat());
});
