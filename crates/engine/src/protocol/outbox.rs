//! Frames that wait for room in a transport. Notes about transfers go first, then envelopes in
//! their order, then the bytes of transfers that are already matched.

use std::ops::Range;

use board::State;
use datatype::Buffer;

use super::links::{Haste, Peer};
use super::slots::{Token, Work};
use super::wire::{Header, Kind};
use super::{Core, PeerId, RequestId};

/// Bounds the time for which one peer's bytes keep the lock.
const FRAMES_PER_TURN: usize = 8;

pub struct Control {
    frame: Vec<u8>,
    /// The request that is not done until the frame is out.
    pub holds: Option<RequestId>,
}

pub struct Stream {
    pub send: Token,
    pub receive: Token,
    pub bytes: Range<usize>,
    pub is_tentative: bool,
}

/// The bytes in a transfer's first frame through shared memory to a receiver that is idle until then. It
/// ends at the start of a line if that lies in a long run, which the later frames then copy faster.
fn first_frame(buffer: &Buffer) -> usize {
    const LEN: usize = 8 << 10;
    let next = (buffer.len() >= 2 * LEN).then(|| buffer.runs(LEN, LEN).next()).flatten();
    LEN - next.filter(|run| run.len == LEN).map_or(0, |run| run.address % os::cache::LINE)
}

impl Core {
    /// Sends a note. The peer may depend on it, so `holds` is not done before it is out.
    pub(crate) fn tell(&mut self, peer: PeerId, frame: &[u8], holds: Option<RequestId>) {
        if self.links.states[peer as usize] >= State::Exited {
            return;
        }
        if self.links.peer(peer).control.is_empty() && self.emit_note(peer, frame) {
            holds.into_iter().for_each(|id| self.hold_until_flushed(peer, id));
        } else {
            holds.into_iter().for_each(|id| self.slots[id].holds += 1);
            self.links.peer(peer).control.push_back(Control { frame: frame.to_vec(), holds });
            self.mark_backlogged(peer);
        }
    }

    pub(super) fn emit_note(&mut self, peer: PeerId, frame: &[u8]) -> bool {
        self.links.emit(peer, frame, &Buffer::empty(), 0..0, Haste::Now).is_some()
    }

    pub(super) fn hold_until_flushed(&mut self, peer: PeerId, id: RequestId) {
        if !self.links.is_flushed(peer) {
            self.slots[id].holds += 1;
            self.links.peer(peer).unflushed.push(id);
            self.mark_backlogged(peer);
        }
    }

    pub(super) fn queue_stream(&mut self, peer: PeerId, stream: Stream) {
        self.links.peer(peer).streams.push_back(stream);
        self.mark_backlogged(peer);
    }

    pub(super) fn mark_backlogged(&mut self, peer: PeerId) {
        if !std::mem::replace(&mut self.links.peer(peer).backlogged, true) {
            self.backlog.push(peer);
        }
    }

    /// Whether nothing of this rank's needs a poll to go on.
    #[inline]
    pub fn is_at_rest(&self) -> bool {
        self.slots.are_all_free() && self.backlog.is_empty()
    }

    pub fn is_backlogged(&mut self, peer: PeerId) -> bool {
        self.links.known(peer).is_some_and(|peer| peer.backlogged)
    }

    pub(super) fn pump_backlog(&mut self) -> bool {
        let (mut moved, mut place) = (false, 0);
        while let Some(&id) = self.backlog.get(place) {
            moved |= self.pump_control(id)
                | self.pump_envelopes(id)
                | self.pump_streams(id)
                | self.release_flushed(id);
            let peer = self.links.peer(id);
            peer.backlogged =
                peer.control.len() + peer.envelopes.len() + peer.streams.len() + peer.unflushed.len() > 0;
            if peer.backlogged {
                place += 1;
            } else {
                self.backlog.swap_remove(place);
            }
        }
        moved
    }

    fn pump_control(&mut self, peer: PeerId) -> bool {
        let mut moved = false;
        while let Some(control) = self.links.peer(peer).control.pop_front() {
            if !self.emit_note(peer, &control.frame) {
                self.links.peer(peer).control.push_front(control);
                break;
            }
            self.links.peer(peer).unflushed.extend(control.holds);
            moved = true;
        }
        moved
    }

    fn pump_envelopes(&mut self, peer: PeerId) -> bool {
        let mut moved = false;
        while let Some(&token) = self.links.peer(peer).envelopes.front() {
            if let Some(id) = self.slots.active(token, Work::Send, peer) {
                let before = self.slots[id].remaining;
                if !self.emit_envelope(id) {
                    return moved || self.slots[id].remaining != before;
                }
            }
            self.links.peer(peer).envelopes.pop_front();
            moved = true;
        }
        // The next send opens the shortcut again, and polls: the room just found may be newer than a pause.
        moved
    }

    fn pump_streams(&mut self, peer: PeerId) -> bool {
        let mut moved = false;
        for _ in 0..FRAMES_PER_TURN {
            let Some(mut stream) = self.links.peer(peer).streams.pop_front() else { break };
            let id = self.slots.active(stream.send, Work::Send, peer);
            let Some(id) = id.filter(|&id| !stream.is_tentative || self.still_streams(id)) else {
                moved = true;
                continue;
            };
            let Peer { streams, sender, last_asked, .. } = self.links.peer(peer);
            let is_answered = self.slots.active(*last_asked, Work::Receive, peer).is_some();
            if sender.as_ref().is_some_and(|sender| {
                sender.is_far_ahead(stream.bytes.start, is_answered)
                    || (stream.is_tentative && sender.is_filling())
            }) {
                streams.push_front(stream);
                break;
            }
            let buffer = &self.slots[id].buffer;
            let is_tentative = stream.is_tentative;
            let kind = if is_tentative { Kind::Tentative } else { Kind::Data };
            let header = Header::about(kind, stream.send, stream.receive, stream.bytes.clone());
            let mut step = self.links.frame_payload(peer, buffer.len());
            if stream.bytes.start == 0 && self.links.peer(peer).sender.is_some() && !is_answered {
                step = first_frame(buffer);
            }
            let end = stream.bytes.end.min(stream.bytes.start + step);
            let sent = self.links.emit(peer, header.bytes(), buffer, stream.bytes.start..end, Haste::Now);
            stream.bytes.start += sent.unwrap_or(0);
            if stream.bytes.is_empty() {
                self.hold_until_flushed(peer, id);
            } else {
                self.links.peer(peer).streams.push_front(stream);
            }
            let Some(sent) = sent else { break };
            if is_tentative {
                self.note_sent(id, sent);
            } else {
                self.account(id, sent);
            }
            moved = true;
            // That may be the offer of a message that should cross this one, and not follow it.
            if !is_answered && self.links.peer(peer).inbound.is_some_and(|ring| self.has_frame(ring)) {
                break;
            }
        }
        moved
    }

    fn release_flushed(&mut self, peer: PeerId) -> bool {
        if self.links.peer(peer).unflushed.is_empty() {
            return false;
        }
        self.links.network.iter_mut().for_each(|network| network.flush());
        let flushed = self.links.is_flushed(peer);
        if flushed {
            self.links.peer(peer).unflushed.drain(..).for_each(|id| self.slots.release(id));
        }
        flushed
    }
}
