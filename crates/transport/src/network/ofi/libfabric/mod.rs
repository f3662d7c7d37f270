//! libfabric behind a small interface that knows nothing of peers or frames.

/// The test of the ABI has its own, which also lists each offset and value.
macro_rules! declare {
    (
        constants { $($constant:ident: $kind:ty = $value:expr;)* }
        $($(#[$derive:meta])? struct $name:ident { $($field:ident: $type:ty,)* })*
    ) => {
        $(pub const $constant: $kind = $value;)*
        $(#[repr(C)] $(#[$derive])? pub struct $name { $(pub $field: $type,)* })*
    };
}

mod abi;
mod domain;
mod endpoint;
mod library;
mod object;
mod raw_key;
mod strict;
mod transfer;

pub use abi::{FI_EAGAIN as TRY_AGAIN, FI_READ as READ_INTO, FI_REMOTE_READ as READ_BY_PEER};
pub use abi::{FI_REMOTE_WRITE as WRITE_BY_PEER, FI_WRITE as WRITE_FROM};
pub use endpoint::{Completion, Endpoint, Job, PACKET_LIMIT};
pub use library::{Library, Memory, Offer};
pub use object::{Code, Region};
pub use transfer::{Local, Transfer, Verb};
