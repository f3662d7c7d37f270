//! Errors: what a body returns, and the code that it becomes.

mod class;
pub mod codes;
mod from_engine;

use crate::ABI;
use engine::CommId;
use std::any::Any;
use std::ffi::c_int;
use std::fmt::Display;

/// `Result<()>` is one word, so a body that succeeds returns zero in a register.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a call failed. The text names the argument and its value; the export adds the call's name.
pub struct Error(Box<Detail>);

struct Detail {
    cause: Cause,
    /// A `Blame`. That can hold a handler, and so is declared above the handles, which fail with this type.
    blame: Option<Box<dyn Any + Send + Sync>>,
    /// For a call with no object of its own, where its request or message belongs.
    context: Option<CommId>,
}

enum Cause {
    Ours(Class, String),
    /// A code that is passed on as it is, such as one that a user's callback returned.
    Code(c_int),
    /// `MPI_ERR_IN_STATUS`, for the request that has this code and text.
    InStatus(c_int, String),
}

/// Returns an error: `fail!(Rank, "dest is {dest}, but the communicator has {size} ranks")`.
macro_rules! fail {
    ($class:ident, $($text:tt)+) => {
        return Err($crate::Error::formatted($crate::Class::$class, format_args!($($text)+)))
    };
}
pub(crate) use fail;

pub use class::Class;

impl Error {
    pub(crate) fn blame(&mut self) -> &mut Option<Box<dyn Any + Send + Sync>> {
        &mut self.0.blame
    }

    pub(crate) fn blamed<B: Any>(&self) -> Option<&B> {
        self.0.blame.as_ref()?.downcast_ref()
    }

    pub(crate) fn context(&self) -> Option<CommId> {
        self.0.context
    }

    #[cold]
    pub fn new(class: Class, text: impl Display) -> Self {
        Self::formatted(class, format_args!("{text}"))
    }

    #[cold]
    #[inline(never)]
    pub fn formatted(class: Class, text: std::fmt::Arguments<'_>) -> Self {
        Self(Box::new(Detail { cause: Cause::Ours(class, text.to_string()), blame: None, context: None }))
    }

    /// "`name` is `value`; `why`". Unlike [`fail!`], it keeps nothing on the stack of a hot path.
    #[cold]
    #[inline(never)]
    pub fn argument(class: Class, name: &str, value: i64, why: &str) -> Self {
        Self::formatted(class, format_args!("{name} is {value}; {why}"))
    }

    /// What a user's callback returned, as a result.
    pub fn check(code: c_int) -> Result {
        if code == 0 { Ok(()) } else { Err(Self::from_code(code)) }
    }

    #[cold]
    pub fn from_code(code: c_int) -> Self {
        Self(Box::new(Detail { cause: Cause::Code(code), blame: None, context: None }))
    }

    /// Says which communicator the request or message that failed belongs to.
    #[cold]
    pub fn within(mut self, comm: Option<CommId>) -> Self {
        self.0.context = comm;
        self
    }

    /// What a call on several requests returns when this is the first error in its statuses.
    pub fn in_status(mut self, call: &str) -> Self {
        self.0.cause = Cause::InStatus(self.code(call), self.to_string());
        self
    }

    /// What a handler is told in place of `MPI_ERR_IN_STATUS`, as the standard has it.
    pub(crate) fn code_in_status(&self) -> Option<c_int> {
        if let Cause::InStatus(code, _) = self.0.cause { Some(code) } else { None }
    }

    /// The number of its class.
    pub fn class(&self) -> c_int {
        match self.0.cause {
            Cause::Ours(class, _) => class.value(),
            Cause::InStatus(..) => ABI.MPI_ERR_IN_STATUS,
            Cause::Code(code) => codes::class_of(code).unwrap_or(ABI.MPI_ERR_UNKNOWN),
        }
    }

    /// A code that carries the text to `MPI_Error_string`, for a status or a return value.
    pub fn code(&self, call: &str) -> c_int {
        match &self.0.cause {
            // Programs compare with this class directly, and the statuses hold the detail.
            Cause::InStatus(..) => ABI.MPI_ERR_IN_STATUS,
            Cause::Ours(class, _) => codes::remember(*class, format!("{call}: {self}")),
            Cause::Code(code) => *code,
        }
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0.cause {
            Cause::Ours(class, text) => write!(out, "{text} ({})", class.name()),
            Cause::InStatus(_, text) => write!(out, "{text} ({})", Class::InStatus.name()),
            Cause::Code(code) => match codes::text_of(*code).filter(|text| !text.is_empty()) {
                Some(text) => out.write_str(&text),
                None => write!(out, "error code {code}"),
            },
        }
    }
}

impl std::fmt::Debug for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Display::fmt(self, out)
    }
}

/// The error of a function that has no body.
#[cold]
pub fn unsupported() -> Error {
    Error::new(Class::UnsupportedOperation, "Campion does not have this function")
}
