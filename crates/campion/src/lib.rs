//! Message passing (MPI 5.0) in safe Rust, with nothing to install.
//!
//! ```
//! fn main() -> campion::Result<()> {
//!     // Starts four copies of this program, unless `mpiexec` has started it.
//!     let world = campion::launch(4)?;
//!     let (rank, size) = (world.rank(), world.size());
//!
//!     world.send("hello", (rank + 1) % size, 0)?;
//!     let (greeting, status) = world.recv_vec::<u8>(campion::ANY_SOURCE, 0)?;
//!     println!("rank {rank} got {} bytes from rank {}", greeting.len(), status.source);
//!
//!     assert_eq!(world.allreduce(rank, |a, b| a + b)?, size * (size - 1) / 2);
//!     Ok(())
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | start ranks, or test with them | [`launch`], [`init`], [`macro@test`] |
//! | send, receive and run collectives | [`Comm`], [`op`] |
//! | exchange halos on a grid or a graph | [`Grid`], [`Topology`] |
//! | send your own types | [`trait@Data`], [`SendBuf`], [`RecvBuf`], [`column`](fn@column) |
//! | overlap communication with work | [`Request`], [`Comm::scope`], [`wait_any`] |
//! | use `async` | [`block_on`], [`start`], [`Comm::next_message`] |
//! | share out tasks that make more tasks | [`pool`] |
//! | reach into other ranks' arrays | [`Window`] |
//! | read and write a file together | [`file`](mod@file) |
//! | carry on when a rank has left | [`Error::Finalized`], [`Comm::shrink`], [`Comm::agree`] |
//!
//! The features `ndarray`, `num-complex`, `serde` and `pool` are off by default, and `launch` is on.

#![deny(missing_docs)]

#[macro_use]
mod example;

mod collective;
mod comm;
mod data;
mod dynamic;
#[cfg(feature = "serde")]
mod encoding;
mod error;
mod family;
pub mod file;
mod numbers;
pub mod op;
mod p2p;
#[cfg(feature = "pool")]
pub mod pool;
mod process;
mod recovery;
mod reducer;
mod request;
mod status;
#[cfg(feature = "launch")]
mod testing;
mod topology;
mod window;
mod world;

/// Implements [`trait@Data`] for a struct whose fields are all `Data`.
///
/// ```
/// #[derive(Clone, Copy, campion::Data)]
/// struct Particle { kind: u8, position: [f64; 3] }
/// ```
///
/// An enum is refused, since a message could hold bits that are none of its variants:
///
/// ```compile_fail
/// #[derive(Clone, Copy, campion::Data)]
/// enum Kind { Light, Heavy }
/// ```
pub use campion_derive::Data;
/// Makes a test that runs on several ranks under plain `cargo test`.
///
/// The function takes the world's [`Comm`], and returns nothing or a `Result`. The test fails if any rank
/// fails, or after `timeout` seconds. The defaults are `ranks = 2` and `timeout = 60`.
///
/// ```test_harness
/// #[campion::test(ranks = 3)]
/// fn everyone_is_counted(world: &campion::Comm) -> campion::Result<()> {
///     assert_eq!(world.allgather(world.rank())?, [0, 1, 2]);
///     Ok(())
/// }
/// ```
#[cfg(feature = "launch")]
pub use campion_derive::test;
pub use comm::{Comm, Group};
pub use data::{Column, ColumnMut, Data, RecvBuf, SendBuf, column, column_mut, columns_mut};
pub use dynamic::{Port, Spawn};
pub use error::{Error, Result};
pub use p2p::{Interrupt, Message, Neighbour};
pub use recovery::Agreement;
pub use request::{
    Arrivals, Partition, PartitionedRecv, PartitionedSend, Pending, Persistent, Request, Scope, Scoped,
    block_on, start, test_any, wait_all, wait_any, wait_some, yield_now,
};
pub use status::{ANY_SOURCE, ANY_TAG, MAX_TAG, Status};
pub use topology::{Grid, Topology};
pub use window::Window;
#[cfg(feature = "launch")]
pub use world::launch;
pub use world::{World, init};

/// For the macros. Nothing here is stable.
#[doc(hidden)]
pub mod __private {
    pub use datatype::Buffer;

    pub use crate::data::{Shape, buffer_of, mend};
    #[cfg(feature = "launch")]
    pub use crate::testing::test;
}

/// For the fuzzer.
#[cfg(all(fuzzing, feature = "serde"))]
pub use encoding::{decode, encode};
