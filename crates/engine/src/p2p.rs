//! Sends and receives on a communicator.

use datatype::Buffer;
use transport::shm::CELL_PAYLOAD;

use crate::protocol::slots::flag;
use crate::protocol::{Core, Intake, Posting, ROOMY_EAGER_LIMIT, Receipt, SHORT_LIMIT, Sending};
use crate::{ANY, Comm, Engine, Error, Outcome, PeerId, RequestId, Result, Status};

/// How long a blocking receive watches its one ring before it polls everything.
const RING_WATCH: u32 = 1000;

/// When a send is done. A ready send is a standard one; a buffered one is [`crate::SendBuffer`]'s.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Once the buffer may be used again.
    Standard,
    /// Once the message is also matched.
    Synchronous,
}

impl Mode {
    #[inline]
    fn flags(self) -> u8 {
        if self == Self::Synchronous { flag::SYNCHRONOUS } else { 0 }
    }
}

/// Quick tries, for callers that count instructions. Each does the job of the call that it is named
/// after, or does nothing, as when an argument is wrong or a wildcard.
impl Comm {
    #[inline(always)]
    pub fn send_express(&self, buffer: &Buffer, dest: u32, tag: u32) -> bool {
        self.send_cell(0, buffer, dest, tag)
    }

    /// `lane` is 0, or `COLLECTIVE`.
    #[inline(always)]
    pub(crate) fn send_cell(&self, lane: u32, buffer: &Buffer, dest: u32, tag: u32) -> bool {
        let Some((Posting { peer, .. }, context)) = self.regular(dest, tag) else { return false };
        let Some(mut core) = self.engine().core.try_biased() else { return false };
        let Some(sleeper) = core.send_cell(peer, [context | lane, self.rank(), tag], buffer) else {
            return false;
        };
        drop(core);
        if let Some(seat) = sleeper {
            self.engine().wake(seat);
        }
        true
    }

    #[inline(always)]
    pub fn recv_express(&self, buffer: &Buffer, source: u32, tag: u32) -> Option<Status> {
        let (posting, _) = self.regular(source, tag)?;
        self.engine().core.try_biased()?.receive_cell(&posting, buffer)
    }

    /// As `recv_express`, for a message that comes soon. It gives only the length, which fits a register.
    #[inline(never)]
    pub fn recv_soon(&self, buffer: &Buffer, source: u32, tag: u32) -> Option<usize> {
        let (posting, _) = self.regular(source, tag)?;
        self.engine().watch_ring(&posting, buffer).map(|status| status.len)
    }

    #[inline(always)]
    pub fn irecv_express(&self, buffer: &Buffer, source: u32, tag: u32) -> Option<RequestId> {
        let (posting, _) = self.regular(source, tag)?;
        self.engine().core.try_biased()?.post_plainly(&posting, buffer)
    }
}

impl Comm {
    #[inline(always)]
    pub fn send(&self, buffer: &Buffer, dest: u32, tag: u32, mode: Mode) -> Result<()> {
        if mode == Mode::Standard && buffer.len() <= CELL_PAYLOAD && self.send_express(buffer, dest, tag) {
            return Ok(());
        }
        self.check_destination(dest, tag)?;
        if mode == Mode::Standard && self.engine().try_shortcut(&self.sending(0, dest, tag), buffer) {
            return Ok(());
        }
        self.send_and_wait(buffer, dest, tag, mode)
    }

    #[inline(never)]
    fn send_and_wait(&self, buffer: &Buffer, dest: u32, tag: u32, mode: Mode) -> Result<()> {
        let call = if mode == Mode::Standard { "MPI_Send" } else { "MPI_Ssend" };
        let _call = self.traced(call);
        let id = self.engine().start_send(&self.sending(0, dest, tag), buffer, mode.flags() | flag::BLOCKING);
        self.engine().wait_owned(call, id).into_result().map(drop)
    }

    /// Starts a send. The buffer's memory must stay valid until the request is done.
    #[inline(always)]
    pub fn isend(&self, buffer: &Buffer, dest: u32, tag: u32, mode: Mode) -> Result<RequestId> {
        if mode == Mode::Standard && buffer.len() <= CELL_PAYLOAD && self.send_express(buffer, dest, tag) {
            return Ok(RequestId::SENT);
        }
        self.check_destination(dest, tag)?;
        if mode == Mode::Standard && self.engine().try_shortcut(&self.sending(0, dest, tag), buffer) {
            return Ok(RequestId::SENT);
        }
        Ok(self.start_send(buffer, dest, tag, mode))
    }

