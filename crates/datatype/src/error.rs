use crate::{Operator, Primitive};

/// How many irregular types may be nested in each other. Walking a type recurses this deep.
pub const MAX_DEPTH: usize = 500;

/// Why a datatype cannot be built or used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the datatype's size or extent does not fit in 63 bits")]
    Overflow,
    #[error("the datatype is nested more than {MAX_DEPTH} levels deep; build it from one flat list")]
    TooDeep,
    #[error("{0}")]
    Argument(String),
    #[error("{} is not defined for {}", .0.name(), .1.name())]
    Undefined(Operator, Primitive),
    #[error("{} needs a datatype made of one predefined type; use a user-defined operation", .0.name())]
    Mixed(Operator),
    #[error("a value of {} does not fit in the {} bytes that external32 has for it; use a type such as MPI_INT64_T", .0.name(), .0.external_size())]
    Narrowed(Primitive),
    #[error("the serialised datatype is damaged")]
    Malformed,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Narrows a displacement that was computed with room to spare.
pub(crate) fn fit(value: i128) -> Result<isize> {
    isize::try_from(value).map_err(|_| Error::Overflow)
}

/// A number of bytes, which must also fit in a signed count.
pub(crate) fn fit_size(size: Option<usize>) -> Result<usize> {
    size.filter(|&size| size <= isize::MAX as usize).ok_or(Error::Overflow)
}
