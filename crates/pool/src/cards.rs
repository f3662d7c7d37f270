//! Cards, by which agents of different jobs reach each other. A card holds its job's secret, masked
//! by a secret of the pool's so that it never crosses the network in the clear.

use bootstrap::seal::keyed_hash;
use engine::{Contact, Engine, PeerId};

use crate::protocol::Card;
use crate::task::Who;
use crate::{Error, Result};

/// What an agent must know to take part in a pool.
#[derive(Clone, Copy)]
pub struct Pass {
    pub key: u64,
    pub secret: [u8; 32],
}

fn derive(secret: &[u8; 32], purpose: &[u8], number: u64) -> [u8; 32] {
    keyed_hash(secret, &[purpose, &number.to_le_bytes()].concat())
}

pub fn who_is(engine: &Engine, peer: PeerId) -> Who {
    let process = engine.process(peer);
    Who { job: process.job, rank: process.rank }
}

pub fn contact_of(engine: &Engine, peer: PeerId) -> Result<Contact> {
    let unknown = || Error::Other("a process of another job has left no address for the pool".to_owned());
    engine.contact_of(peer)?.ok_or_else(unknown)
}

impl Pass {
    /// Founders all know the secret of the first one's job.
    pub fn of_founders(engine: &Engine, key: u64, first: PeerId) -> Result<Self> {
        let of_this_job = first < engine.job().size;
        let secret = if of_this_job { engine.job().secret } else { contact_of(engine, first)?.secret };
        Ok(Self { key, secret: derive(&secret, b"campion pool", key) })
    }

    fn mask(&self, secret: &[u8; 32], owner: Who) -> [u8; 32] {
        let pad = derive(&self.secret, b"campion card", owner.job);
        std::array::from_fn(|index| secret[index] ^ pad[index])
    }

    pub fn write_card(&self, owner: Who, contact: &Contact) -> Card {
        [&self.mask(&contact.secret, owner)[..], &contact.address].concat().into()
    }

    pub fn read_card(&self, owner: Who, card: &Card) -> Option<Contact> {
        let (masked, address) = card.split_first_chunk()?;
        Some(Contact { address: address.into(), secret: self.mask(masked, owner) })
    }
}
