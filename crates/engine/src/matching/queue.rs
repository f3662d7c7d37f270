//! A first-in first-out queue that is searched by key: by a scan while it is short or its head
//! matches, and by hash indexes, built only when needed, once it is long.

use super::index::Index;

const SHORT: usize = 16;
/// So many taken entries may stay, beside a quarter as many as are live, before new memory is touched.
const SPARE: usize = 256;

struct Entry<T> {
    key: u64,
    /// Never falls along the queue. An inserted entry repeats an earlier one's.
    ticket: u64,
    /// `None` once taken.
    item: Option<T>,
}

impl<T> Entry<T> {
    #[inline(always)]
    fn live_key(&self) -> Option<u64> {
        self.item.as_ref().map(|_| self.key)
    }

    #[inline(always)]
    fn give_to<C: Claims<T>>(&mut self, claims: &mut C, claim: (u64, C::Claim)) -> bool {
        let Some(item) = &self.item else { return false };
        claims.settle(claim, item, true).then(|| self.item = None).is_some()
    }
}

/// A series of claims on a queue's items, each with a key.
pub trait Claims<T> {
    type Claim: Copy;

    /// The same one, until it is settled.
    fn next(&self) -> Option<(u64, Self::Claim)>;

    /// Says whether the claim takes the item. `is_exact` promises that the item has the claim's own key.
    fn settle(&mut self, claim: (u64, Self::Claim), item: &T, is_exact: bool) -> bool;
}

/// A *place* counts from the oldest live entry, and holds until the next `take`.
pub struct Queue<T> {
    entries: Vec<Entry<T>>,
    /// The position of the oldest live entry.
    first: usize,
    live: usize,
    tickets: u64,
    bits_seen: u64,
    /// Whether an index describes `entries`. The indexes keep their memory when none does.
    indexed: bool,
    indexes: Vec<Index>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            first: 0,
            live: 0,
            tickets: 0,
            bits_seen: 0,
            indexed: false,
            indexes: Vec::new(),
        }
    }
}

