//! What a finished operation reports.

use crate::{Error, Result};

/// The wildcard for a source or a tag.
pub const ANY: u32 = u32::MAX;
/// The largest tag.
pub const TAG_LIMIT: u32 = i32::MAX as u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Status {
    pub source: u32,
    pub tag: u32,
    /// Bytes received, or waiting in the case of a probe.
    pub len: usize,
    pub cancelled: bool,
}

impl Status {
    /// The status of an operation that received nothing.
    pub const EMPTY: Self = Self { source: ANY, tag: ANY, len: 0, cancelled: false };
}

/// A status, and the error if there was one: a truncated receive has both.
#[derive(Debug, Clone)]
#[must_use]
pub struct Outcome {
    pub status: Status,
    pub error: Option<Error>,
}

impl Outcome {
    pub const EMPTY: Self = Self { status: Status::EMPTY, error: None };

    #[inline]
    pub fn into_result(self) -> Result<Status> {
        self.error.map_or(Ok(self.status), Err)
    }
}

impl From<Result<Status>> for Outcome {
    #[inline]
    fn from(result: Result<Status>) -> Self {
        match result {
            Ok(status) => Self { status, error: None },
            Err(error) => Self { status: Status::EMPTY, error: Some(error) },
        }
    }
}
