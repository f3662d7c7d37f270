//! An agent's payloads: in memory within its budget, and past that in its spill file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::spill::Spill;
use crate::task::{Key, Payload};

enum Kept {
    Memory(Payload),
    Spilled(Range<u64>),
}

pub struct Store {
    kept: BTreeMap<Key, Kept>,
    budget: u64,
    in_memory: u64,
    pub peak_memory: u64,
    pub spill: Option<Spill>,
}

impl Store {
    pub fn new(budget: u64, spill: Option<Spill>) -> Self {
        Self { kept: BTreeMap::new(), budget, in_memory: 0, peak_memory: 0, spill }
    }

    fn fits_in_memory(&self, len: u64) -> bool {
        len <= self.budget.saturating_sub(self.in_memory)
    }

    pub fn has_room(&self, len: u64) -> bool {
        self.fits_in_memory(len) || self.spill.as_ref().is_some_and(|spill| spill.has_room(len))
    }

    /// Says whether there was room. A payload that is about to run stays in memory in any case.
    pub fn put(&mut self, key: Key, payload: &Payload, about_to_run: bool) -> bool {
        let len = payload.len() as u64;
        let kept = if about_to_run || self.fits_in_memory(len) {
            self.in_memory += len;
            self.peak_memory = self.peak_memory.max(self.in_memory);
            Some(Kept::Memory(payload.clone()))
        } else {
            self.spill.as_mut().and_then(|spill| spill.write(payload)).map(Kept::Spilled)
        };
        kept.map(|kept| self.kept.insert(key, kept)).is_some()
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
            (Some(Kept::Memory(payload)), _) => self.in_memory -= payload.len() as u64,
            (Some(Kept::Spilled(extent)), Some(spill)) => spill.free(extent),
            _ => {}
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }
}
