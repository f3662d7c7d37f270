//! Posted receives, oldest first. They are scanned while they are few or the oldest matches. Past that they
//! get a hash index.

use super::index::Index;
use super::key::Key;

const SHORT: usize = 16;
/// So many taken entries may stay, beside a quarter as many as are live, before new memory is touched.
const SPARE: usize = 256;

struct Entry<T> {
    key: Key,
    /// Rises along the queue.
    ticket: u64,
    /// `None` once taken.
    item: Option<T>,
}

/// A *position* holds until the next `push` or `take`.
#[derive(Default)]
pub struct Posted<T> {
    entries: Vec<Entry<T>>,
    /// No live entry lies before this position.
    first: usize,
    /// Nor does one before this position take this message, so a stream passes other receives only once.
    resume: (Key, usize),
    live: usize,
    tickets: u64,
    /// Every bit that is set in a live key, and perhaps more.
    bits_seen: u64,
    index: Index,
}

impl<T: Copy> Posted<T> {
    pub fn len(&self) -> usize {
        self.live
    }

    /// Appends a receive, and returns the ticket by which it can be removed.
    #[inline(always)]
    pub fn push(&mut self, key: Key, item: T) -> u64 {
        if self.entries.len() > self.live + self.live / 4 + SPARE {
            self.compact();
        }
        (self.tickets, self.live, self.bits_seen) = (self.tickets + 1, self.live + 1, self.bits_seen | key.0);
        self.entries.push(Entry { key, ticket: self.tickets, item: Some(item) });
        self.tickets
    }

    /// The position of the oldest receive that takes a message, and that receive's key.
    #[inline(always)]
    pub fn find(&mut self, message: Key) -> Option<(usize, Key)> {
        let start = if message == self.resume.0 { self.resume.1 } else { self.first };
        let oldest = self.entries.get(start)?;
        if oldest.item.is_some() && oldest.key.accepts(message) {
            return Some((start, oldest.key));
        }
        let found = self.search(message);
        self.resume = (message, found.unwrap_or(self.entries.len()));
        found.map(|position| (position, self.entries[position].key))
    }

    #[inline(never)]
    fn search(&mut self, message: Key) -> Option<usize> {
        let Self { entries, first, index, bits_seen, .. } = self;
        *first += entries[*first..].iter().take_while(|entry| entry.item.is_none()).count();
        if entries.get(*first).is_some_and(|oldest| oldest.key.accepts(message)) {
            return Some(*first);
        }
        let key_at = |at: usize| entries[at].item.map(|_| entries[at].key);
        if entries.len() - *first <= SHORT {
            return (*first..entries.len()).find(|&at| key_at(at).is_some_and(|it| it.accepts(message)));
        }
        index.cover(*first..entries.len(), key_at);
        let seen = Key(*bits_seen).wildcards();
        let kinds = (0..=seen).filter(|wildcards| wildcards & !seen == 0);
        kinds.filter_map(|wildcards| index.first(message.with(wildcards), key_at)).min()
    }

    #[inline(always)]
    pub fn take(&mut self, position: usize) -> Option<T> {
        let item = self.entries.get_mut(position)?.item.take()?;
        self.live -= 1;
        self.resume.1 += usize::from(position == self.resume.1);
        if self.live == 0 {
            self.entries.clear();
            (self.first, self.resume.1, self.bits_seen) = (0, 0, 0);
            self.index.clear();
        } else if position == self.first {
            self.first += 1;
        } else if position + 1 == self.entries.len() && self.index.is_clear() {
            self.entries.pop();
            self.resume.1 = self.resume.1.min(position);
        }
        Some(item)
    }

    /// Takes the oldest receive that takes a message.
    #[inline(always)]
    pub fn take_for(&mut self, message: Key) -> Option<T> {
        let (position, _) = self.find(message)?;
        self.take(position)
    }

    pub fn remove(&mut self, ticket: u64) -> Option<T> {
        self.take(self.entries.binary_search_by_key(&ticket, |entry| entry.ticket).ok()?)
    }

    #[inline(never)]
    fn compact(&mut self) {
        self.entries.retain(|entry| entry.item.is_some());
        (self.first, self.resume.1) = (0, 0);
        self.bits_seen = self.entries.iter().fold(0, |bits, entry| bits | entry.key.0);
        self.index.clear();
    }
}
