//! libfabric behind a small interface that knows nothing of peers or frames.

mod abi;
mod endpoint;
mod library;
mod object;
mod region;
mod strict;

pub use abi::{FI_EAGAIN as TRY_AGAIN, fi_context2 as Context};
pub use endpoint::{Access, Completion, Endpoint, NAME_LIMIT, Post};
pub use library::{Library, Offer};
pub use object::Code;
pub use region::Region;
