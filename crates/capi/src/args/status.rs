//! `MPI_Status`, in the layout of each ABI.

use super::{Argument, arguments, not_null};
use crate::errors::fail;
use crate::{ABI, Result};
use std::ffi::c_int;
use std::ptr::NonNull;

pub struct RawStatus(pub usize);
pub struct RawStatuses(pub usize);

/// A status of the user's. `Option<Status>` is `None` for `MPI_STATUS_IGNORE`.
#[derive(Clone, Copy)]
pub struct Status(NonNull<c_int>);

/// An array of statuses, or `MPI_STATUSES_IGNORE`.
#[derive(Clone, Copy)]
pub struct Statuses(usize);

arguments! {
    RawStatus => Option<Status>, |raw, name| match raw.0 == ABI.MPI_STATUS_IGNORE {
        true => Ok(None),
        false => not_null(raw.0, name).map(|()| NonNull::new(raw.0 as _).map(Status)),
    };
    RawStatus => Status, |raw, name| match NonNull::new(raw.0 as _) {
        Some(words) if raw.0 != ABI.MPI_STATUS_IGNORE => Ok(Status(words)),
        _ => fail!(Arg, "{name} is null or MPI_STATUS_IGNORE, but this call needs a status"),
    };
    RawStatuses => Statuses, |raw, _| Ok(Statuses(raw.0));
}

impl Statuses {
    /// Refuses a null array that should hold `len` statuses.
    #[inline]
    pub fn check(self, len: usize) -> Result {
        if len == 0 || self.are_ignored() { Ok(()) } else { not_null(self.0, "array_of_statuses") }
    }

    #[inline]
    pub fn are_ignored(self) -> bool {
        self.0 == ABI.MPI_STATUSES_IGNORE
    }

    #[inline]
    pub fn at(self, index: usize) -> Option<Status> {
        let first = NonNull::new(self.0 as *mut c_int).filter(|_| !self.are_ignored())?;
        // SAFETY: the C caller passed a status for each request.
        Some(Status(unsafe { first.add(index * ABI.MPI_F_STATUS_SIZE as usize) }))
    }
}

impl Status {
    /// Lends a zeroed status, such as for a user's callback to fill.
    pub fn with_scratch<R>(work: impl FnOnce(Status) -> R) -> R {
        let mut words: [c_int; 8] = [0; 8];
        work(Self(NonNull::from(&mut words).cast()))
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// The word at `index`, which is below `MPI_F_STATUS_SIZE`.
    #[inline]
    pub(crate) fn word(self, index: usize) -> c_int {
        // SAFETY: the C caller passed a whole status.
        unsafe { self.0.add(index).read() }
    }

    #[inline]
    pub(crate) fn set_word(self, index: usize, value: c_int) {
        // SAFETY: the C caller passed a whole status.
        unsafe { self.0.add(index).write(value) }
    }

    #[inline]
    pub fn source(self) -> c_int {
        self.word(ABI.MPI_F_SOURCE as usize)
    }

    #[inline]
    pub fn tag(self) -> c_int {
        self.word(ABI.MPI_F_TAG as usize)
    }

    #[inline]
    pub fn error(self) -> c_int {
        self.word(ABI.MPI_F_ERROR as usize)
    }

    /// The size in bytes: its low half in one word, and the rest above the next word's lowest bit.
    #[inline]
    pub fn bytes(self) -> usize {
        let [low, high] = [0, 1].map(|half| self.word(ABI.status_size_word + half) as u32 as usize);
        (high >> 1) << 32 | low
    }

    #[inline]
    pub fn is_cancelled(self) -> bool {
        self.word(ABI.status_size_word + 1) & 1 != 0
    }

    #[inline]
    pub fn set_source(self, source: c_int) {
        self.set_word(ABI.MPI_F_SOURCE as usize, source);
    }

    #[inline]
    pub fn set_tag(self, tag: c_int) {
        self.set_word(ABI.MPI_F_TAG as usize, tag);
    }

    #[inline]
    pub fn set_error(self, code: c_int) {
        self.set_word(ABI.MPI_F_ERROR as usize, code);
    }

    #[inline]
    pub fn set_size(self, bytes: usize, is_cancelled: bool) {
        self.set_word(ABI.status_size_word, bytes as c_int);
        self.set_word(ABI.status_size_word + 1, ((bytes >> 32) << 1) as c_int | c_int::from(is_cancelled));
    }

    /// Sets all but the error, which only calls on several requests may touch.
    #[inline]
    pub fn set(self, source: c_int, tag: c_int, bytes: usize) {
        self.set_source(source);
        self.set_tag(tag);
        self.set_size(bytes, false);
    }
}
