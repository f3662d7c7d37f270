//! A hash index over a queue's positions. A bucket is a chain in queue order, so the first hit is
//! the oldest. It stores no keys, and entries that have gone are unlinked when a search meets them.

use std::ops::Range;

use super::key::Key;

const END: u32 = u32::MAX;

#[derive(Default)]
pub struct Index {
    /// The first and last link of each chain. Links count from `start`.
    buckets: Vec<[u32; 2]>,
    next: Vec<u32>,
    start: usize,
}

impl Index {
    pub fn clear(&mut self) {
        self.buckets.clear();
    }

    pub fn is_clear(&self) -> bool {
        self.buckets.is_empty()
    }

    /// Each half of a key is spread by the other half of the factor: the golden ratio, and the root of two.
    fn bucket(&self, key: Key) -> usize {
        (key.0.wrapping_mul(0x6a09_e667_9e37_79b9) >> (64 - self.buckets.len().trailing_zeros())) as usize
    }

    /// Brings the index up to date with the queue's `positions`. `key_at` gives a live entry's key.
    #[inline(always)]
    pub fn cover(&mut self, positions: Range<usize>, key_at: impl Fn(usize) -> Option<Key>) {
        if self.is_clear() || positions.end - self.start > self.buckets.len() {
            self.buckets.clear();
            self.buckets.resize((positions.len() * 3 / 2).next_power_of_two(), [END; 2]);
            self.next.clear();
            self.start = positions.start;
        }
        for position in self.start + self.next.len()..positions.end {
            let link = self.next.len() as u32;
            self.next.push(END);
            match key_at(position).map(|key| self.bucket(key)).map(|bucket| &mut self.buckets[bucket]) {
                None => {}
                Some(chain @ [END, _]) => *chain = [link; 2],
                Some([_, last]) => self.next[std::mem::replace(last, link) as usize] = link,
            }
        }
    }

    /// The oldest live position that has this key.
    #[inline(always)]
    pub fn first(&mut self, wanted: Key, key_at: impl Fn(usize) -> Option<Key>) -> Option<usize> {
        let bucket = self.bucket(wanted);
        let [first, last] = &mut self.buckets[bucket];
        let (mut before, mut link) = (END, *first);
        while link != END {
            let (position, after) = (self.start + link as usize, self.next[link as usize]);
            match key_at(position) {
                Some(key) if key == wanted => return Some(position),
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