    #[inline(never)]
    fn start_send(&self, buffer: &Buffer, dest: u32, tag: u32, mode: Mode) -> RequestId {
        let _call = self.traced("MPI_Isend");
        self.engine().start_send(&self.sending(0, dest, tag), buffer, mode.flags())
    }

    #[inline(always)]
    pub fn recv(&self, buffer: &Buffer, source: u32, tag: u32) -> Outcome {
        if let Err(error) = self.check_source(source, tag) {
            return Err(error).into();
        }
        match self.engine().watch_ring(&self.posting(0, source, tag), buffer) {
            Some(status) => Ok(status).into(),
            None => self.post_and_wait(buffer, source, tag),
        }
    }

    #[inline(never)]
    fn post_and_wait(&self, buffer: &Buffer, source: u32, tag: u32) -> Outcome {
        let _call = self.traced("MPI_Recv");
        self.engine().receive_and_wait("MPI_Recv", &self.posting(0, source, tag), buffer)
    }

    /// Starts a receive. The buffer's memory must stay valid until the request is done.
    #[inline(always)]
    pub fn irecv(&self, buffer: &Buffer, source: u32, tag: u32) -> Result<RequestId> {
        self.irecv_express(buffer, source, tag).map_or_else(|| self.start_receive(buffer, source, tag), Ok)
    }

    #[inline(never)]
    fn start_receive(&self, buffer: &Buffer, source: u32, tag: u32) -> Result<RequestId> {
        let _call = self.traced("MPI_Irecv");
        self.check_source(source, tag)?;
        Ok(self.engine().start_receive(&self.posting(0, source, tag), buffer, 0))
    }

    /// A long message has more ways to go if its sender is known to stay.
    #[inline(always)]
    fn send_beside_receive(&self, data: &Buffer, (dest, tag): (u32, u32)) -> Result<RequestId> {
        if data.len() <= ROOMY_EAGER_LIMIT {
            return self.isend(data, dest, tag, Mode::Standard);
        }
        self.check_destination(dest, tag)?;
        let (engine, sending) = (self.engine(), self.sending(0, dest, tag));
        // A blocking send to oneself would be buffered.
        Ok(engine.start_send(&sending, data, if sending.peer == engine.me() { 0 } else { flag::BLOCKING }))
    }

    /// Sends and receives at once. Each of `to` and `from` is a rank and a tag.
    pub fn sendrecv(&self, data: &Buffer, to: (u32, u32), into: &Buffer, from: (u32, u32)) -> Outcome {
        let _call = self.traced("MPI_Sendrecv");
        let send = match self.check_source(from.0, from.1).and_then(|()| self.send_beside_receive(data, to)) {
            Ok(send) => send,
            Err(error) => return Err(error).into(),
        };
        let (engine, posting) = (self.engine(), self.posting(0, from.0, from.1));
        if send == RequestId::SENT
            && let Some(status) = engine.watch_ring(&posting, into)
        {
            return Ok(status).into();
        }
        let received = engine.receive_and_wait("MPI_Sendrecv", &posting, into);
        let sent = engine.wait_owned("MPI_Sendrecv", send);
        Outcome { status: received.status, error: received.error.or(sent.error) }
    }
}

/// The steps that point-to-point and collective operations share.
impl Engine {
    #[inline(never)]
    fn wake(&self, seat: usize) {
        self.job().board.ring(seat);
    }

    /// Sends a small plain message at once, if the way is clear.
    #[inline(always)]
    pub(crate) fn try_shortcut(&self, sending: &Sending, buffer: &Buffer) -> bool {
        let envelope = &sending.envelope;
        let short = [envelope.context, envelope.source, envelope.tag];
        envelope.derived == 0 && buffer.len() <= SHORT_LIMIT && {
            let mut core = self.lock_quietly();
            core.count_operation();
            core.try_shortcut(sending.peer, short, buffer)
        }
    }

    pub(crate) fn start_send(&self, sending: &Sending, buffer: &Buffer, flags: u8) -> RequestId {
        let mut core = self.lock_for_operation();
        let sent = match flags {
            _ if buffer.len() > SHORT_LIMIT && flags & flag::SYNCHRONOUS == 0 => {
                core.offer_briskly(sending, buffer, flags).or_else(|| core.send_frames(sending, buffer))
            }
            // A waiter could be in a user's task when a deferred message is due.
            flag::BLOCKING => core.send_to_network(sending, buffer, !self.tasks.any_queued()),
            _ => None,
        };
        sent.unwrap_or_else(|| core.start_send(sending, buffer, flags, None))
    }

    /// Sends an error in place of a collective's message. The request ends with that error too.
    pub(crate) fn start_poison(&self, sending: &Sending, error: Error) -> RequestId {
        self.lock().start_send(sending, &Buffer::empty(), 0, Some(error))
    }

