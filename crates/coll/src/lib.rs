//! MPI's collective operations, each written once as an `async fn` over a [`Channel`].
//!
//! No algorithm has an error path. Each runs to its end, awaits all that it started, and sizes nothing by
//! the data that it receives. Ranks choose among algorithms only by facts that they all share.

#![forbid(unsafe_code)]

mod blocks;
mod channel;
pub mod inter;
mod movement;
mod pipeline;
mod plan;
mod reduction;

pub use blocks::Blocks;
pub use channel::{Channel, STAGE, Sink};
pub use movement::{
    Neighbours, allgather, alltoall, alltoall_in_place, barrier, bcast, gather, neighbour_exchange, scatter,
};
pub use plan::{Cuts, Domains, Homes, Plan, gcd};
pub use reduction::{Operands, Shares, allreduce, exscan, reduce, reduce_scatter, scan};
