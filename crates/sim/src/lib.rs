//! The simulator: every rank is a real engine, and all run on one thread, so a seed fixes all that happens.

mod cluster;
mod collectives;
pub mod costs;
mod generated;
mod heap;
mod messages;
mod network;
mod processes;
mod programs;
mod recovery;
pub mod scale;
mod schedule;
mod summary;
mod turns;

pub use generated::generate;
pub use processes::run_as_rank;
pub use schedule::run;
pub use summary::Summary;
