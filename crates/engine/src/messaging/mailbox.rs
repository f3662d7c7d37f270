//! Letters between any processes that share a key, for a service whose members come and go.
//!
//! Unlike a communicator a mailbox has no group, so a death or a revocation disturbs nothing.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use datatype::Buffer;
use rustc_hash::FxHashSet;

use crate::goal::UNREPORTED;
use crate::progress::Sleeper;
use crate::{ANY, Comm, Group, Mode, PeerId, ProcessId, RequestId, Result, Session};

pub enum Delivery {
    /// Letters from one sender with one tag come in order, and none is skipped.
    Letter { from: ProcessId, tag: u32, bytes: Vec<u8> },
    /// A process has died or finalized, whether or not it ever wrote. Nothing more comes from it.
    Departure(ProcessId),
}

/// A letter on its way in. Its bytes have room for `len`.
struct Arrival {
    peer: PeerId,
    tag: u32,
    request: RequestId,
    bytes: Vec<u8>,
    len: usize,
}

/// It belongs to the thread that opened it, which no report of a deadlock counts.
pub struct Mailbox {
    comm: Comm,
    sleeper: Arc<Sleeper>,
    /// Each with its tag.
    outgoing: Vec<(RequestId, u32, Arc<Vec<u8>>)>,
    incoming: Vec<Arrival>,
    departures_seen: Option<u64>,
    departed: FxHashSet<PeerId>,
}

impl Mailbox {
    /// Letters that came before this call are kept for it.
    pub fn open(session: &Session, key: u64) -> Result<Self> {
        let comm = Comm::rendezvous(session, Group::range(session.engine().me(), 1), key)?;
        os::idle::ignore_this_thread();
        let (outgoing, incoming, departures_seen, departed) = Default::default();
        Ok(Self { sleeper: comm.engine().sleeper(), comm, outgoing, incoming, departures_seen, departed })
    }

    /// A letter to a process that has departed is dropped.
    pub fn send(&mut self, to: ProcessId, tag: u32, bytes: Arc<Vec<u8>>) {
        let mut sending = self.comm.sending(0, 0, tag, 0);
        sending.peer = self.comm.engine().introduce(to, None);
        // SAFETY: a send only reads, and the bytes are kept until its request is over.
        let buffer = unsafe { Buffer::bytes(bytes.as_ptr().cast_mut(), bytes.len()) };
        self.outgoing.push((self.comm.lane().start_send(sending, &buffer, None), tag, bytes));
    }

    /// The tags of the letters that were still going out at the last [`Self::collect`], or came after.
    pub fn unsent(&self) -> impl Iterator<Item = u32> {
        self.outgoing.iter().map(|&(_, tag, _)| tag)
    }

    /// Gives what has come. Whatever happens from now on ends the next [`Self::wait`].
    pub fn collect(&mut self) -> Vec<Delivery> {
        self.comm.engine().progress();
        let (mut state, posting) = (self.comm.lane().lock(), self.comm.posting(0, ANY, ANY));
        while let Some(message) = state.take_message(&posting) {
            let (peer, tag, len) = (message.peer, message.key.tag(), message.len);
            let mut bytes = Vec::with_capacity(len);
            // SAFETY: the allocation has this size, and is kept untouched until the request is over.
            let buffer = unsafe { Buffer::bytes(bytes.as_mut_ptr(), len) };
            let request = state.requests.start_receive(&posting, &buffer).id();
            state.deliver(request, message);
            self.incoming.push(Arrival { peer, tag, request, bytes, len });
        }
        let requests = &mut state.requests;
        self.outgoing.retain(|&(id, ..)| !requests.is_over(id) || (requests.take(id), false).1);
        let (mut deliveries, mut behind) = (Vec::new(), FxHashSet::default());
        let is_due = |it: &mut Arrival| {
            behind.extend((!requests.is_over(it.request)).then_some((it.peer, it.tag)));
            !behind.contains(&(it.peer, it.tag))
        };
        let due: Vec<_> = self.incoming.extract_if(.., is_due).collect();
        for Arrival { peer, tag, request, mut bytes, len } in due {
            let (arrived, from) = (state.requests.take(request).error.is_none(), state.peers.process(peer));
            if !arrived && self.departed.insert(peer) {
                deliveries.push(Delivery::Departure(from));
            } else if !self.departed.contains(&peer) {
                // SAFETY: the receive has filled all of it.
                unsafe { bytes.set_len(len) };
                deliveries.push(Delivery::Letter { from, tag, bytes });
            }
        }
        if self.departures_seen.replace(state.damage.changes) != self.departures_seen {
            let session = self.comm.session().id();
            let gone = state.peers.departed().filter(|&it| state.departure(it, session).is_some());
            let news = gone.filter(|&peer| self.departed.insert(peer));
            deliveries.extend(news.map(|peer| Delivery::Departure(state.peers.process(peer))));
        }
        state.requests.watch(&self.waker());
        deliveries
    }

    /// Ends a [`Self::wait`], from any thread.
    pub fn waker(&self) -> Waker {
        self.sleeper.clone().into()
    }

    /// Makes progress until there may be something to collect. A deadline can be a second late.
    pub fn wait(&self, deadline: Option<Instant>) {
        let is_over =
            &mut |_: &mut _| self.sleeper.take_wake() || deadline.is_some_and(|it| Instant::now() >= it);
        self.comm.engine().await_wake(self.comm.lane(), UNREPORTED, &self.sleeper, is_over);
    }
}

/// Whole messages of bytes, as for the few words by which a service's members first meet.
impl Comm {
    pub fn send_bytes(&self, bytes: &[u8], dest: u32, tag: u32, mode: Mode) -> Result<()> {
        // SAFETY: a send only reads, and ends within this call.
        self.send(&unsafe { Buffer::bytes(bytes.as_ptr().cast_mut(), bytes.len()) }, dest, tag, mode)
    }

    pub fn recv_bytes(&self, source: u32, tag: u32) -> Result<Vec<u8>> {
        let message = self.mprobe(source, tag)?;
        let mut bytes = vec![0; message.status().len];
        // SAFETY: the receive ends within this call.
        message.recv(&unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }).into_result()?;
        Ok(bytes)
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        let engine = self.comm.engine();
        self.outgoing.drain(..).for_each(|(request, _, bytes)| engine.detach_with(request, bytes));
        self.incoming.drain(..).for_each(|it| engine.detach_with(it.request, it.bytes));
    }
}
