//! Waits that cannot end. Those whose peers have left are failed here, and the launcher is told of the others.

mod account;
mod detector;
mod futile;
mod impossible;
mod report;
mod words;

pub(crate) use detector::{Detector, Partitions};
