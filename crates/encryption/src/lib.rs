//! The Noise protocol with X25519, AES-256-GCM and SHA-256, by `snow`. Nothing here does I/O.
#![forbid(unsafe_code)]

mod gcm;
mod handshake;
mod record;

use hmac::{Hmac, KeyInit, Mac};

pub use handshake::{Handshake, Role, public_key};
pub use record::{Decryptor, Encryptor, HEADER, OVERHEAD, RECORD_LIMIT};

/// A secret, or either half of a key pair.
pub type Key = [u8; 32];

/// The length of the tag that authenticates a message.
pub const TAG: usize = 16;

/// Bytes are not what a holder of the key sent at this point of the stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Forged;

impl std::fmt::Display for Forged {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("bytes were altered or replayed on the way")
    }
}

impl std::error::Error for Forged {}

/// HMAC-SHA-256, to derive one key from another.
pub fn keyed_hash(key: &[u8], message: &[u8]) -> Key {
    let hash = Hmac::<sha2::Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    hash.chain_update(message).finalize().into_bytes().into()
}
