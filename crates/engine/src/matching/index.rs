//! A hash index over a queue's positions. A bucket is a chain in queue order, so the first hit is
//! the oldest. It stores no keys, and entries that have gone are unlinked when a search meets them.

use std::ops::Range;

const END: u32 = u32::MAX;

pub struct Index {
    /// Keys are equal here if they are once these bits are set.
    pub wild: u64,
    /// The first and last link of each chain. Links count from `start`.
    buckets: Vec<[u32; 2]>,
    next: Vec<u32>,
    start: usize,
    /// Leaves as many bits of a hash as number the buckets.
    shift: u32,
}

/// Each half of a key is spread by the other half of the factor: the golden ratio, and the root of two.
#[inline(always)]
fn bucket(value: u64, shift: u32) -> usize {
    (value.wrapping_mul(0x6a09_e667_9e37_79b9) >> shift) as usize
}

impl Index {
    pub fn new(wild: u64) -> Self {
        Self { wild, buckets: Vec::new(), next: Vec::new(), start: 0, shift: 0 }
    }

    pub fn clear(&mut self) {
        self.buckets.clear();
        self.start = 0;
    }

    /// Whether it knows all positions before `end`.
    #[inline(always)]
    pub fn covers(&self, end: usize) -> bool {
        !self.buckets.is_empty() && self.start + self.next.len() == end
    }

    /// Brings the index up to date with the queue's `positions`. `keys_from` gives the entries from a
    /// position on, each with its key if it is live.
    #[inline(always)]
    pub fn cover<K: Iterator<Item = Option<u64>>>(
        &mut self,
        positions: Range<usize>,
        keys_from: impl Fn(usize) -> K,
    ) {
        if positions.end - self.start > self.buckets.len() {
            self.buckets.clear();
            self.buckets.resize((positions.len() * 3 / 2).next_power_of_two(), [END; 2]);
            self.next.clear();
            (self.start, self.shift) = (positions.start, 64 - self.buckets.len().ilog2());
        }
        let known = self.next.len();
        self.next.resize(positions.end - self.start, END);
        let (buckets, next) = (&mut self.buckets[..], &mut self.next[..]);
        for (link, key) in (known as u32..).zip(keys_from(self.start + known)) {
            match key.map(|key| &mut buckets[bucket(key | self.wild, self.shift)]) {
                None => {}
                Some(chain @ [END, _]) => *chain = [link; 2],
                Some([_, last]) => next[std::mem::replace(last, link) as usize] = link,
            }
        }
    }

    #[inline(always)]
    pub fn chains(&mut self) -> Chains<'_> {
        Chains { buckets: &mut self.buckets, next: &mut self.next, start: self.start, shift: self.shift }
    }
}

/// An index as it is searched, in a form that can stay in registers.
pub struct Chains<'a> {
    buckets: &'a mut [[u32; 2]],
    next: &'a mut [u32],
    start: usize,
    shift: u32,
}

impl Chains<'_> {
    /// The oldest live position whose key is `value`. `wild` is the index's own.
    #[inline(always)]
    pub fn first(&mut self, value: u64, wild: u64, key_at: impl Fn(usize) -> Option<u64>) -> Option<usize> {
        let [first, last] = &mut self.buckets[bucket(value, self.shift)];
        let (mut before, mut link) = (END, *first);
        while link != END {
            let position = self.start + link as usize;
            let key = key_at(position);
            if key.is_some_and(|key| key | wild == value) {
                return Some(position);
            }
            let after = self.next[link as usize];
            match key {
                Some(_) => before = link,
                None => {
                    *(if before == END { &mut *first } else { &mut self.next[before as usize] }) = after;
                    if after == END {
                        *last = before;
                    }
                }
            }
            link = after;
        }
        None
    }
}
