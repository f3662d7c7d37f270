//! Polling the fabric and the control connections.

use std::time::Instant;

use super::Ofi;
use super::fabric::{Code, Completion, TRY_AGAIN};
use super::peer::Route;
use super::slots::{Purpose, Slots};
use super::wire::Note;
use crate::network::interface::{Event, Network};

/// Empty looks at the completion queue, in a row, that show it to be dry. A provider may spend
/// a look on a packet of its own.
const DRY_LOOKS: usize = 8;
/// Bounds the search for a departed peer's last packets while others keep sending.
const LOOK_LIMIT: usize = 4096;

impl Ofi {
    #[inline]
    pub(super) fn progress(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        self.round += 1;
        let mut moved = self.post_listed();
        let is_dry = !self.take_completions(sink);
        moved |= !is_dry;
        moved |= self.control.poll(&mut |event| match event {
            Event::Lost(peer, reason) => self.broken.push((peer, reason)),
            event => sink(event),
        });
        for (from, note) in self.control.notes.replace(Vec::new()).into_iter().flatten() {
            self.take_note(from, &note);
        }
        if is_dry {
            for peer in self.pings.drain(..) {
                self.control.note(peer, &Note::Pong.encode());
            }
        }
        if !(self.watched.is_empty() && self.listed.is_empty()) && self.pinged.elapsed() >= self.ping_period {
            self.pinged = Instant::now();
            self.check_refused();
            self.check_watched();
        }
        if !self.broken.is_empty() || !self.endings.is_empty() {
            self.report_endings(sink);
            moved = true;
        }
        moved |= self.post_listed();
        self.is_lively |= moved;
        moved
    }

    #[inline]
    pub(super) fn post_listed(&mut self) -> bool {
        let (count, mut moved) = (self.listed.len(), false);
        for _ in 0..count {
            let Some(index) = self.listed.pop_front() else { break };
            self.peers[index as usize].is_listed = false;
            moved |= self.post(index);
        }
        moved
    }

    /// Moves completions from the provider's queue to ours.
    #[inline]
    pub(super) fn reap(&mut self) -> bool {
        self.endpoint.reap(|Completion { context, result }| {
            if context.is_null() {
                self.has_lost_packet |= result.is_err();
            } else {
                // SAFETY: every context that is posted is a slot's.
                self.completions.push_back((unsafe { Slots::index_of(context) }, result));
            }
        })
    }

    #[inline]
    fn take_completions(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        if let Err(code) = self.post_receives()
            && code != TRY_AGAIN
        {
            (0..self.peers.len() as u32).for_each(|index| self.fail(index, code));
        }
        let moved = self.reap() || !self.completions.is_empty();
        while let Some((slot, result)) = self.completions.pop_front() {
            self.complete(slot, result, sink);
        }
        // The provider does not say whose injected packet it lost.
        if std::mem::take(&mut self.has_lost_packet) {
            for index in 0..self.peers.len() as u32 {
                let peer = &self.peers[index as usize];
                if peer.route == Route::Fabric && peer.numbers.unacknowledged() > 0 {
                    self.doubt(index);
                }
            }
        }
        moved
    }

    #[inline]
    fn complete(&mut self, slot: u32, result: Result<usize, Code>, sink: &mut dyn FnMut(Event<'_>)) {
        let index = match self.slots[slot].purpose {
            Purpose::Free => return,
            Purpose::Receive => {
                // A stranger's packet may be too long. If one of a peer's failed, its sender is told.
                if let Ok(len) = result {
                    os::valgrind::define(self.slots[slot].post(len).span);
                    self.take_packet(slot, len, sink);
                }
                return self.unposted.push(slot);
            }
            Purpose::Send { peer } => {
                self.peers[peer as usize].sends -= 1;
                peer
            }
            Purpose::Read { peer, token } => {
                self.peers[peer as usize].reads -= 1;
                if result.is_ok() {
                    self.finish_read(peer, token, sink);
                }
                peer
            }
        };
        self.slots.release(slot);
        if let Err(code) = result {
            self.fail(index, code);
        }
    }

    /// The end of a control connection can overtake packets, so those are taken first.
    fn report_endings(&mut self, sink: &mut dyn FnMut(Event<'_>)) {
        let mut dry = 0;
        for _ in 0..LOOK_LIMIT {
            dry = if self.take_completions(sink) { 0 } else { dry + 1 };
            if dry == DRY_LOOKS {
                break;
            }
        }
        let broken = std::mem::take(&mut self.broken).into_iter();
        let mut endings: Vec<_> = broken.map(|(peer, reason)| (self.entry(peer), reason)).collect();
        endings.append(&mut self.endings);
        for (index, reason) in endings {
            if self.peers[index as usize].route != Route::Lost {
                self.part(index);
                sink(Event::Lost(self.peers[index as usize].id, reason));
            }
        }
    }
}
