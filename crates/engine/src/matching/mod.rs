//! Pairs messages with receives in the order that the standard demands.

mod index;
mod queue;
#[cfg(test)]
mod tests;

use crate::ANY;
pub use queue::{Claims, Queue};

const ANY_SOURCE: u64 = ANY as u64;
const ANY_TAG: u64 = ANY_SOURCE << 32;

/// A source and a tag, as they lie in a frame. In a receive's key either may be [`ANY`], which has all bits set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key(pub u64);

impl Key {
    #[inline]
    pub fn new(source: u32, tag: u32) -> Self {
        Self(u64::from(tag) << 32 | u64::from(source))
    }

    pub fn source(self) -> u32 {
        self.0 as u32
    }

    pub fn tag(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    fn wild(self) -> u64 {
        (if self.source() == ANY { ANY_SOURCE } else { 0 }) | (if self.tag() == ANY { ANY_TAG } else { 0 })
    }

    /// Whether a receive with this key takes a message with that one.
    #[inline]
    pub fn accepts(self, message: Self) -> bool {
        self == message || message.0 | self.wild() == self.0
    }

    /// Whether one message could suit receives with both keys.
    pub fn overlaps(self, other: Self) -> bool {
        self.0 | other.wild() == other.0 | self.wild()
    }
}

/// One context's posted receives, and the messages that came before their receive.
pub struct Matcher<R, M> {
    pub posted: Queue<R>,
    pub unexpected: Queue<M>,
}

impl<R, M> Default for Matcher<R, M> {
    fn default() -> Self {
        Self { posted: Queue::default(), unexpected: Queue::default() }
    }
}

impl<R, M> Matcher<R, M> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.posted.len() | self.unexpected.len() == 0
    }

    /// The place of the oldest receive that takes a message.
    #[inline]
    pub fn find_receive(&mut self, message: Key) -> Option<usize> {
        let keys = [0, ANY_TAG, ANY_SOURCE, ANY_SOURCE | ANY_TAG].map(|wild| message.0 | wild);
        let seen = Key(self.posted.bits_seen());
        let kinds = if seen.source() == ANY { 4 } else { 1 + usize::from(seen.tag() == ANY) };
        self.posted.find(|key| Key(key).accepts(message), 0, &keys[..kinds])
    }

    /// Gives messages their receives, until one has none or does not want it.
    #[inline(always)]
    pub fn serve(&mut self, messages: &mut impl Claims<R>) {
        // A wildcard sets the top bit of its half.
        const WILDCARDS: u64 = 1 << 63 | 1 << 31;
        while let Some(message @ (key, _)) = messages.next() {
            if self.posted.bits_seen() & WILDCARDS == 0 && self.posted.is_indexed_by_key() {
                return self.posted.serve_by_key(messages);
            }
            if self.posted.first_with(key).is_some() && self.posted.serve_in_order(messages) > 0 {
                continue;
            }
            let Some(place) = self.search(Key(key)) else { return };
            if !self.posted.get(place).is_some_and(|receive| messages.settle(message, receive, false)) {
                return;
            }
            self.posted.take(place);
        }
    }

    /// Kept out of line, so that the loop above stays in registers.
    #[inline(never)]
    fn search(&mut self, message: Key) -> Option<usize> {
        self.find_receive(message)
    }

    pub fn take_receive(&mut self, message: Key) -> Option<R> {
        let place = self.find_receive(message)?;
        self.posted.take(place)
    }

    /// Whether a new receive would be sure to get the next message that it takes. With many receives
    /// posted, it says no.
    #[inline(never)]
    pub fn has_no_rival(&mut self, receive: Key) -> bool {
        self.posted.is_short_with_no(|key| receive.overlaps(Key(key))) && self.find_message(receive).is_none()
    }

    /// The place of the oldest message that a receive takes.
    #[inline]
    pub fn find_message(&mut self, receive: Key) -> Option<usize> {
        self.unexpected.find(|key| receive.accepts(Key(key)), receive.wild(), &[receive.0])
    }
}
