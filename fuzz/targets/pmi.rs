//! A PMI server's replies, in both wire formats.
#![no_main]

use bootstrap::foreign::pmi::{Fields, Version};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for version in [Version::One, Version::Two] {
        let mut rest = bytes;
        while let Ok(fields) = Fields::read(version, &mut rest) {
            assert!(fields.get("value").is_none_or(|value| value.len() < bytes.len()));
        }
    }
});
