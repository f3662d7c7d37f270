//! Carries a secret through a channel that others may read, such as another launcher's key-value store.

pub use encryption::keyed_hash;
use encryption::{Handshake, Key, Role};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::random;

pub type PublicKey = Key;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sealed(Vec<u8>);

pub struct Recipient {
    private: Key,
    pub key: PublicKey,
}

impl Recipient {
    pub fn new() -> Result<Self> {
        random().map(Self::from_seed)
    }

    /// All who know the seed are the same recipient.
    pub fn from_seed(private: Key) -> Self {
        Self { private, key: encryption::public_key(&private) }
    }

    pub fn open(&self, sealed: &Sealed) -> Result<Key> {
        Handshake::one_way(Role::Responder, &self.private).read(&sealed.0).context("cannot open a secret")
    }
}

pub fn seal(secret: &Key, to: &PublicKey) -> Result<Sealed> {
    Handshake::one_way(Role::Initiator, to).write(secret).map(Sealed).context("cannot seal a secret")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recipient_opens_a_secret() {
        let (secret, recipient) = (random().unwrap(), Recipient::new().unwrap());
        let sealed = seal(&secret, &recipient.key).unwrap();
        assert!(sealed.0.windows(32).all(|run| run != secret));
        assert_eq!(recipient.open(&sealed).unwrap(), secret);
        assert!(Recipient::new().unwrap().open(&sealed).is_err());
    }
}
