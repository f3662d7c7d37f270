//! Packing frames into packets, and taking packets apart.

use super::Ofi;
use super::fabric::{Code, TRY_AGAIN};
use super::peer::Route;
use super::slots::Purpose;
use super::wire::{Frames, HEADER, Header, PACKET_LIMIT, PREFIX};
use crate::network::interface::{Event, Network};

/// How many of the first bytes of a backlog, in whole frames, fit in a packet.
#[inline]
fn packet_share(backlog: &[u8]) -> usize {
    if HEADER + backlog.len() <= PACKET_LIMIT {
        return backlog.len();
    }
    let mut fitting = Frames(&backlog[..PACKET_LIMIT - HEADER]);
    fitting.by_ref().map(|frame| PREFIX + frame.len()).sum()
}

impl Ofi {
    /// Posts all that can be posted for a peer, and lists it if it must try again.
    #[inline]
    pub(super) fn post(&mut self, index: u32) -> bool {
        let mut moved = false;
        let outcome = match self.peers[index as usize].route {
            Route::Greeted | Route::Lost => Ok(()),
            Route::Control => self.divert(index, &mut moved).and(self.post_packets(index, &mut moved)),
            Route::Probing => self.post_packets(index, &mut moved),
            Route::Fabric => self.post_packets(index, &mut moved).and(self.post_reads(index, &mut moved)),
        };
        let peer = &mut self.peers[index as usize];
        let is_diverting = peer.route == Route::Control && !peer.backlog.is_empty();
        let is_refused = outcome == Err(TRY_AGAIN) && !moved && !is_diverting;
        peer.refusal = is_refused.then(|| peer.refusal.take().unwrap_or_default());
        match outcome {
            Ok(()) => {}
            Err(TRY_AGAIN) => self.list(index),
            Err(code) => self.fail(index, code),
        }
        moved
    }

    /// The most sends, or reads, that one peer has under way: a slow one must not take them all.
    pub(super) fn share(&self) -> usize {
        (self.endpoint.limits.transmits / 8).max(2)
    }

    #[inline]
    fn post_packets(&mut self, index: u32, moved: &mut bool) -> Result<(), Code> {
        let share = self.share();
        let peer = &mut self.peers[index as usize];
        let Some((handle, pass)) = peer.address else { return Ok(()) };
        loop {
            let may_send = peer.route == Route::Fabric && peer.numbers.has_window();
            let frames =
                &peer.backlog.bytes()[..if may_send { packet_share(peer.backlog.bytes()) } else { 0 }];
            if frames.is_empty() && !peer.numbers.owes_packet() {
                return Ok(());
            }
            let (header, len) = (peer.numbers.header(pass), HEADER + frames.len());
            let fill = |packet: &mut [u8]| {
                packet[..HEADER].copy_from_slice(&header.encode());
                packet[HEADER..len].copy_from_slice(frames);
            };
            if len <= self.endpoint.limits.inject {
                fill(&mut self.scratch);
                self.endpoint.inject(&self.scratch[..len], handle)?;
            } else {
                if peer.sends >= share || self.slots.transmits >= self.endpoint.limits.transmits {
                    return Err(TRY_AGAIN);
                }
                let slot = match self.slots.take(Purpose::Send { peer: index }, &mut self.endpoint) {
                    // No more memory can be registered, but a slot will come back.
                    Err(_) if self.slots.transmits > 0 => return Err(TRY_AGAIN),
                    taken => taken?,
                };
                fill(&mut self.slots[slot].packet);
                // SAFETY: the slot is not free again until the send has completed.
                let posted = unsafe { self.endpoint.send(self.slots[slot].post(len), handle) };
                posted.inspect_err(|_| self.slots.release(slot))?;
                peer.sends += 1;
            }
            self.traffic.staged_bytes += Frames(frames).map(|frame| frame.len() as u64).sum::<u64>();
            peer.numbers.note_sent(header, len > HEADER);
            peer.backlog.consume(len - HEADER, &mut self.spares);
            *moved = true;
        }
    }

    /// Hands a backlog to the control connection.
    fn divert(&mut self, index: u32, moved: &mut bool) -> Result<(), Code> {
        let peer = &mut self.peers[index as usize];
        while let Some(frame) = Frames(peer.backlog.bytes()).next() {
            self.control.reserve(peer.id, frame.len()).ok_or(TRY_AGAIN)?.copy_from_slice(frame);
            let len = PREFIX + frame.len();
            peer.backlog.consume(len, &mut self.spares);
            self.control.commit(peer.id, !peer.backlog.is_empty());
            *moved = true;
        }
        Ok(())
    }

    /// Posts the receive buffers that the provider does not have.
    #[inline]
    pub(super) fn post_receives(&mut self) -> Result<(), Code> {
        while let Some(&slot) = self.unposted.last() {
            // SAFETY: the packet is not read until the receive has completed.
            unsafe { self.endpoint.receive(self.slots[slot].post(PACKET_LIMIT)) }?;
            self.unposted.pop();
        }
        Ok(())
    }

    #[inline]
    pub(super) fn take_packet(&mut self, slot: u32, len: usize, sink: &mut dyn FnMut(Event<'_>)) {
        // A packet without a pass that we gave out is a stranger's.
        let Some((header, Frames(frames))) = self.slots[slot].packet.get(..len).and_then(Header::decode)
        else {
            return;
        };
        let Some(&index) = self.passes.get(&header.pass) else { return };
        let peer = &mut self.peers[index as usize];
        if peer.route == Route::Lost {
            return;
        }
        let id = peer.id;
        if peer.numbers.take(header, frames, |frame| sink(Event::Frame(id, frame))).is_none() {
            return self.endings.push((index, "it sent a packet that makes no sense".to_owned()));
        }
        // Either shows that packets pass in both directions.
        if peer.route == Route::Probing && (peer.numbers.acknowledged > 0 || !frames.is_empty()) {
            (peer.route, peer.watch) = (Route::Fabric, None);
        }
        if peer.numbers.owes_packet() || !peer.backlog.is_empty() {
            self.list(index);
        }
    }
}
