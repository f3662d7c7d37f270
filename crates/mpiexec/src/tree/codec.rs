//! A link's messages as bytes. All that follows the agent's hello is encrypted, since srun's streams are not.

use std::io;

use bootstrap::control::frame::{self, Decoder};
use encryption::{Decryptor, Encryptor, Handshake, Key, OVERHEAD, Role};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Default)]
pub struct Codec {
    /// The agent's, while it awaits the answer to its key.
    offered: Option<Handshake>,
    keys: Option<(Encryptor, Decryptor)>,
    unread: Vec<u8>,
    decoder: Decoder,
}

impl Codec {
    /// The key for an agent's hello, after which it sends nothing until it has heard from above.
    pub fn offer(&mut self) -> Key {
        let message = self.offered.insert(Handshake::anonymous(Role::Initiator)).write(&[]);
        message.ok().and_then(|it| it.try_into().ok()).expect("the first message is a key")
    }

    /// The bytes that answer an agent's key.
    pub fn accept(&mut self, key: &Key) -> io::Result<Vec<u8>> {
        let mut handshake = Handshake::anonymous(Role::Responder);
        let answer = handshake.read::<0>(key).and_then(|_| handshake.write(&[])).map_err(io::Error::other)?;
        (self.keys, self.decoder) = (Some(handshake.finish()), Decoder::default());
        Ok(answer)
    }

    pub fn encode(&mut self, message: &impl Serialize) -> Vec<u8> {
        let plain = frame::encode(message);
        self.keys.as_mut().map(|keys| keys.0.records_of(&plain)).unwrap_or(plain)
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
    }

    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let mut used = 0;
        if let Some(mut handshake) = self.offered.take_if(|_| self.unread.len() >= Handshake::OVERHEAD) {
            used = Handshake::OVERHEAD;
            handshake.read::<0>(&self.unread[..used]).map_err(io::Error::other)?;
            self.keys = Some(handshake.finish());
        }
        if let Some((_, decryptor)) = &mut self.keys {
            while let Some(plain) = decryptor.decrypt(&mut self.unread[used..]).map_err(io::Error::other)? {
                self.decoder.feed(plain);
                used += OVERHEAD + plain.len();
            }
            self.unread.drain(..used);
        } else if self.offered.is_none() {
            self.decoder.feed(&std::mem::take(&mut self.unread));
        }
        self.decoder.take()
    }
}