impl<T> Queue<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.live
    }

    /// Appends an item, and returns the ticket by which it can be found again.
    #[inline(always)]
    pub fn push(&mut self, key: u64, item: T) -> u64 {
        if !self.has_room() || self.entries.len() > self.live + self.live / 4 + SPARE {
            self.make_room();
        }
        self.append(key, item)
    }

    /// Puts an item before the first that `is_later`. It cannot be found by a ticket.
    pub fn insert(&mut self, key: u64, item: T, is_later: impl Fn(&T) -> bool) {
        let place = self.rest().iter().position(|entry| entry.item.as_ref().is_some_and(&is_later));
        let position = place.map_or(self.entries.len(), |place| self.first + place);
        match position.checked_sub(1).map(|before| &mut self.entries[before]) {
            Some(taken @ Entry { item: None, .. }) => {
                (taken.key, taken.item) = (key, Some(item));
                self.first = self.first.min(position - 1);
            }
            before => {
                let ticket = before.map_or(0, |entry| entry.ticket);
                self.entries.insert(position, Entry { key, ticket, item: Some(item) });
            }
        }
        (self.live, self.bits_seen) = (self.live + 1, self.bits_seen | key);
        self.drop_indexes();
    }

    /// As `push`, unless that would allocate.
    #[inline(always)]
    pub fn try_push(&mut self, key: u64, item: T) -> Option<u64> {
        self.has_room().then(|| self.append(key, item))
    }

    #[inline(always)]
    fn append(&mut self, key: u64, item: T) -> u64 {
        let ticket = self.tickets + 1;
        self.entries.push(Entry { key, ticket, item: Some(item) });
        (self.tickets, self.live, self.bits_seen) = (ticket, self.live + 1, self.bits_seen | key);
        ticket
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.entries.len() != self.entries.capacity()
    }

    /// Every bit that is set in a live key, and perhaps more.
    pub fn bits_seen(&self) -> u64 {
        self.bits_seen
    }

    fn rest(&self) -> &[Entry<T>] {
        &self.entries[self.first..]
    }

    /// The place of the oldest entry whose key passes `matches`. Those must be exactly the keys for
    /// which `key | wild` is one of `values`.
    #[inline(always)]
    pub fn find(&mut self, matches: impl Fn(u64) -> bool, wild: u64, values: &[u64]) -> Option<usize> {
        let rest = self.rest();
        if matches(rest.first()?.key) {
            return Some(0);
        }
        if rest.len() <= SHORT {
            return rest.iter().position(|entry| matches(entry.key) && entry.item.is_some());
        }
        self.indexed = true;
        let Self { entries, first, indexes, .. } = self;
        let key_at = |position: usize| entries[position].live_key();
        let known = indexes.iter().position(|index| index.wild == wild).unwrap_or_else(|| {
            indexes.push(Index::new(wild));
            indexes.len() - 1
        });
        let (index, mut oldest) = (&mut indexes[known], usize::MAX);
        index.cover(*first..entries.len(), |from| entries[from..].iter().map(Entry::live_key));
        for &value in values {
            oldest = oldest.min(index.chains().first(value, wild, key_at).unwrap_or(usize::MAX));
        }
        (oldest != usize::MAX).then(|| oldest - *first)
    }

    /// Whether [`Self::serve_by_key`] may be used.
    #[inline(always)]
    pub fn is_indexed_by_key(&self) -> bool {
        self.indexed && self.indexes.first().is_some_and(|it| it.wild == 0 && it.covers(self.entries.len()))
    }

    /// Gives each claim the oldest entry with exactly its key, until one fails.
    #[inline(never)]
    pub fn serve_by_key(&mut self, claims: &mut impl Claims<T>) {
        let (mut chains, entries, mut taken) = (self.indexes[0].chains(), &mut self.entries[..], 0);
        while let Some(claim) = claims.next()
            && let Some(position) = chains.first(claim.0, 0, |position| entries[position].live_key())
            && entries[position].give_to(claims, claim)
        {
            taken += 1;
        }
        self.live -= taken;
        self.trim();
    }

    /// Gives each claim the oldest entry, for as long as that has exactly its key, and says how many.
    #[inline(never)]
    pub fn serve_in_order(&mut self, claims: &mut impl Claims<T>) -> usize {
        let mut rest = self.entries[self.first..].iter_mut();
        let is_refused = |entry: &mut Entry<T>| {
            !claims.next().is_some_and(|claim| claim.0 == entry.key && entry.give_to(claims, claim))
        };
        let taken = rest.position(is_refused).unwrap_or(self.entries.len() - self.first);
        (self.first, self.live) = (self.first + taken, self.live - taken);
        self.trim();
        taken
    }

    /// Whether the queue is short enough to scan, and no live key passes `matches`.
    pub fn is_short_with_no(&self, matches: impl Fn(u64) -> bool) -> bool {
        self.rest().len() <= SHORT && !self.rest().iter().filter_map(Entry::live_key).any(matches)
    }

    /// The oldest entry, if it has exactly this key.
    #[inline(always)]
    pub fn first_with(&self, key: u64) -> Option<&T> {
        self.entries.get(self.first).filter(|entry| entry.key == key)?.item.as_ref()
    }

    /// The tickets of the items that are `wanted`.
    pub fn tickets(&self, wanted: impl Fn(&T) -> bool) -> Vec<u64> {
        self.rest()
            .iter()
            .filter(|entry| entry.item.as_ref().is_some_and(&wanted))
            .map(|entry| entry.ticket)
            .collect()
    }

    pub fn find_ticket(&self, ticket: u64) -> Option<usize> {
        let place = self.rest().partition_point(|entry| entry.ticket < ticket);
        (self.rest().get(place)?.ticket == ticket).then_some(place)
    }

    /// The live entries, oldest first, each with its place and key.
    pub fn iter(&self) -> impl Iterator<Item = (usize, u64, &T)> {
        self.rest()
            .iter()
            .enumerate()
            .filter_map(|(place, entry)| Some((place, entry.key, entry.item.as_ref()?)))
    }

    pub fn key(&self, place: usize) -> u64 {
        self.rest()[place].key
    }

    pub fn get_mut(&mut self, place: usize) -> Option<&mut T> {
        self.entries.get_mut(self.first + place)?.item.as_mut()
    }

    pub fn get(&self, place: usize) -> Option<&T> {
        self.rest().get(place)?.item.as_ref()
    }

    #[inline(always)]
    pub fn take(&mut self, place: usize) -> Option<T> {
        let item = self.entries.get_mut(self.first + place)?.item.take()?;
        self.live -= 1;
        self.first += usize::from(place == 0);
        if self.live == 0 || (self.first + self.live != self.entries.len() && (place == 0 || !self.indexed)) {
            self.trim();
        }
        Some(item)
    }

    /// Passes over taken entries at the ends.
    #[inline(never)]
    fn trim(&mut self) {
        if self.live == 0 {
            // Taken entries own nothing.
            self.entries.drain(..).for_each(std::mem::forget);
            return self.restart();
        }
        self.first += self.rest().iter().take_while(|entry| entry.item.is_none()).count();
        while !self.indexed && self.entries.last().is_some_and(|entry| entry.item.is_none()) {
            self.entries.pop();
        }
    }

    /// Clears taken entries away, if they are enough to be worth it; otherwise the queue grows.
    #[inline(never)]
    fn make_room(&mut self) {
        if self.live + self.live / 4 < self.entries.len() {
            self.entries.retain(|entry| entry.item.is_some());
            self.restart();
        }
    }

    fn drop_indexes(&mut self) {
        if std::mem::take(&mut self.indexed) {
            self.indexes.iter_mut().for_each(Index::clear);
        }
    }

    fn restart(&mut self) {
        self.drop_indexes();
        (self.first, self.bits_seen) = (0, self.entries.iter().fold(0, |bits, entry| bits | entry.key));
    }
}
