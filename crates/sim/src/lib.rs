//! The simulator: every rank is a real engine, and all run on one thread, so a seed fixes all that happens.

mod cluster;
mod collectives;
pub mod costs;
mod messages;
mod network;
mod program;
mod schedule;

pub use schedule::{Summary, run};
