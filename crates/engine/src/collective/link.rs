//! The channel that the collective algorithms run on.

use std::cell::{Cell, OnceCell};
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use coll::{Channel, Plan, Sink};
use datatype::Buffer;
use transport::shm::CELL_PAYLOAD;

use super::Tags;
use super::latest::Driver;
use crate::protocol::contexts::COLLECTIVE;
use crate::protocol::slots::flag;
use crate::protocol::{Intake, Receipt};
use crate::{Class, Comm, Engine, Error, RequestId, Result};

/// One collective's view of its communicator.
///
/// After an error the algorithm runs on, but every message that it sends carries the error in place of
/// data. So each rank whose result would have been wrong hears why, and none is left waiting.
pub struct Link<'a> {
    comm: &'a Comm,
    plan: &'a Plan,
    tags: Tags,
    /// The call that is blocked until the collective ends, if one is.
    blocked: Cell<Option<&'static str>>,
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
    engine: &'a Engine,
    bytes: Buffer,
}

impl Deref for Stage<'_> {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.bytes
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.engine.lock_quietly().is_stage_taken = false;
    }
}

impl<'a> Link<'a> {
    #[inline]
    pub(super) fn new(comm: &'a Comm, tags: Tags, blocked: Option<&'static str>) -> Self {
        Self {
            comm,
            plan: comm.plan(),
            tags,
            blocked: blocked.into(),
            error: OnceCell::new(),
            exact: false.into(),
        }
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

    #[cold]
    fn fail_short(&self, len: usize, least: u32) {
        let text = format!(
            "rank {} expects {least} bytes, but got {len}; give all ranks matching counts and datatypes",
            self.comm.rank()
        );
        self.fail(Error::new(Class::Count, text));
    }

    #[inline]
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

    #[inline]
    fn flags(&self) -> u8 {
        if self.blocked.get().is_some() { flag::BLOCKING } else { 0 }
    }

    #[inline(never)]
    fn start_send(&self, to: usize, data: &Buffer) -> RequestId {
        let (comm, rank, tag) = self.route(to);
        if data.len() <= CELL_PAYLOAD
            && self.error.get().is_none()
            && comm.send_cell(COLLECTIVE, data, rank, tag)
        {
            return RequestId::SENT;
        }
        self.start_long_send(comm, rank, tag, data)
    }

    #[inline(never)]
    fn start_long_send(&self, comm: &Comm, rank: u32, tag: u32, data: &Buffer) -> RequestId {
        let engine = comm.engine();
        let sending = comm.sending(COLLECTIVE, rank, tag);
        match self.error.get() {
            None if engine.try_shortcut(&sending, data) => RequestId::SENT,
            None => engine.start_send(&sending, data, self.flags()),
            Some(error) => engine.start_poison(&sending, error.clone()),
        }
    }

    #[inline(never)]
    fn start_receive(&self, from: usize, into: &Buffer, awaited_next: bool, intake: Intake) -> Transfer<'_> {
        let ((comm, rank, tag), engine) = (self.route(from), self.comm.engine());
        let posting = comm.posting(COLLECTIVE, rank, tag);
        let least = if self.exact.get() { into.len().try_into().unwrap_or(u32::MAX) } else { 0 };
        let may_wait = self.blocked.get().is_some();
        let receipt = match awaited_next.then(|| engine.look_in_ring(&posting, into, may_wait)) {
            Some(Some(status)) => Receipt::Done(status),
            Some(None) if may_wait => engine.start_blocking_receive(&posting, into, intake),
            _ => Receipt::Pending(engine.start_receive_through(&posting, into, self.flags(), intake)),
        };
        let request = match receipt {
            Receipt::Pending(request) => request,
            Receipt::Done(status) => {
                if status.len < least as usize {
                    self.fail_short(status.len, least);
                }
                RequestId::SENT
            }
        };
        Transfer { link: self, request, least }
    }

    #[inline(never)]
    fn poll(&self, request: RequestId, least: u32, context: &Context<'_>) -> Poll<()> {
        let engine = self.comm.engine();
        let outcome = match self.blocked.get().map_or_else(|| Driver::of(context), Driver::Wait) {
            Driver::Wait(call) => {
                self.blocked.set(Some(call));
                engine.wait_owned(call, request)
            }
            Driver::Start => ready!(engine.take(request).map_or(Poll::Pending, Poll::Ready)),
            Driver::Task => ready!(engine.poll_request(request, context)),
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
        if self.request == RequestId::SENT {
            Poll::Ready(())
        } else {
            self.link.poll(self.request, self.least, context)
        }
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

    #[inline]
    fn plan(&self) -> &Plan {
        self.plan
    }

    #[inline]
    fn remote_size(&self) -> usize {
        self.comm.remote_group().map_or(0, |group| group.size() as usize)
    }

    #[inline]
    fn demand_full_buffers(&self) {
        // Within one group, check mode has a better report.
        self.exact.set(!self.comm.engine().is_checking() || self.is_inter());
    }

    #[inline]
    fn send(&self, to: usize, data: &Buffer) -> Transfer<'_> {
        Transfer { link: self, request: self.start_send(to, data), least: 0 }
    }

    #[inline]
    fn post(&self, from: usize, into: &Buffer) -> Transfer<'_> {
        self.start_receive(from, into, false, Intake::Plain)
    }

    fn post_piece(&self, from: usize, into: &Buffer, whole: usize) -> Transfer<'_> {
        let is_uncacheable = self.comm.engine().lock_quietly().is_uncacheable(whole);
        self.start_receive(from, into, false, if is_uncacheable { Intake::Streaming } else { Intake::Plain })
    }

    #[inline]
    fn recv(&self, from: usize, into: &Buffer) -> Transfer<'_> {
        self.start_receive(from, into, true, Intake::Plain)
    }

    #[inline]
    async fn recv_through(&self, from: usize, into: &Buffer, sink: Sink<'_>) {
        // SAFETY: it is borrowed until the transfer ends, and a collective's future is not dropped before that.
        self.start_receive(from, into, true, unsafe { Intake::through(sink) }).await;
    }

    fn stage(&self) -> Option<Stage<'_>> {
        let engine = self.comm.engine();
        engine.lock_quietly().take_stage().map(|bytes| Stage { engine, bytes })
    }

    #[inline]
    fn copy(&self, data: &Buffer, into: &Buffer) {
        if into.copy_from(data) < data.len() {
            let (rank, len, room) = (self.comm.rank(), data.len(), into.len());
            self.fail(Error::new(
                Class::Truncate,
                format!("rank {rank} has a block of {len} bytes, but room for {room}"),
            ));
        }
    }
}
