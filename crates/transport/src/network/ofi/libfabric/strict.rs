//! The strict test mode: a software provider made as demanding as verbs, and less forgiving.

use os::Span;

use super::abi::{FI_EAGAIN, FI_EINVAL, FI_MR_LOCAL, FI_MR_PROV_KEY, FI_MR_VIRT_ADDR};
use super::library::Offer;
use super::object::{Code, Region};
use crate::network::rdma::Atomic;

/// One post in this many is told to try again.
const REFUSAL_PERIOD: u64 = 5;

/// Counts the posts.
pub struct Strict(u64);

impl Strict {
    /// Cuts the limits down. `None` if the provider keeps to offsets or to the caller's keys.
    pub fn tighten(Offer { limits, info, .. }: &mut Offer) -> Option<Self> {
        (limits.inject, limits.message) = (limits.inject.min(48), limits.message.min(256 * 1024));
        (limits.transmits, limits.receives) = (limits.transmits.min(8), limits.receives.min(4));
        limits.memory_modes |= FI_MR_LOCAL;
        // SAFETY: libfabric fills in all attributes of an offer, and this one is ours to change.
        unsafe { ((*(**info).tx_attr).size, (*(**info).rx_attr).size) = (limits.transmits, limits.receives) };
        (limits.demands(FI_MR_VIRT_ADDR) && limits.demands(FI_MR_PROV_KEY)).then_some(Self(0))
    }

    pub fn admit(&mut self, is_valid: bool) -> Result<(), Code> {
        self.0 += 1;
        is_valid.then_some(()).ok_or(FI_EINVAL)?;
        if self.0.is_multiple_of(REFUSAL_PERIOD) { Err(FI_EAGAIN) } else { Ok(()) }
    }

    /// Slingshot, too, has no product, and takes few integers at a time.
    pub fn atomic_limit(operation: Atomic, most: usize) -> usize {
        if operation == Atomic::Prod { 0 } else { most.min(3) }
    }

    /// Software providers ignore descriptors, so this check stands in for the adapter's.
    pub fn covers(region: &Region, span: Span, access: u64) -> bool {
        let offset = span.address.checked_sub(region.span.address);
        region.access & access != 0 && offset.is_some_and(|offset| offset + span.len <= region.span.len)
    }
}
