//! The matching rule.

use crate::{ANY, Status};

/// A source and a tag. In a receive's key either may be [`ANY`], which has all bits set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Key(pub u64);

/// Which halves of a key are wildcards.
pub type Wildcards = usize;
pub const ANY_TAG: Wildcards = 1;
pub const ANY_SOURCE: Wildcards = 2;

impl Key {
    pub fn new(source: u32, tag: u32) -> Self {
        Self(u64::from(tag) << 32 | u64::from(source))
    }

    pub fn source(self) -> u32 {
        self.0 as u32
    }

    pub fn tag(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Of a message with this key and `len` bytes.
    pub fn status(self, len: usize) -> Status {
        Status { source: self.source(), tag: self.tag(), len, cancelled: false }
    }

    pub(super) fn wildcards(self) -> Wildcards {
        usize::from(self.source() == ANY) * ANY_SOURCE + usize::from(self.tag() == ANY) * ANY_TAG
    }

    /// The key of the receives with these wildcards that take a message with this one.
    pub(super) fn with(self, wildcards: Wildcards) -> Self {
        let half = |wildcard| if wildcards & wildcard == 0 { 0 } else { ANY };
        Self(self.0 | Self::new(half(ANY_SOURCE), half(ANY_TAG)).0)
    }

    /// Whether a receive with this key takes a message with that one.
    pub fn accepts(self, message: Self) -> bool {
        self == message || self == message.with(self.wildcards())
    }
}
