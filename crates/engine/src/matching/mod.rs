//! Pairs messages with receives in the order that the standard demands.

mod index;
mod queue;
#[cfg(test)]
mod tests;

use crate::ANY;
pub use queue::Queue;

const ANY_TAG: u64 = ANY as u64;
const ANY_SOURCE: u64 = ANY_TAG << 32;

/// A source and a tag. In a receive's key either may be [`ANY`], which has all bits set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key(pub u64);

impl Key {
    #[inline]
    pub fn new(source: u32, tag: u32) -> Self {
        Self(u64::from(source) << 32 | u64::from(tag))
    }

    pub fn source(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn tag(self) -> u32 {
        self.0 as u32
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

    /// As `find_receive`, with the receive. It is quick in a long queue that has no wildcard.
    #[inline(always)]
    pub fn later_receive(&mut self, message: Key) -> Option<(usize, &R)> {
        // A wildcard sets the top bit of its half.
        const WILDCARDS: u64 = 1 << 63 | 1 << 31;
        match self.posted.bits_seen() & WILDCARDS == 0 && self.posted.is_indexed_by_key() {
            true => self.posted.look_up(message.0),
            false => self.search_receive(message),
        }
    }

    #[inline(never)]
    fn search_receive(&mut self, message: Key) -> Option<(usize, &R)> {
        let place = self.find_receive(message)?;
        Some((place, self.posted.get(place)?))
    }

    pub fn take_receive(&mut self, message: Key) -> Option<R> {
        let place =
            if self.posted.first_with(message.0).is_some() { 0 } else { self.later_receive(message)?.0 };
        self.posted.take(place)
    }

    /// The place of the oldest message that a receive takes.
    #[inline]
    pub fn find_message(&mut self, receive: Key) -> Option<usize> {
        self.unexpected.find(|key| receive.accepts(Key(key)), receive.wild(), &[receive.0])
    }
}
