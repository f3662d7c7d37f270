//! Where providers differ in ways that `fi_getinfo` does not tell. Each fact is from their source.

use super::choice;
use super::libfabric::{Endpoint, Offer};
use crate::network::Options;

pub const MEMORY_ADVICE: &str = "raise `ulimit -v`, or set CAMPION_TRANSPORT=tcp, which needs less memory";

/// A provider gets its buffers only when a post needs them, and if it cannot, says to try again for ever.
/// None asks for so much at once: `ofi_rxm` grows by 17 MiB.
pub fn is_short_of_memory() -> bool {
    os::Mapping::private(64 << 20).is_err()
}

pub fn open(options: &Options) -> Result<Endpoint, String> {
    choice::open(options).map_err(|reason| match is_short_of_memory() {
        true => format!("{reason}. Memory is short: {MEMORY_ADVICE}"),
        false => reason,
    })
}

#[derive(Clone, Copy)]
pub struct Manners {
    /// It has a hidden connection to each peer. Once that has broken, it refuses posts while it calls in vain.
    pub has_connections: bool,
    /// Removing a peer's address closes that connection, and so ends the operations in both directions.
    pub can_sever: bool,
    /// Closing a connection in the middle of a read frees that twice, and crashes: `tcp` before 1.18.
    pub mishandles_reads: bool,
    /// An operation on a dead or cut-off peer ends, be it only by severing.
    pub ends_operations: bool,
    /// A read from a dead peer fails or is refused. Elsewhere it only waits, or crashes the process as on `ucx`.
    pub takes_probes: bool,
    /// Its descriptor, if it has one, becomes readable with no call of ours. PSM's never does.
    pub wakes_sleepers: bool,
}

impl Manners {
    pub fn of(offer: &Offer) -> Self {
        let is = |name| offer.provider.split(';').any(|part| part == name);
        let has_connections = is("ofi_rxm") || is("tcp");
        let can_sever = is("ofi_rxm") && offer.library.is_at_least(1, 17);
        let mishandles_reads = is("tcp") && !offer.library.is_at_least(1, 18);
        Self {
            mishandles_reads,
            has_connections,
            can_sever,
            ends_operations: (can_sever && !mishandles_reads) || is("verbs") || is("cxi"),
            takes_probes: has_connections || is("cxi") || is("efa"),
            wakes_sleepers: has_connections || is("cxi") || is("efa"),
        }
    }
}
