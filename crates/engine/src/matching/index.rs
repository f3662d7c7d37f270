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

#[inline(always)]
fn bucket(value: u64, shift: u32) -> usize {
    (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> shift) as usize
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
            self.buckets.resize((2 * positions.len()).next_power_of_two(), [END; 2]);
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

    /// The oldest live position whose key is `value`.
    #[inline(always)]
    pub fn first(&mut self, value: u64, key_at: impl Fn(usize) -> Option<u64>) -> Option<usize> {
        let [first, last] = &mut self.buckets[bucket(value, self.shift)];
        let (mut before, mut link) = (END, *first);
        while link != END {
            let (position, after) = (self.start + link as usize, self.next[link as usize]);
            match key_at(position) {
                Some(key) if key | self.wild == value => return Some(position),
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
