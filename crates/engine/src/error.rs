//! Errors: a class for programs, and a sentence for people.

use std::fmt;

use crate::ids::CommId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Most are the standard's class of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Arg,
    Buffer,
    Comm,
    Count,
    Dims,
    Group,
    Intern,
    NoMem,
    Name,
    Op,
    Other,
    Port,
    Rank,
    Request,
    Root,
    Service,
    Spawn,
    Tag,
    Topology,
    Truncate,
    Type,
    Access,
    Amode,
    BadFile,
    Conversion,
    FileExists,
    FileInUse,
    Io,
    NoSpace,
    NoSuchFile,
    NotSame,
    Quota,
    ReadOnly,
    UnsupportedOperation,
    Disp,
    RmaAttach,
    RmaFlavor,
    RmaRange,
    RmaShared,
    RmaSync,
    /// A wait can never end, because a rank has finalized.
    ProcFinalized,
    ProcFailed,
    /// A wildcard receive stays pending, but a rank that could have matched it has died.
    ProcFailedPending,
    Revoked,
    /// A code of the caller's own, carried through a request.
    Foreign(i32),
}

#[derive(Debug, Clone)]
struct Details {
    class: Class,
    text: String,
    rank: Option<u32>,
    comm: Option<CommId>,
}

/// One word wide, so that results stay in registers.
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub fn new(class: Class, text: impl Into<String>) -> Self {
        Self(Box::new(Details { class, text: text.into(), rank: None, comm: None }))
    }

    /// Names the rank, in the operation's communicator, that the error is about.
    pub fn about(mut self, rank: u32) -> Self {
        self.0.rank = Some(rank);
        self
    }

    /// Names the communicator whose error handler applies.
    pub fn on(mut self, comm: CommId) -> Self {
        self.0.comm = Some(comm);
        self
    }

    pub fn class(&self) -> Class {
        self.0.class
    }

    pub fn rank(&self) -> Option<u32> {
        self.0.rank
    }

    pub fn comm(&self) -> Option<CommId> {
        self.0.comm
    }

    /// The error as a collective passes it on to the other ranks.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let class = PASSED_ON.iter().position(|&class| class == self.class()).unwrap_or_default();
        let text = &self.0.text.as_bytes()[..self.0.text.len().min(300)];
        [&[class as u8][..], &self.rank().unwrap_or(u32::MAX).to_le_bytes(), text].concat()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Self {
        let ([class, rank @ ..], text) =
            bytes.split_first_chunk::<5>().unwrap_or((&[0, 255, 255, 255, 255], &[]));
        let class = PASSED_ON.get(usize::from(*class)).copied().unwrap_or(Class::Other);
        let mut error = Self::new(class, String::from_utf8_lossy(text));
        error.0.rank = Some(u32::from_le_bytes(*rank)).filter(|&rank| rank != u32::MAX);
        error
    }
}

const PASSED_ON: [Class; 6] =
    [Class::Other, Class::Truncate, Class::ProcFinalized, Class::ProcFailed, Class::Revoked, Class::NoMem];

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.text)
    }
}

impl std::error::Error for Error {}
