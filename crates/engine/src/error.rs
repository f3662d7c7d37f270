//! Errors: a class for programs, and a sentence for people.

use crate::ids::CommId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `error!(Rank, "rank {rank} is listed twice")`
macro_rules! error {
    ($class:ident, $($text:tt)+) => { $crate::Error::new($crate::Class::$class, format!($($text)+)) };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($error:tt)+) => { if !$holds { return Err(error!($($error)+)) } };
}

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
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", .0.text)]
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub fn new(class: Class, text: impl Into<String>) -> Self {
        Self(Box::new(Details { class, text: text.into(), rank: None, comm: None }))
    }

    pub(crate) fn other(cause: impl ToString) -> Self {
        Self::new(Class::Other, cause.to_string())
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
        postcard::to_allocvec(&(class, self.rank(), text)).unwrap_or_default()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Self {
        let (class, rank, text): (usize, _, _) = postcard::from_bytes(bytes).unwrap_or_default();
        let class = PASSED_ON.get(class).copied().unwrap_or(Class::Other);
        Self(Box::new(Details { class, text: String::from_utf8_lossy(text).into(), rank, comm: None }))
    }
}

const PASSED_ON: [Class; 6] =
    [Class::Other, Class::Truncate, Class::ProcFinalized, Class::ProcFailed, Class::Revoked, Class::NoMem];