    #[inline]
    pub(crate) fn start_receive(&self, posting: &Posting, buffer: &Buffer, flags: u8) -> RequestId {
        self.lock_for_operation().start_receive(posting, buffer, flags)
    }

    #[inline(always)]
    pub(crate) fn start_receive_through(
        &self,
        posting: &Posting,
        buffer: &Buffer,
        flags: u8,
        intake: Intake,
    ) -> RequestId {
        match intake {
            Intake::Plain => self.start_receive(posting, buffer, flags),
            _ => self.lock_for_operation().start_receive_through(posting, buffer, flags, intake),
        }
    }

    #[inline(always)]
    fn receive_and_wait(&self, call: &'static str, posting: &Posting, buffer: &Buffer) -> Outcome {
        match self.start_blocking_receive(posting, buffer, Intake::Plain) {
            Receipt::Done(status) => Ok(status).into(),
            Receipt::Pending(id) => self.wait_owned(call, id),
        }
    }

    /// For a receive that is waited for next, and that [`Self::watch_ring`] has failed.
    #[inline(always)]
    pub(crate) fn start_blocking_receive(
        &self,
        posting: &Posting,
        buffer: &Buffer,
        intake: Intake,
    ) -> Receipt {
        let taken =
            if buffer.len() > SHORT_LIMIT { self.watch_for_frames(posting, buffer, intake) } else { None };
        taken.unwrap_or_else(|| {
            Receipt::Pending(self.start_receive_through(posting, buffer, flag::BLOCKING, intake))
        })
    }

    /// As `watch_ring`, for a message of several frames. It does not wait while this rank has other work.
    #[inline(never)]
    fn watch_for_frames(&self, posting: &Posting, buffer: &Buffer, intake: Intake) -> Option<Receipt> {
        let mut core = self.core.try_biased()?;
        let ring = core.links.known(posting.peer)?.inbound?;
        core.may_skip_queues(posting).then_some(())?;
        let may_wait = core.expects_long(buffer) && core.is_at_rest() && !self.core.is_shared();
        core.try_next_frames(ring, posting, buffer, intake, |core| {
            if may_wait {
                self.await_frame(core, ring, posting.peer, buffer.len());
            }
        })
    }

    /// Waits a moment for a frame from one peer, and keeps the lock.
    #[inline(always)]
    fn await_frame(&self, core: &mut Core, ring: usize, peer: PeerId, room: usize) {
        if self.job().crowded {
            self.await_frame_in_crowd(core, Some(peer), |core| core.has_frame(ring).then_some(ring));
        } else {
            core.await_frame(ring, peer, room, RING_WATCH, || self.core.is_wanted());
        }
    }

    /// For a blocking receive: takes a small message straight from its ring, if it comes soon.
    #[inline(always)]
    pub(crate) fn watch_ring(&self, posting: &Posting, buffer: &Buffer) -> Option<Status> {
        self.look_in_ring(posting, buffer, true)
    }

    #[inline(always)]
    pub(crate) fn look_in_ring(&self, posting: &Posting, buffer: &Buffer, may_wait: bool) -> Option<Status> {
        let mut core = self.core.try_biased()?;
        let may_wait = may_wait
            && !core.expects_long(buffer)
            && (!self.core.is_shared() || self.start_biased_turn(&mut core));
        if posting.peer == ANY {
            return self.watch_all_rings(&mut core, posting, buffer, may_wait);
        }
        let ring = core.links.known(posting.peer)?.inbound?;
        core.may_skip_queues(posting).then_some(())?;
        if may_wait {
            self.await_frame(&mut core, ring, posting.peer, buffer.len());
        }
        core.try_next_frame(ring, posting, buffer)
    }

    /// As `watch_ring`, for a wildcard source. It does not wait where a network could have the message.
    #[inline(never)]
    fn watch_all_rings(
        &self,
        core: &mut Core,
        posting: &Posting,
        buffer: &Buffer,
        may_wait: bool,
    ) -> Option<Status> {
        let ring = if !core.may_skip_queues(posting) {
            None
        } else if core.links.network.is_some() || !may_wait {
            core.busy_ring()
        } else if self.job().crowded {
            let partner = core.last_heard();
            self.await_frame_in_crowd(core, partner, Core::busy_ring)
        } else {
            let looks = 0..=RING_WATCH as usize / (4 + core.links.locals.len());
            looks.take_while(|_| !self.core.is_wanted()).find_map(|_| core.busy_ring())
        }?;
        core.try_next_frame(ring, posting, buffer)
    }
}
