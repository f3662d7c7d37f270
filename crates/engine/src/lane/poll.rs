//! Reads the transports, and hands what they have to the protocol.

use transport::network::Event;

use super::*;

/// One ring's share of a poll, so that a flooding sender starves nobody.
pub(super) const FRAMES_PER_TURN: usize = 64;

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
    #[inline(never)]
    pub fn poll(&mut self) -> bool {
        self.poll_up_to(FRAMES_PER_TURN)
    }

    /// Does all of a poll in few instructions, unless that would find something to do.
    #[inline(always)]
    pub(super) fn pass_idle_poll(&mut self) -> bool {
        let has_chores = self.has_chores();
        let Some(shm) = &mut self.links.shm else { return !has_chores };
        !has_chores && !shm.direct.has_pieces() && shm.endpoint.pass_quiet_round()
    }

    /// Whether a poll has more to do than to read the rings.
    #[inline(always)]
    fn has_chores(&self) -> bool {
        self.links.network.is_some() || self.has_backlog() || self.has_output() || self.has_news()
    }

    #[inline(always)]
    fn poll_up_to(&mut self, frames: usize) -> bool {
        let mut left = self.links.shm.as_mut().map_or(0, |shm| shm.endpoint.begin_round());
        let mut moved = false;
        self.unpolled = 0;
        while let Some(shm) = &mut self.links.shm
            && let Some(from) = shm.endpoint.next_sender(&mut left)
        {
            moved = true;
            if self.read_ring(from, frames) {
                break;
            }
        }
        let has_more = self.has_chores() || (moved && self.has_paused_senders());
        if has_more { self.finish_poll(moved) } else { moved }
    }

    /// Says whether that has ended a blocking call. What follows is then better left in the rings, where it needs
    /// no copy and holds its senders back. After any other completion, it goes on only with plain messages that
    /// have a receive.
    #[inline(never)]
    pub(super) fn read_ring(&mut self, from: usize, mut frames: usize) -> bool {
        let (protocol, Some(shm)) = (&mut self.protocol, &mut self.links.shm) else { return false };
        let (peer, completions, mut needs_helper) = (shm.locals[from], protocol.requests.completions, false);
        protocol.requests.unblocked = false;
        shm.endpoint.read_while(
            from,
            #[inline(always)]
            |frame| {
                let must_take = protocol.requests.completions == completions;
                if !protocol.on_short_frame(peer, frame, must_take) {
                    needs_helper |= must_take.then(|| unseal(protocol, &shm.direct, from, frame))?;
                }
                frames -= 1;
                Some(frames > 0 && !protocol.requests.unblocked)
            },
        );
        needs_helper.then(|| self.summon_helper());
        self.requests.unblocked
    }

    #[inline(never)]
    fn finish_poll(&mut self, mut moved: bool) -> bool {
        let has_stirred = self.poll_network(&mut moved);
        moved |= self.has_news() && self.read_news();
        (moved | has_stirred).then(|| self.match_proposals());
        self.retry_backlog();
        moved |= self.has_output() && self.carry_out();
        self.eventfulness = u32::from(moved || !has_stirred);
        moved | has_stirred
    }

    /// Says whether anything has moved, and notes whether the protocol has heard of it.
    fn poll_network(&mut self, is_heard: &mut bool) -> bool {
        let (protocol, job) = (&mut self.protocol, &*self.job);
        let Some(network) = &mut self.links.network else { return false };
        network.poll(&mut |event| match event {
            Event::Frame(process, frame) if frame.first_chunk() == Some(&LETTER) => {
                (process.job == job.id).then(|| job.launcher.deliver(process.rank, &frame[LETTER.len()..]));
            }
            Event::Frame(process, frame) => {
                *is_heard = true;
                let peer = protocol.peers.identify(process);
                let count = &mut protocol.peers.entry(peer).frames_received;
                *count = count.wrapping_add(1);
                protocol.on_frame(peer, frame);
            }
            Event::Fetched(_, id) if protocol.requests[RequestId(id)].is_rdma() => {
                *is_heard = true;
                protocol.requests.finish(RequestId(id));
                protocol.requests.release(RequestId(id));
            }
            Event::Fetched(_, id) => {
                *is_heard = true;
                let len = protocol.requests.pending(RequestId(id)).map(|slot| slot.status.len);
                len.inspect(|&len| protocol.on_copied(RequestId(id), 0..len, true));
                protocol.requests.release(RequestId(id));
            }
            Event::Aborted(id) => {
                *is_heard = true;
                protocol.requests.release(RequestId(id));
            }
            Event::Deferred(call) => protocol.requests.defer(call),
            Event::Lost(process, reason) => {
                *is_heard = true;
                let peer = protocol.peers.identify(process);
                protocol.on_lost(peer, reason);
                job.launcher.note_loss();
            }
        })
    }

    /// The place of the unexpected message that a receive would take.
    #[inline(always)]
    pub(super) fn find_waiting(&mut self, posting: &Posting) -> Option<Place> {
        (!self.contexts.queues(posting.context).unexpected.is_empty()).then_some(())?;
        (posting.peer == ANY).then(|| self.hear_all_senders(posting.context));
        self.contexts.queues(posting.context).unexpected.find(posting.key)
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

    /// For a thread that has armed the doorbell. [`Self::end_sleep`] must follow. Says whether there is work.
    pub(super) fn prepare_sleep(&mut self, readiness: &mut Readiness) -> bool {
        readiness.is_unsettled |= self.links.shm.as_mut().is_some_and(|shm| !shm.endpoint.prepare_sleep());
        let has_work = self.poll() || self.has_pieces();
        readiness.has_work |= has_work;
        if let Some(network) = &mut self.links.network {
            readiness.network = network.prepare_sleep();
            readiness.must_poll_network = readiness.network.is_none();
        }
        self.has_sleeper = true;
        has_work
    }

    /// For work that no peer announces, of a thread that may leave.
    pub fn rouse_sleeper(&self) {
        self.has_sleeper.then(|| self.doorbell.ring());
    }

    pub fn end_sleep(&mut self) {
        self.has_sleeper = false;
        self.links.shm.iter_mut().for_each(|shm| shm.endpoint.has_sleeper = false);
        self.links.network.iter_mut().for_each(|network| network.end_sleep());
    }
}
