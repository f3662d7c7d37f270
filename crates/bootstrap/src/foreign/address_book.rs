//! Every rank's network address, copied out of the launcher's store once for each host.
//!
//! Asking later is not safe: a PMIx server can wait for ever for the values of a rank that has left.

use std::io;
use std::os::fd::AsFd;

use os::{Mapping, SharedMemory};

use super::store::Store;
use crate::error::{Error, Result};

/// For each rank: the length of its address in two bytes, and then the address.
const ENTRY: usize = 1024;

pub fn create(ranks: usize) -> io::Result<SharedMemory> {
    SharedMemory::create(c"campion-addresses", ranks * ENTRY)
}

pub struct AddressBook {
    memory: Mapping,
    ranks: u32,
}

impl AddressBook {
    pub fn open(shared: SharedMemory, ranks: u32) -> io::Result<Self> {
        Ok(Self { memory: Mapping::sized(shared.as_fd(), ranks as usize * ENTRY)?, ranks })
    }

    fn entry(&self, rank: u32) -> *mut [u8; ENTRY] {
        assert!(rank < self.ranks);
        self.memory.base().cast::<[u8; ENTRY]>().wrapping_add(rank as usize)
    }

    /// All ranks call it, one on each host as the `scribe`.
    pub fn gather(&self, store: &mut dyn Store, rank: u32, scribe: bool, address: &[u8]) -> Result<()> {
        store.write(rank, "address", &address)?;
        store.fence()?;
        for rank in (0..self.ranks).filter(|_| scribe) {
            let address: Vec<u8> = store.read(rank, "address")?;
            let bytes = [&(address.len() as u16).to_ne_bytes()[..], &address].concat();
            // SAFETY: no other rank reads it before the next fence.
            let room = unsafe { &mut *self.entry(rank) }.get_mut(..bytes.len());
            room.ok_or_else(|| Error(format!("rank {rank}'s address is too long")))?.copy_from_slice(&bytes);
        }
        store.fence()
    }

    pub fn of(&self, rank: u32) -> Vec<u8> {
        // SAFETY: nothing writes it after `gather`.
        let [first, second, rest @ ..] = unsafe { &*self.entry(rank) };
        rest[..u16::from_ne_bytes([*first, *second]).into()].to_vec()
    }
}
