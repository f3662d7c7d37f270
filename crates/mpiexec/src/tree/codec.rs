//! A link's messages as bytes. All that follows the agent's offer of a key is encrypted.

use std::io;

use bootstrap::control::frame::{self, Decoder};
use encryption::{Decryptor, Encryptor, Handshake, Key, OVERHEAD, Role};
use serde::Serialize;
use serde::de::DeserializeOwned;

const PROLOGUE: &[u8] = b"campion link";

#[derive(Default)]
pub struct Codec {
    /// What both ends must know: a door's password, or nothing where the remote command vouches for its streams.
    password: Key,
    /// The agent's, while it awaits the answer to its key.
    offered: Option<Handshake>,
    keys: Option<(Encryptor, Decryptor)>,
    unread: Vec<u8>,
    decoder: Decoder,
}

impl Codec {
    pub fn new(password: Key) -> Self {
        Self { password, ..Self::default() }
    }

    /// After it has sent this, an agent sends nothing until it has heard from above.
    pub fn offer(&mut self) -> Vec<u8> {
        let handshake =
            self.offered.insert(Handshake::with_secret(Role::Initiator, &self.password, PROLOGUE));
        handshake.write(&[]).expect("the first message depends on no key of the other end's")
    }

    /// The bytes that answer an agent's offer.
    pub fn accept(&mut self, offer: &[u8]) -> io::Result<Vec<u8>> {
        let mut handshake = Handshake::with_secret(Role::Responder, &self.password, PROLOGUE);
        let answer =
            handshake.read::<0>(offer).and_then(|_| handshake.write(&[])).map_err(io::Error::other)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ends_with_one_password_talk_and_only_unchanged() {
        let (mut agent, mut parent) = (Codec::new([1; 32]), Codec::new([1; 32]));
        let offer = agent.offer();
        assert!(Codec::new([2; 32]).accept(&offer).is_err());
        let order = "an order ".repeat(20_000);
        let bytes = [parent.accept(&offer).unwrap(), parent.encode(&order)].concat();
        assert!(bytes.windows(8).all(|run| run != b"an order"));
        let mut feed = |bytes| (agent.feed(bytes), agent.take::<String>().unwrap()).1;
        assert_eq!(bytes.chunks(31).filter_map(&mut feed).collect::<Vec<_>>(), [order]);
        let news = agent.encode(&7u8);
        parent.feed(&news);
        assert_eq!(parent.take().unwrap(), Some(7u8));
        parent.feed(&news);
        assert!(parent.take::<u8>().unwrap_err().to_string().contains("altered or replayed"));
    }
}
