//! What every network is given, and what it provides.

use std::os::fd::RawFd;
use std::sync::Arc;

use os::Span;

use super::rdma::Rdma;
use crate::process::{ProcessId, Ticket};

/// How to reach a process, and the secret of its job, which a caller must prove that it knows.
#[derive(Clone)]
pub struct Contact {
    pub address: Vec<u8>,
    pub secret: [u8; 32],
}

/// Finds a process; `None` means that it has not said yet. It may wait for the launcher.
pub type Directory = Arc<dyn Fn(ProcessId) -> Result<Option<Contact>, String> + Send + Sync>;

/// What a network needs to start. Once it has, it calls `directory` and `warn` only through [`Event::Deferred`].
#[derive(Clone)]
pub struct Config {
    pub me: ProcessId,
    pub secret: [u8; 32],
    /// All peers are on this host and no transport is forced, so no network port may open.
    pub host_only: bool,
    pub directory: Directory,
    /// Tells the user something. The text is the same on all ranks that have the same trouble.
    pub warn: Arc<dyn Fn(String) + Send + Sync>,
}

pub enum Event<'a> {
    /// The next frame from a peer, with no alignment.
    Frame(ProcessId, &'a [u8]),
    /// The fetch with this token has filled its spans.
    Fetched(ProcessId, u32),
    /// The fetch with this token, from a peer that is lost or abandoned, no longer touches its spans.
    Aborted(u32),
    /// The peer's stream has ended after all its frames, or it cannot be reached, for the reason
    /// given. The network no longer touches memory exposed to it.
    Lost(ProcessId, String),
    /// A call that may block, to be made once the lane's lock is released.
    Deferred(Box<dyn FnOnce() + Send>),
}

/// Takes the events of a poll.
pub type Sink<'a> = &'a mut dyn FnMut(Event<'_>);

/// What has crossed a network.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Sent in frames, and so copied through the transport's own buffers.
    pub staged_bytes: u64,
    /// Fetched straight from a peer's buffers into the user's.
    pub fetched_bytes: u64,
    /// What has been started through [`Rdma`]. Atomics count by the integer.
    pub rdma_get_bytes: u64,
    pub rdma_put_bytes: u64,
    pub atomics: u64,
}

/// How frames reach one peer.
#[derive(Debug, Clone, Default)]
pub struct Path {
    pub transport: String,
    /// This host's interface or RDMA adapter.
    pub adapter: String,
    pub is_encrypted: bool,
}

/// Reliable, ordered frames to and from any other process, with connections made on first use.
///
/// No method blocks, and its lane's lock is held around each.
pub trait Network: Send {
    /// Such as `tcp`, or `ofi (verbs;ofi_rxm)`.
    fn name(&self) -> &str;

    /// What peers need to reach this process.
    fn address(&self) -> Vec<u8>;

    /// The same for processes of other jobs, which may need a listener that this job has not.
    fn address_for_other_jobs(&mut self) -> Result<Vec<u8>, String> {
        Ok(self.address())
    }

    /// The longest frame, at least 2 KiB, the same on all ranks. Longer messages are fetched.
    fn frame_limit(&self) -> usize;

    /// Room for the next frame to a peer; `None` while its bounded queue is full. Frames to a
    /// peer that is still being connected are queued, and those to a lost peer are dropped.
    fn reserve(&mut self, to: ProcessId, len: usize) -> Option<&mut [u8]>;

    /// Sends the frame just reserved. With `may_batch`, which a non-blocking send gives, the
    /// frame may wait for others until the next [`Self::poll`].
    fn commit(&mut self, to: ProcessId, may_batch: bool);

    /// Whether all frames committed to this peer are on their way, and need no further call.
    /// A send is not complete before that.
    fn is_flushed(&self, to: ProcessId) -> bool;

    /// Flushes, and hands over a bounded share of what has happened. Says whether anything moved.
    fn poll(&mut self, sink: Sink) -> bool;

    /// Lets a peer fetch from `spans`, until [`Self::withdraw`] is called with the same token.
    /// `None` makes the engine send the bytes in frames instead.
    ///
    /// # Safety
    /// The spans stay readable and unchanged until then.
    unsafe fn expose(&mut self, to: ProcessId, token: u32, spans: &[Span]) -> Option<Ticket>;

    fn withdraw(&mut self, token: u32);

    /// Starts to fill `spans` from the start of exposed memory that is at least as long.
    /// `false` makes the engine ask for the bytes in frames instead.
    ///
    /// # Safety
    /// The spans stay writable until [`Event::Fetched`] or [`Event::Aborted`], of which exactly one follows.
    unsafe fn fetch(&mut self, from: ProcessId, ticket: &[u8], token: u32, spans: &[Span]) -> bool;

    /// Gives up on a peer that the launcher reports dead or gone, as after [`Event::Lost`].
    fn abandon(&mut self, peer: ProcessId);

    /// Tells of a peer that the launcher has seen exit. [`Event::Lost`] follows its last frames, as it does unasked
    /// where there is a connection to end.
    fn note_exit(&mut self, _peer: ProcessId) {}

    /// A descriptor that becomes readable when there is something to poll for, room to send
    /// included; `None` if there is something now. Sleeps are bounded, and start at a millisecond.
    fn prepare_sleep(&mut self) -> Option<RawFd>;

    /// Until this, nothing happens that the descriptor would not report.
    fn end_sleep(&mut self);

    /// Whether every frame committed to this peer would still arrive if this process exited now.
    fn is_drained(&mut self, to: ProcessId) -> bool;

    fn traffic(&self) -> Traffic;

    /// For a peer that has been heard from.
    fn path_to(&mut self, _peer: ProcessId) -> Option<Path> {
        None
    }

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        None
    }
}

pub(super) fn random<const N: usize>() -> [u8; N] {
    os::random().expect("the kernel gives random bytes")
}
