//! The channel that the collective algorithms run on.

use std::cell::{Cell, OnceCell};

use super::*;

const _: () = assert!(transport::shm::STAGE >= coll::STAGE);
/// A shorter buffer, with its source, fits the last-level cache of most cores.
const UNCACHEABLE: usize = 4 << 20;

/// An operation's tags: towards the addressed group, and within an intercommunicator's own side.
#[derive(Clone, Copy)]
pub struct Tags {
    pub addressed: u32,
    pub local: u32,
}

/// One collective's view of its communicator.
///
/// After an error the algorithm runs on, but every message that it sends carries the error in place of
/// data. So each rank whose result would have been wrong hears why, and none is left waiting.
pub struct Link<'a> {
    comm: &'a Comm,
    plan: &'a Plan,
    tags: Tags,
    /// The call that is blocked until the collective ends, if one is.
    blocked: Option<&'static str>,
    flags: u16,
    error: OnceCell<Error>,
    /// Whether a message that leaves its buffer unfilled is an error.
    exact: Cell<bool>,
}

pub struct Transfer<'a> {
    link: &'a Link<'a>,
    request: RequestId,
    /// The fewest bytes that may arrive.
    least: u32,
}

pub struct Stage<'a> {
    lane: &'a Lane,
    bytes: Buffer,
}

deref!(Stage<'_>, bytes: Buffer);

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.lane.lock().links.shm.iter_mut().for_each(|shm| shm.direct.is_stage_taken = false);
    }
}

impl<'a> Link<'a> {
    pub(super) fn new(comm: &'a Comm, tags: Tags, blocked: Option<&'static str>) -> Self {
        let flags = blocked.map_or(0, |_| flag::BLOCKING);
        Self { comm, plan: comm.plan(), tags, blocked, flags, error: OnceCell::new(), exact: false.into() }
    }

    #[inline]
    pub(super) fn finish(&mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), |error| Err(error.on(self.comm.id())))
    }

    /// Fails the collective, here and on every rank that hears from this one from now on.
    #[cold]
    pub fn fail(&self, error: Error) {
        self.error.get_or_init(|| error);
    }

    pub(super) fn comm(&self) -> &'a Comm {
        self.comm
    }

    pub(super) fn error(&self) -> Option<&Error> {
        self.error.get()
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.error.get().is_some()
    }

    #[cold]
    fn fail_short(&self, len: usize, least: u32) {
        let (rank, remedy) = (self.comm.rank(), "give all ranks matching counts and datatypes");
        self.fail(error!(Count, "rank {rank} expects {least} bytes, but got {len}; {remedy}"));
    }

    pub fn is_inter(&self) -> bool {
        self.comm.local_side().is_some()
    }

    /// The communicator, rank and tag by which one of the algorithm's peers is reached.
    #[inline(always)]
    fn route(&self, peer: usize) -> (&Comm, u32, u32) {
        let peer = peer as u32;
        match self.comm.local_side() {
            None => (self.comm, peer, self.tags.addressed),
            Some(local) if peer < local.size() => (local, peer, self.tags.local),
            Some(local) => (self.comm, peer - local.size(), self.tags.addressed),
        }
    }

    #[inline(never)]
    fn start_send(&self, to: usize, data: &Buffer) -> RequestId {
        let (comm, rank, tag) = self.route(to);
        if self.error.get().is_none() && comm.try_send_on(COLLECTIVE, data, rank, tag) {
            return RequestId::SENT;
        }
        let poison = self.error.get().cloned();
        let data = if poison.is_some() { const { &Buffer::empty() } } else { data };
        comm.lane().start_send(comm.sending(COLLECTIVE, rank, tag, self.flags), data, poison)
    }

    #[inline(never)]
    fn start_receive(&self, from: usize, into: &Buffer, intake: Option<Intake>) -> Transfer<'_> {
        let (comm, rank, tag) = self.route(from);
        let least = if self.exact.get() { into.len().try_into().unwrap_or(u32::MAX) } else { 0 };
        let posting = comm.posting(COLLECTIVE, rank, tag).with(self.flags);
        Transfer { link: self, request: comm.lane().start_receive(&posting, into, intake), least }
    }

    #[inline(never)]
    fn poll(&self, request: RequestId, least: u32, context: &Context<'_>) -> Poll<()> {
        let outcome = match self.blocked {
            Some(call) => self.comm.engine().wait_owned(call, request),
            None => ready!(self.comm.engine().poll_request(request, context)),
        };
        match outcome.error {
            Some(error) => self.fail(error),
            None if outcome.status.len < least as usize => self.fail_short(outcome.status.len, least),
            None => {}
        }
        Poll::Ready(())
    }
}

impl Future for Transfer<'_> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Transfer { link, request, least } = *self;
        if request == RequestId::SENT { Poll::Ready(()) } else { link.poll(request, least, context) }
    }
}

impl Channel for Link<'_> {
    type Transfer<'a>
        = Transfer<'a>
    where
        Self: 'a;
    type Stage<'a>
        = Stage<'a>
    where
        Self: 'a;

    fn plan(&self) -> &Plan {
        self.plan
    }

    fn remote_size(&self) -> usize {
        self.comm.remote_group().map_or(0, |group| group.size() as usize)
    }

    fn demand_full_buffers(&self) {
        self.exact.set(true);
    }

    #[inline]
    fn send(&self, to: usize, data: &Buffer) -> Transfer<'_> {
        Transfer { link: self, request: self.start_send(to, data), least: 0 }
    }

    #[inline]
    fn post(&self, from: usize, into: &Buffer) -> Transfer<'_> {
        self.start_receive(from, into, None)
    }

    fn post_piece(&self, from: usize, into: &Buffer, whole: usize) -> Transfer<'_> {
        let share = || os::cache::last_level_size() / self.comm.engine().lanes.locals.len();
        let is_uncacheable = whole >= UNCACHEABLE && 2 * whole >= share();
        self.start_receive(from, into, is_uncacheable.then_some(Intake::Streaming))
    }

    #[inline]
    fn recv(&self, from: usize, into: &Buffer) -> Transfer<'_> {
        let (comm, rank, tag) = self.route(from);
        let Some(status) = comm.try_receive(COLLECTIVE, into, (rank, tag), self.blocked.is_some()) else {
            return self.post(from, into);
        };
        if self.exact.get() && status.len < into.len() {
            self.fail_short(status.len, into.len() as u32);
        }
        Transfer { link: self, request: RequestId::SENT, least: 0 }
    }

    #[inline]
    async fn recv_through(&self, from: usize, into: &Buffer, sink: Sink<'_>) {
        // SAFETY: it is borrowed until the transfer ends, and a collective's future is not dropped before that.
        self.start_receive(from, into, Some(unsafe { Intake::through(sink) })).await;
    }

    fn stage(&self) -> Option<Stage<'_>> {
        let (lane, mut state) = (self.comm.lane(), self.comm.lane().lock());
        let direct = &mut state.links.shm.as_mut()?.direct;
        // SAFETY: the segment lasts as long as the lane, and only the taker writes here.
        let bytes = unsafe { Buffer::bytes(direct.stage(), transport::shm::STAGE) };
        (!std::mem::replace(&mut direct.is_stage_taken, true)).then(|| Stage { lane, bytes })
    }

    #[inline]
    fn copy(&self, data: &Buffer, into: &Buffer) {
        if into.copy_from(data) < data.len() {
            let (rank, len, room) = (self.comm.rank(), data.len(), into.len());
            self.fail(error!(Truncate, "rank {rank} has a block of {len} bytes, but room for {room}"));
        }
    }
}
