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
}

impl Index {
    pub fn new(wild: u64) -> Self {
        Self { wild, buckets: Vec::new(), next: Vec::new(), start: 0 }
    }

    pub fn clear(&mut self) {
        self.buckets.clear();
        self.start = 0;
    }

    #[inline(always)]
    fn bucket(&self, value: u64) -> usize {
        (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.buckets.len().trailing_zeros())) as usize
    }

    /// Brings the index up to date with the queue's `positions`. `key_at` gives a live entry's key.
    #[inline(always)]
    pub fn cover(&mut self, positions: Range<usize>, key_at: impl Fn(usize) -> Option<u64>) {
        if positions.end - self.start > self.buckets.len() {
            self.buckets.clear();
            self.buckets.resize((2 * positions.len()).next_power_of_two(), [END; 2]);
            self.next.clear();
            self.start = positions.start;
        }
        for position in self.start + self.next.len()..positions.end {
            let link = self.next.len() as u32;
            self.next.push(END);
            let Some(bucket) = key_at(position).map(|key| self.bucket(key | self.wild)) else { continue };
            match &mut self.buckets[bucket] {
                chain @ [END, _] => *chain = [link; 2],
                [_, last] => self.next[std::mem::replace(last, link) as usize] = link,
            }
        }
    }

    /// The oldest live position whose key is `value`.
    #[inline(always)]
    pub fn first(&mut self, value: u64, key_at: impl Fn(usize) -> Option<u64>) -> Option<usize> {
        let bucket = self.bucket(value);
        let [first, last] = &mut self.buckets[bucket];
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
