//! Cancelling a send while its receiver computes. In shared memory its envelope has a seal, which the receiver
//! breaks to read it, or the sender to recall it. Once it is read, the receiver's helper thread answers.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::*;

fn breaks(direct: &Direct, sender: usize, send: Token) -> bool {
    direct.seal(sender, send as usize / LANES).compare_exchange(send, NO_TOKEN, AcqRel, Relaxed).is_ok()
}

/// Takes any frame from shared memory, and says whether its sender may now ask to cancel it.
#[inline(never)]
pub(super) fn unseal(protocol: &mut Protocol, direct: &Direct, from: usize, frame: &[u8]) -> bool {
    let peer = protocol.peers.locals[from];
    let envelope = Header::parse(frame).filter(|(kind, ..)| matches!(kind, Kind::Eager | Kind::Rts));
    let sealed = envelope.map(|(_, header, _)| *header).filter(|it| it.flags & flag::SEALED != 0);
    if sealed.is_none_or(|it| breaks(direct, from, it.send)) {
        protocol.on_frame(peer, frame);
    }
    let is_programs =
        |it: &Header| it.derived == 0 && it.context & COLLECTIVE == 0 && it.flags & flag::OF_TASK == 0;
    let Some(Header { send, .. }) = sealed.filter(is_programs) else { return false };
    protocol.could_retract(peer, send) || protocol.peers.entry(peer).partial.is_some()
}

impl LaneState {
    /// For a new non-blocking send that waits for its match.
    pub(super) fn seal(&mut self, id: RequestId) -> Option<()> {
        let (requests, peers) = (&mut self.protocol.requests, &self.protocol.peers);
        let slot =
            requests.pending(id).filter(|slot| slot.phase == Phase::Waiting && !slot.has(flag::POISON))?;
        matches!(peers.known(slot.peer)?.route, Route::Shm(_)).then_some(())?;
        let seal = self.links.shm.as_ref()?.direct.seal(self.doorbell.local, slot.token as usize / LANES);
        let earlier = seal.load(Relaxed);
        let holder = requests.pending(RequestId::of(earlier));
        let is_taken = holder.is_some_and(|it| it.token == earlier && it.has(flag::SEALED));
        (!is_taken).then(|| seal.store(slot.token, Relaxed))?;
        requests[id].flags |= flag::SEALED | running_task().map_or(0, |_| flag::OF_TASK);
        Some(())
    }

    /// Tries to cancel a send or a receive. Its outcome tells whether that worked.
    pub fn cancel(&mut self, id: RequestId) {
        let sealed = self.requests.pending(id).filter(|slot| slot.is_active() && slot.has(flag::SEALED));
        let sealed = sealed.zip(self.links.shm.as_ref());
        let is_recalled =
            sealed.is_some_and(|(slot, shm)| breaks(&shm.direct, self.doorbell.local, slot.token));
        if is_recalled { self.end_cancelled(id) } else { self.protocol.cancel(id) }
    }
}
