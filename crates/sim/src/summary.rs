//! What schedules have been through.

use bytemuck::{Pod, Zeroable};

#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Summary {
    pub schedules: u64,
    pub steps: u64,
    pub parcels: u64,
    /// Messages, by their way.
    pub inline: u64,
    pub buffered: u64,
    pub pipelined: u64,
    pub direct: u64,
    /// Those of the direct way that crossed the fabric.
    pub fetched_bytes: u64,
    pub senders_paused: u64,
    pub deaths: u64,
    pub deaths_in_agreement_or_shrink: u64,
    pub early_finalizations: u64,
    pub shrinks: u64,
}

impl std::iter::Sum for Summary {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut totals = [0u64; size_of::<Self>() / 8];
        for summary in all {
            totals
                .iter_mut()
                .zip(bytemuck::cast_slice::<_, u64>(&[summary]))
                .for_each(|(total, it)| *total += it);
        }
        bytemuck::cast(totals)
    }
}
