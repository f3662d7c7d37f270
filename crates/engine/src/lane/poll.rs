//! Reads the transports, and hands what they have to the protocol.

use std::os::fd::RawFd;

use transport::network::Event;
use transport::shm::Flow;

use super::seals::unseal;
use super::state::LaneState;
use crate::request::RequestId;

/// One ring's share of a poll, so that a flooding sender starves nobody.
const FRAMES_PER_TURN: usize = 64;

/// What lanes say to a thread that is about to sleep on the doorbell.
#[derive(Default)]
pub struct Readiness {
    pub has_work: bool,
    /// A sender may not know yet that it must ring.
    pub is_unsettled: bool,
    pub must_poll_network: bool,
    pub network: Option<RawFd>,
}

impl LaneState {
    /// Does a bounded share of the work that is ready, and says whether there was any.
    #[inline(always)]
    pub fn poll(&mut self) -> bool {
        self.poll_up_to(FRAMES_PER_TURN)
    }

    #[inline(never)]
    fn poll_up_to(&mut self, frames: usize) -> bool {
        let (protocol, mut moved, mut needs_helper) = (&mut self.protocol, false, false);
        (self.unpolled, protocol.requests.unblocked) = (0, false);
        if let Some(shm) = &mut self.links.shm {
            moved = shm.endpoint.poll(
                frames,
                #[inline(always)]
                |from, frame| {
                    let peer = shm.locals[from];
                    needs_helper |= !protocol.on_short_frame(peer, frame)
                        && unseal(protocol, &shm.direct, (from, peer), frame);
                    if protocol.requests.unblocked { Flow::Stop } else { Flow::Continue }
                },
            );
        }
        if needs_helper {
            self.summon_helper();
        }
        if self.links.network.is_some() {
            moved |= self.poll_network();
        }
        if self.has_news() {
            moved |= self.read_news();
        }
        if moved {
            self.match_proposals();
        }
        if self.has_backlog() {
            self.retry_backlog();
        }
        (self.has_output() && self.carry_out()) || moved
    }

    #[inline(never)]
    fn poll_network(&mut self) -> bool {
        let protocol = &mut self.protocol;
        let Some(network) = &mut self.links.network else { return false };
        network.poll(&mut |event| match event {
            Event::Frame(process, frame) => {
                let peer = protocol.peers.identify(process);
                let count = &mut protocol.peers.entry(peer).frames_received;
                *count = count.wrapping_add(1);
                protocol.on_frame(peer, frame);
            }
            Event::Fetched(_, id) => {
                let len = protocol.requests.pending(RequestId(id)).map(|slot| slot.status.len);
                len.inspect(|&len| protocol.on_copied(RequestId(id), 0..len, true));
            }
            Event::Lost(process, reason) => {
                let peer = protocol.peers.identify(process);
                protocol.on_lost(peer, reason);
            }
        })
    }

    /// Comes before a receive or a probe from any source. Senders take turns among the messages that wait, so
    /// now and then each one's next is read, but fewer than are taken.
    #[inline(never)]
    pub fn hear_all_senders(&mut self, context: u32) {
        if self.contexts.queues(context).unexpected.is_empty() {
        } else if let Some(left) = self.wildcard_credit.checked_sub(1) {
            self.wildcard_credit = left;
        } else {
            let before = self.counters.unexpected_messages;
            self.poll_up_to(1);
            self.wildcard_credit = 2 * self.counters.unexpected_messages.saturating_sub(before) + 4;
        }
    }

    /// For a thread that has armed the doorbell. [`Self::end_sleep`] must follow.
    pub(super) fn prepare_sleep(&mut self, readiness: &mut Readiness) {
        readiness.is_unsettled |= self.links.shm.as_mut().is_some_and(|shm| !shm.endpoint.prepare_sleep());
        readiness.has_work |= self.poll() || self.has_pieces();
        if let Some(network) = &mut self.links.network {
            readiness.network = network.prepare_sleep();
            readiness.must_poll_network = readiness.network.is_none();
        }
        self.has_sleeper = true;
    }

    pub fn end_sleep(&mut self) {
        self.has_sleeper = false;
        self.links.shm.iter_mut().for_each(|shm| shm.endpoint.has_sleeper = false);
        self.links.network.iter_mut().for_each(|network| network.end_sleep());
    }
}
