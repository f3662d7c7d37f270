//! Finding out about peers on other hosts when the launcher is not Campion's.

use board::State;

use super::slots::{Phase, Work};
use super::wire::{Header, Kind};
use super::{Core, Posting, Route};
use crate::ANY;

impl Core {
    /// Where no launcher carries news between hosts, only a connection shows that a peer has gone.
    pub(crate) fn greet_awaited(&mut self, probe: Option<&Posting>) {
        let posted = self.slots.ids().map(|id| &self.slots[id]);
        let posted = posted.filter(|slot| slot.work == Work::Receive && slot.phase == Phase::Waiting);
        let mut awaited: Vec<_> = posted.map(|slot| (slot.peer, slot.context)).collect();
        awaited.extend(probe.map(|posting| (posting.peer, posting.context)));
        awaited.sort_unstable();
        awaited.dedup();
        for (peer, context) in awaited {
            // For a wildcard, one possible sender that is still there is hope enough.
            let present =
                |peer: &u32| *peer != self.job.rank && self.links.states[*peer as usize] == State::Running;
            let any = || self.contexts.members(context)?.addressed.peers().find(present);
            let Some(peer) = (if peer == ANY { any() } else { Some(peer).filter(present) }) else { continue };
            let link = self.links.peer(peer);
            if matches!(link.route, Route::Network(_)) && !link.greeted && !link.talking {
                self.tell(peer, Header::new(Kind::Hello).bytes(), None);
            }
        }
    }
}
