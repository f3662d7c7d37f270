//! Errors as values.

use std::fmt;
use std::io::ErrorKind;

use engine::Class;

/// The result of an operation.
///
/// ```
/// fn greet(comm: &campion::Comm) -> campion::Result<()> {
///     comm.send("hello", 0, 0)
/// }
/// greet(&*campion::init()?)?;
/// # Ok::<(), campion::Error>(())
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What happened, and to whom. Each `message` is a sentence for people, which `Display` shows.
///
/// ```
/// use campion::Error;
///
/// let world = campion::launch(2)?;
/// if world.rank() == 0 {
///     match world.recv::<f64>(1, 0) {
///         Err(Error::Finalized { rank, .. }) => assert_eq!(rank, Some(1)),
///         other => panic!("rank 1 sends nothing, but there came {other:?}"),
///     }
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The operation can never complete, because a rank has finalized. All that it sent has arrived.
    #[non_exhaustive]
    Finalized {
        /// The rank in the operation's communicator, or `None` if a wildcard has no sender left.
        rank: Option<usize>,
        /// The cause in words.
        message: String,
    },
    /// A rank has died, in a job that survives deaths.
    #[non_exhaustive]
    Failed {
        /// The rank in the operation's communicator, if one is known.
        rank: Option<usize>,
        /// The cause in words.
        message: String,
    },
    /// A member has revoked the communicator.
    #[non_exhaustive]
    Revoked {
        /// The cause in words.
        message: String,
    },
    /// A message does not fit the buffer or the type that was to receive it.
    #[non_exhaustive]
    Mismatch {
        /// The sender, if it is known.
        rank: Option<usize>,
        /// The cause in words.
        message: String,
    },
    /// An [`Interrupt`](crate::Interrupt) ended the receive, which took no message.
    Interrupted,
    /// A task pool has no room for a payload, and waiting would make none.
    #[non_exhaustive]
    Full {
        /// The cause in words.
        message: String,
    },
    /// An argument is wrong, such as a rank that the communicator does not have.
    #[non_exhaustive]
    Invalid {
        /// The cause in words.
        message: String,
    },
    /// A [file](crate::file) cannot be opened, read or written, or `?` has passed on an `io::Error`.
    #[non_exhaustive]
    Io {
        /// The sort of failure.
        kind: ErrorKind,
        /// The cause in words.
        message: String,
    },
    /// Anything else, such as a job that cannot start.
    #[non_exhaustive]
    Other {
        /// The cause in words.
        message: String,
    },
}

impl Error {
    /// An error of your own, as for an operation that is run by [`start`](crate::start).
    ///
    /// ```
    /// assert_eq!(campion::Error::other("no convergence").to_string(), "no convergence");
    /// ```
    #[cold]
    pub fn other(cause: impl fmt::Display) -> Self {
        Self::Other { message: cause.to_string() }
    }

    /// The rank that the error is about, if there is one.
    ///
    /// ```
    /// # let world = campion::launch(2)?;
    /// if world.rank() == 0 {
    ///     assert_eq!(world.recv::<u8>(1, 0).unwrap_err().rank(), Some(1));
    /// }
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn rank(&self) -> Option<usize> {
        match self {
            Self::Finalized { rank, .. } | Self::Failed { rank, .. } | Self::Mismatch { rank, .. } => *rank,
            _ => None,
        }
    }

    #[cold]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid { message: message.into() }
    }
}

#[doc(hidden)]
impl From<engine::Error> for Error {
    #[cold]
    fn from(error: engine::Error) -> Self {
        use Class::*;
        let rank = error.rank().filter(|&rank| rank != engine::ANY).map(|rank| rank as usize);
        let message = error.to_string();
        match error.class() {
            ProcFinalized => Self::Finalized { rank, message },
            ProcFailed | ProcFailedPending => Self::Failed { rank, message },
            Revoked => Self::Revoked { message },
            Truncate => Self::Mismatch { rank, message },
            Arg | Buffer | Comm | Count | Dims | Group | Op | Rank | Request | Root | Tag | Topology
            | Type => Self::Invalid { message },
            Amode | NotSame => Self::Invalid { message },
            NoSuchFile => Self::Io { kind: ErrorKind::NotFound, message },
            FileExists => Self::Io { kind: ErrorKind::AlreadyExists, message },
            Access | ReadOnly => Self::Io { kind: ErrorKind::PermissionDenied, message },
            NoSpace => Self::Io { kind: ErrorKind::StorageFull, message },
            Quota => Self::Io { kind: ErrorKind::QuotaExceeded, message },
            BadFile => Self::Io { kind: ErrorKind::InvalidFilename, message },
            FileInUse => Self::Io { kind: ErrorKind::ResourceBusy, message },
            Io => Self::Io { kind: ErrorKind::Other, message },
            _ => Self::Other { message },
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Interrupted => "the receive was interrupted",
            Self::Finalized { message, .. }
            | Self::Failed { message, .. }
            | Self::Revoked { message }
            | Self::Mismatch { message, .. }
            | Self::Full { message }
            | Self::Invalid { message }
            | Self::Io { message, .. }
            | Self::Other { message } => message,
        })
    }
}

impl std::error::Error for Error {}

/// So that `?` passes on the failures of the program's own files.
///
/// ```
/// fn mesh() -> campion::Result<String> {
///     Ok(std::fs::read_to_string("no such mesh")?)
/// }
/// assert!(matches!(mesh(), Err(campion::Error::Io { kind: std::io::ErrorKind::NotFound, .. })));
/// ```
impl From<std::io::Error> for Error {
    #[cold]
    fn from(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::Io { kind: error.kind(), message: error.to_string() })
    }
}

/// So that `?` works in a function that gives an `io::Result`. Converting back gives the same error.
///
/// ```
/// fn greet(comm: &campion::Comm) -> std::io::Result<()> {
///     Ok(comm.send("hello", 9, 0)?)
/// }
/// let error = campion::Error::from(greet(&*campion::init()?).unwrap_err());
/// assert!(matches!(error, campion::Error::Invalid { .. }));
/// # Ok::<(), campion::Error>(())
/// ```
impl From<Error> for std::io::Error {
    #[cold]
    fn from(error: Error) -> Self {
        Self::new(if let Error::Io { kind, .. } = error { kind } else { ErrorKind::Other }, error)
    }
}
