//! The strict test mode: a software provider made as demanding as verbs, and less forgiving.

use os::Span;

use super::abi::{FI_EAGAIN, FI_EINVAL, FI_MR_LOCAL, FI_MR_PROV_KEY, FI_MR_VIRT_ADDR};
use super::library::Limits;
use super::object::Code;
use super::region::Region;

/// One operation in this many is told to try again.
const REFUSAL_PERIOD: u32 = 5;

#[derive(Default)]
pub struct Strict {
    posts: u32,
}

impl Strict {
    /// Cuts the limits down. `None` if the provider keeps to offsets or to the caller's keys.
    pub fn tighten(limits: Limits) -> Option<Limits> {
        (limits.demands(FI_MR_VIRT_ADDR) && limits.demands(FI_MR_PROV_KEY)).then_some(Limits {
            inject: limits.inject.min(48),
            message: limits.message.min(256 * 1024),
            transmits: limits.transmits.min(8),
            receives: limits.receives.min(4),
            memory_modes: limits.memory_modes | FI_MR_LOCAL,
            ..limits
        })
    }

    pub fn admit(&mut self, len: usize, limit: usize) -> Result<(), Code> {
        self.posts = self.posts.wrapping_add(1);
        match self.posts % REFUSAL_PERIOD {
            _ if len > limit => Err(FI_EINVAL),
            0 => Err(FI_EAGAIN),
            _ => Ok(()),
        }
    }

    /// Software providers ignore descriptors, so this check stands in for the adapter's.
    pub fn check_registered(span: Span, region: Option<&Region>, access: u64) -> Result<(), Code> {
        let covers = |region: &Region| {
            region.access & access != 0
                && region.span.address <= span.address
                && span.address + span.len <= region.span.address + region.span.len
        };
        if region.is_some_and(covers) { Ok(()) } else { Err(FI_EINVAL) }
    }
}
