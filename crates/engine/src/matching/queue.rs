//! A first-in first-out queue that is searched by key: by a scan while it is short or its head
//! matches, and by hash indexes, built only when needed, once it is long.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

const SHORT: usize = 16;
const END: usize = usize::MAX;

struct Entry<T> {
    key: u64,
    /// Rises along the queue.
    ticket: u64,
    /// `None` once taken from the middle.
    item: Option<T>,
}

/// Chains of the positions whose keys are equal once the `wild` bits are set.
struct Index {
    wild: u64,
    /// The first and last position of each chain.
    chains: FxHashMap<u64, (usize, usize)>,
    /// The next position in its chain, for each position from `start` on.
    next: Vec<usize>,
    start: usize,
}

pub struct Queue<T> {
    entries: VecDeque<Entry<T>>,
    /// The position of the first entry, which is always live.
    base: usize,
    live: usize,
    tickets: u64,
    indexes: Vec<Index>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), base: 0, live: 0, tickets: 0, indexes: Vec::new() }
    }
}

impl<T> Queue<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.live
    }

    /// Appends an item, and returns the ticket by which it can be found again.
    #[inline]
    pub fn push(&mut self, key: u64, item: T) -> u64 {
        self.tickets += 1;
        self.live += 1;
        self.entries.push_back(Entry { key, ticket: self.tickets, item: Some(item) });
        self.tickets
    }

    /// The place of the oldest entry whose key passes `matches`. Those must be exactly the keys for
    /// which `key | wild == value` holds for one of the `lookups`.
    #[inline]
    pub fn find(&mut self, matches: impl Fn(u64) -> bool, lookups: &[(u64, u64)]) -> Option<usize> {
        if matches(self.entries.front()?.key) {
            Some(0)
        } else if self.entries.len() <= SHORT {
            self.entries.iter().position(|entry| matches(entry.key) && entry.item.is_some())
        } else {
            lookups.iter().filter_map(|&(wild, value)| self.look_up(wild, value)).min()
        }
    }

    fn look_up(&mut self, wild: u64, value: u64) -> Option<usize> {
        let Self { entries, base, indexes, .. } = self;
        // An index that mostly describes entries long gone is cheaper to build again.
        indexes
            .retain(|index| *base - index.start <= entries.len() && *base <= index.start + index.next.len());
        let known = indexes.iter().position(|index| index.wild == wild).unwrap_or_else(|| {
            let chains = FxHashMap::with_capacity_and_hasher(entries.len(), Default::default());
            indexes.push(Index { wild, chains, next: Vec::with_capacity(entries.len()), start: *base });
            indexes.len() - 1
        });
        let Index { chains, next, start, .. } = &mut indexes[known];
        for position in *start + next.len()..*base + entries.len() {
            next.push(END);
            let entry = &entries[position - *base];
            if entry.item.is_some() {
                let chain = chains.entry(entry.key | wild).or_insert((END, position));
                if chain.0 == END {
                    chain.0 = position;
                } else {
                    next[chain.1 - *start] = position;
                }
                chain.1 = position;
            }
        }
        let first = &mut chains.get_mut(&value)?.0;
        while *first != END {
            match first.checked_sub(*base) {
                Some(place) if entries[place].item.is_some() => return Some(place),
                _ => *first = next[*first - *start],
            }
        }
        None
    }

    /// The tickets of the items that are `wanted`.
    pub fn tickets(&self, wanted: impl Fn(&T) -> bool) -> Vec<u64> {
        self.entries
            .iter()
            .filter(|entry| entry.item.as_ref().is_some_and(&wanted))
            .map(|entry| entry.ticket)
            .collect()
    }

    pub fn find_ticket(&self, ticket: u64) -> Option<usize> {
        self.entries.binary_search_by_key(&ticket, |entry| entry.ticket).ok()
    }

    /// The live entries, oldest first, each with its place and key.
    pub fn iter(&self) -> impl Iterator<Item = (usize, u64, &T)> {
        self.entries
            .iter()
            .enumerate()
            .filter_map(|(place, entry)| Some((place, entry.key, entry.item.as_ref()?)))
    }

    pub fn key(&self, place: usize) -> u64 {
        self.entries[place].key
    }

    pub fn get_mut(&mut self, place: usize) -> Option<&mut T> {
        self.entries.get_mut(place)?.item.as_mut()
    }

    pub fn get(&self, place: usize) -> Option<&T> {
        self.entries.get(place)?.item.as_ref()
    }

    #[inline]
    pub fn take(&mut self, place: usize) -> Option<T> {
        let item = if place == 0 {
            self.base += 1;
            self.entries.pop_front()?.item?
        } else {
            self.entries.get_mut(place)?.item.take()?
        };
        self.live -= 1;
        if self.live != self.entries.len() || !self.indexes.is_empty() {
            self.tidy();
        }
        Some(item)
    }

    fn tidy(&mut self) {
        while self.entries.front().is_some_and(|entry| entry.item.is_none()) {
            self.entries.pop_front();
            self.base += 1;
        }
        if self.live == 0 || self.entries.len() > 4 * self.live + SHORT {
            self.entries.retain(|entry| entry.item.is_some());
            self.indexes.clear();
        }
        while self.indexes.is_empty() && self.entries.back().is_some_and(|entry| entry.item.is_none()) {
            self.entries.pop_back();
        }
    }
}
