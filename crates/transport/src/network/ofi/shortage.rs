//! Noticing that the provider is out of memory. It gets its buffers only when a post needs them, and if
//! it cannot, says to try again for ever.

use os::Mapping;

/// More than a provider asks for at once: `ofi_rxm` grows by 17 MiB.
const HEADROOM: usize = 64 << 20;

pub const ADVICE: &str = "raise `ulimit -v`, or set CAMPION_TRANSPORT=tcp, which needs less memory";

pub fn is_short_of_memory() -> bool {
    Mapping::private(HEADROOM).is_err()
}

/// Kept while no post to a peer is accepted.
#[derive(Default)]
pub struct Refusal {
    pub(super) pings: u32,
    pub pongs: u32,
}
