//! Serde values, as the Rust API sends them.
#![no_main]

use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = campion::decode::<Vec<Result<Option<(char, i128)>, String>>>(bytes, 0);
    let Ok(value) = campion::decode::<Value>(bytes, 0) else { return };
    assert_eq!(campion::decode(&campion::encode(&value).unwrap(), 0), Ok(value));
});
