//! An agent's payloads: in memory within its budget, and past that in its spill file. Results have a second
//! such budget, since those that are kept must not take the room that tasks need to go on.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use crate::spill::Spill;
use crate::task::{Key, Payload};

/// The allocator gives long buffers back to the kernel, and fresh pages cost several times a copy. So a few
/// are kept.
const SPARES: usize = 4;
const SPARE_SIZES: RangeInclusive<usize> = 64 << 10..=2 << 20;

enum Kept {
    Memory(Payload),
    Spilled(Range<u64>),
}

pub struct Store {
    kept: BTreeMap<Key, Kept>,
    budget: u64,
    /// Of payloads, and of results.
    in_memory: [u64; 2],
    spares: Vec<Vec<u8>>,
    pub peak_memory: u64,
    pub spill: Option<Spill>,
}

impl Store {
    pub fn new(budget: u64, spill: Option<Spill>) -> Self {
        Self { kept: BTreeMap::new(), budget, in_memory: [0; 2], spares: Vec::new(), peak_memory: 0, spill }
    }

    fn fits_in_memory(&self, len: u64, is_result: bool) -> bool {
        len <= self.budget.saturating_sub(self.in_memory[usize::from(is_result)])
    }

    /// For a payload.
    pub fn has_room(&self, len: u64) -> bool {
        self.fits_in_memory(len, false) || self.spill.as_ref().is_some_and(|spill| spill.has_room(len))
    }

    /// Says whether there was room. What the program waits for stays in memory in any case, and so does a
    /// result that cannot be spilled.
    pub fn put(&mut self, key: Key, payload: &Payload, is_awaited: bool) -> bool {
        let len = payload.len() as u64;
        if !is_awaited && !self.fits_in_memory(len, key.is_result()) {
            let may_spill = |spill: &&mut Spill| !key.is_result() || spill.is_unlimited();
            if let Some(extent) = self.spill.as_mut().filter(may_spill).and_then(|it| it.write(payload)) {
                self.kept.insert(key, Kept::Spilled(extent));
                return true;
            } else if !key.is_result() {
                return false;
            }
        }
        self.in_memory[usize::from(key.is_result())] += len;
        self.peak_memory = self.peak_memory.max(self.in_memory.iter().sum());
        self.kept.insert(key, Kept::Memory(payload.clone()));
        true
    }

    /// Gives nothing if the payload is not here, or cannot be read back.
    pub fn get(&mut self, key: Key) -> Option<Payload> {
        match self.kept.get(&key)? {
            Kept::Memory(payload) => Some(payload.clone()),
            Kept::Spilled(extent) => self.spill.as_mut()?.read(extent).map(Arc::new),
        }
    }

    pub fn remove(&mut self, key: Key) {
        match (self.kept.remove(&key), &mut self.spill) {
            (Some(Kept::Memory(payload)), _) => {
                self.in_memory[usize::from(key.is_result())] -= payload.len() as u64;
                self.spares
                    .extend(Arc::into_inner(payload).filter(|it| SPARE_SIZES.contains(&it.capacity())));
                self.spares.drain(..self.spares.len().saturating_sub(SPARES));
            }
            (Some(Kept::Spilled(extent)), Some(spill)) => spill.free(extent),
            _ => {}
        }
    }

    /// Gives a buffer with no room if none fits.
    pub fn take_spare(&mut self, len: usize) -> Vec<u8> {
        let place = self.spares.iter().rposition(|spare| (len..=len + len / 8).contains(&spare.capacity()));
        let mut spare = place.map(|place| self.spares.remove(place)).unwrap_or_default();
        spare.clear();
        spare
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }
}
