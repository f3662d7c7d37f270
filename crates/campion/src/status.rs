//! A message's envelope: the wildcards that ask for one, and the status that reports it.

use crate::{Data, Error, Result, data, process};

/// As a source, matches a message from any rank. A rank that floods starves no other.
///
/// ```
/// # let world = campion::init()?;
/// world.send(1, 0, 5)?;
/// assert_eq!(world.recv::<i32>(campion::ANY_SOURCE, 5)?.1.source, 0);
/// # Ok::<(), campion::Error>(())
/// ```
// Not `usize::MAX`, which is what `rank - 1` can wrap to.
pub const ANY_SOURCE: usize = engine::ANY as usize;

/// As a tag, matches a message with any tag.
///
/// ```
/// # let world = campion::init()?;
/// world.send(1, 0, 5)?;
/// assert_eq!(world.recv::<i32>(0, campion::ANY_TAG)?.1.tag, 5);
/// # Ok::<(), campion::Error>(())
/// ```
pub const ANY_TAG: u32 = engine::ANY;

/// The largest tag.
///
/// ```
/// assert!(campion::init()?.send(1, 0, campion::MAX_TAG + 1).is_err());
/// # Ok::<(), campion::Error>(())
/// ```
pub const MAX_TAG: u32 = engine::TAG_LIMIT;

/// Where a message came from, and its length.
///
/// ```
/// # let world = campion::init()?;
/// world.send("abc", 0, 5)?;
/// let status = world.probe(0, 5)?;
/// assert_eq!((status.source, status.tag, status.bytes), (0, 5, 3));
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender's rank.
    pub source: usize,
    /// The message's tag.
    pub tag: u32,
    /// Its length in bytes.
    pub bytes: usize,
}

impl Status {
    #[inline(always)]
    pub(crate) fn of(status: engine::Status) -> Self {
        Self { source: status.source as usize, tag: status.tag, bytes: status.len }
    }

    /// For an operation that its owner has not cancelled. Finalizing cancels the receives that are left.
    #[inline(always)]
    pub(crate) fn at_end(outcome: engine::Outcome) -> Result<Self> {
        let status = outcome.into_result()?;
        if status.cancelled { Err(process::closed()) } else { Ok(Self::of(status)) }
    }

    /// How many `T` the message holds, or `None` if it ends inside one.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send([1u16, 2, 3], 0, 0)?;
    /// let status = world.recv_into(&mut [0u16; 10], 0, 0)?;
    /// assert_eq!((status.count::<u16>(), status.count::<u32>()), (Some(3), None));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn count<T: Data>(&self) -> Option<usize> {
        data::count_in::<T>(self.bytes)
    }

    /// The error for a message that is not `wanted`, followed by the name of `T`.
    #[cold]
    pub(crate) fn is_not<T>(self, wanted: &str) -> Error {
        let (Self { source, tag, bytes }, name) = (self, std::any::type_name::<T>());
        let message = format!(
            "the message from rank {source} with tag {tag} has {bytes} bytes, which is not {wanted} {name}; \
             receive it as the type that was sent"
        );
        Error::Mismatch { rank: Some(source), message }
    }
}
