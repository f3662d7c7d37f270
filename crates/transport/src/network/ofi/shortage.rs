//! Noticing that the provider is out of memory. It gets its buffers only when a post needs them, and if
//! it cannot, says to try again for ever.

use os::Mapping;

use super::Ofi;
use super::wire::Note;

/// More than a provider asks for at once: `ofi_rxm` grows by 17 MiB.
const HEADROOM: usize = 64 << 20;
/// The pings that a peer must answer while its posts are refused, to show that it is not the cause.
const ANSWERS: u32 = 4;

pub const ADVICE: &str = "raise `ulimit -v`, or set CAMPION_TRANSPORT=tcp, which needs less memory";

pub fn is_short_of_memory() -> bool {
    Mapping::private(HEADROOM).is_err()
}

/// Kept while no post to a peer is accepted.
#[derive(Default)]
pub struct Refusal {
    pings: u32,
    pub pongs: u32,
}

impl Ofi {
    /// Gives up on peers whose posts are refused though nothing is under way that could make room.
    pub(super) fn check_refused(&mut self) {
        if self.slots.transmits >= self.endpoint.limits.transmits || !is_short_of_memory() {
            return;
        }
        for &index in &self.listed {
            let peer = &mut self.peers[index as usize];
            let Some(refusal) = peer.refusal.as_mut().filter(|_| peer.sends + peer.reads == 0) else {
                continue;
            };
            if refusal.pongs >= ANSWERS {
                let provider = self.endpoint.offer.provider();
                self.endings.push((index, format!("libfabric's {provider} is out of memory; {ADVICE}")));
            } else if refusal.pings <= refusal.pongs {
                refusal.pings += 1;
                self.control.note(peer.id, &Note::Ping.encode());
            }
        }
    }
}
