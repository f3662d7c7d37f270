//! Carries the job's secret through a channel that others may read, such as srun's streams or
//! another launcher's key-value store: X25519 with a new key for each secret, hashed into a pad.

use ed25519_compact::x25519;
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::error::{Context, Result};
use crate::random;

pub type PublicKey = [u8; 32];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sealed {
    sender: PublicKey,
    masked: [u8; 32],
}

pub struct Recipient {
    private: x25519::SecretKey,
    pub key: PublicKey,
}

impl Recipient {
    pub fn new() -> Result<Self> {
        Self::from_seed(random()?)
    }

    /// All who know the seed are the same recipient.
    pub fn from_seed(seed: [u8; 32]) -> Result<Self> {
        let private = x25519::SecretKey::new(seed);
        let key = *private.recover_public_key().context("cannot make a key")?;
        Ok(Self { private, key })
    }

    pub fn open(&self, sealed: &Sealed) -> Result<[u8; 32]> {
        self.mask(&sealed.masked, &sealed.sender)
    }

    fn mask(&self, bytes: &[u8; 32], other: &PublicKey) -> Result<[u8; 32]> {
        let shared = x25519::PublicKey::new(*other).dh(&self.private).context("a key is damaged")?;
        let pad = keyed_hash(&*shared, b"campion job secret");
        Ok(std::array::from_fn(|index| bytes[index] ^ pad[index]))
    }
}

pub fn keyed_hash(key: &[u8], message: &[u8]) -> [u8; 32] {
    let hash = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes keys of any length");
    hash.chain_update(message).finalize().into_bytes().into()
}

pub fn seal(secret: &[u8; 32], to: &PublicKey) -> Result<Sealed> {
    let sender = Recipient::new()?;
    Ok(Sealed { sender: sender.key, masked: sender.mask(secret, to)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recipient_opens_a_secret() {
        let (secret, recipient) = (random().unwrap(), Recipient::new().unwrap());
        let sealed = seal(&secret, &recipient.key).unwrap();
        assert_ne!(sealed.masked, secret);
        assert_eq!(recipient.open(&sealed).unwrap(), secret);
        assert_ne!(Recipient::new().unwrap().open(&sealed).unwrap(), secret);
    }
}
