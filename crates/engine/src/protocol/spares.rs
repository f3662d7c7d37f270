//! Memory for messages that come before their receive.
//!
//! When a few long ones are freed, the C library gives their pages back to the kernel, and faulting them in
//! again takes several times as long as the copy. So the last few are kept.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::send::CROWDED_EAGER_LIMIT;

const KEPT: usize = 8;
const WORTH_KEEPING: RangeInclusive<usize> = 8 << 10..=CROWDED_EAGER_LIMIT;
/// A length comes from another process, so no more than this is set aside on its word.
const LARGEST_PROMISE: usize = 1 << 20;

pub type Bytes = SmallVec<[u8; 16]>;

#[derive(Default)]
pub struct Spares(Vec<Bytes>);

impl Spares {
    /// An empty buffer for a message of `len` bytes.
    #[inline]
    pub fn take(&mut self, len: usize) -> Bytes {
        let fits = |spare: &Bytes| spare.capacity() >= len && spare.capacity() / 2 < len;
        let place = WORTH_KEEPING.contains(&len).then(|| self.0.iter().rposition(fits)).flatten();
        place.map_or_else(|| Bytes::with_capacity(len.min(LARGEST_PROMISE)), |place| self.0.remove(place))
    }

    #[inline]
    pub fn keep(&mut self, mut bytes: Bytes) {
        if WORTH_KEEPING.contains(&bytes.capacity()) {
            bytes.clear();
            self.0.drain(..(self.0.len() + 1).saturating_sub(KEPT));
            self.0.push(bytes);
        }
    }
}
