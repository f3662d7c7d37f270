//! What tells a user why a program is wrong, stuck or slow.

pub mod check;
pub mod deadlock;
pub mod overruns;
pub mod steps;
pub mod tracing;
