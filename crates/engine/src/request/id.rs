//! How requests are named.

use super::*;

/// Names an operation until its outcome is taken. From its lowest bit on it has a lane, a place in that lane's
/// table and, in all the bits that the table's size leaves, a generation. So an old id finds nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[must_use]
pub struct RequestId(pub u32);

/// A request's id with more bits of its generation, for peers, whose news can be very late.
pub type Token = u64;
pub const NO_TOKEN: Token = 0;

impl RequestId {
    /// Stands for every send that finished at once. It can be taken any number of times.
    pub const SENT: Self = Self(0);
    /// The bit that tells a request's number from the handles of other things.
    pub const HANDLE_BIT: u32 = 1 << 27;

    /// The number by which users know the request.
    pub fn handle(self) -> u32 {
        self.0 | Self::HANDLE_BIT
    }

    pub(crate) fn lane(self) -> usize {
        self.0 as usize % LANES
    }

    pub(crate) fn of(token: Token) -> Self {
        Self(token as u32 % Self::HANDLE_BIT)
    }
}

/// A caller's array of requests, some of which may be null or inactive.
///
/// Its methods run under a lane's lock, and must not call the engine.
pub trait RequestSet {
    fn count(&self) -> usize;
    fn request(&self, index: usize) -> Option<RequestId>;

    /// Whether nothing else can cancel them, so that they fail as soon as their peers have left.
    fn is_owned(&self) -> bool {
        false
    }
}

impl<T: Copy + Into<Option<RequestId>>> RequestSet for &[T] {
    fn count(&self) -> usize {
        self.len()
    }

    fn request(&self, index: usize) -> Option<RequestId> {
        self[index].into()
    }
}

pub fn ids_of(set: &(impl RequestSet + ?Sized)) -> impl Iterator<Item = RequestId> {
    (0..set.count()).filter_map(|index| set.request(index))
}
