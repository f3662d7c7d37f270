//! A set of ids, in which neighbours take a bit each.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ids(BTreeMap<u64, u64>);

impl Ids {
    pub fn contains(&self, id: u64) -> bool {
        self.0.get(&(id / 64)).is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    /// Says whether it is new.
    pub fn insert(&mut self, id: u64) -> bool {
        let word = self.0.entry(id / 64).or_default();
        std::mem::replace(word, *word | 1 << (id % 64)) != *word
    }

    pub fn pop_first(&mut self) -> Option<u64> {
        let mut first = self.0.first_entry()?;
        let (id, word) = (first.key() * 64 + u64::from(first.get().trailing_zeros()), first.get_mut());
        *word &= *word - 1;
        if *word == 0 {
            first.remove();
        }
        Some(id)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
