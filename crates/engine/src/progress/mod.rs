//! How threads wait: they poll, spin, sleep and wake. A helper thread stands in while the program computes.

mod driver;
mod helper;
mod pace;
mod requests;
mod sleep;
mod sleepers;
mod wait;

pub use driver::Progress;
pub(crate) use sleepers::Sleeper;
