//! What each step of a job's life costs its busiest rank, as the job grows to tens of thousands of ranks.

mod bystander;
mod deadlocks;
mod job;
mod stacks;
mod steps;
mod table;

pub use table::Table;
