//! What an algorithm needs from the layer below, and the few ways in which all algorithms use it.

use std::ops::Deref;

use datatype::Buffer;
use smallvec::SmallVec;

use crate::Plan;

/// Is shown a part of a message with its offset, and says whether it has taken it.
pub type Sink<'a> = &'a mut (dyn FnMut(usize, &[u8]) -> bool + Send);

/// The least that [`Channel::stage`] gives.
pub const STAGE: usize = 512 << 10;

/// The messages of one collective operation. Between two ranks they arrive in order.
///
/// Peers `0..size` are the local group; an intercommunicator's remote group follows them. Nothing here
/// fails: a channel remembers its first error, and its owner reports that when the algorithm has ended.
pub trait Channel {
    /// A message under way. It moves whether or not it is being awaited.
    type Transfer<'a>: Future<Output = ()>
    where
        Self: 'a;

    type Stage<'a>: Deref<Target = Buffer>
    where
        Self: 'a;

    fn plan(&self) -> &Plan;

    /// The size of the remote group, or zero.
    fn remote_size(&self) -> usize;

    /// From now on, a message that leaves its buffer unfilled is an error. Programs get away with roomy
    /// blocks that travel alone, but in a bundle they would shift their neighbours.
    fn demand_full_buffers(&self);

    fn send(&self, to: usize, data: &Buffer) -> Self::Transfer<'_>;

    /// Starts a receive.
    fn post(&self, from: usize, into: &Buffer) -> Self::Transfer<'_>;

    /// As `post`, for a piece of a result of `whole` bytes, which is not about to be read.
    fn post_piece(&self, from: usize, into: &Buffer, _whole: usize) -> Self::Transfer<'_> {
        self.post(from, into)
    }

    /// A receive that is awaited before anything else is started, so it may do its waiting at once.
    fn recv(&self, from: usize, into: &Buffer) -> Self::Transfer<'_> {
        self.post(from, into)
    }

    /// As `recv`. Parts may be offered to `sink`, on any thread, and are not stored if it takes them.
    fn recv_through(&self, from: usize, into: &Buffer, sink: Sink<'_>) -> impl Future<Output = ()>;

    /// [`STAGE`] bytes from which the ranks of this host read a message with no copy between. A rank may find
    /// them taken while others do not, so that must not change which messages it sends.
    fn stage(&self) -> Option<Self::Stage<'_>>;

    /// Moves a block that this rank gives to itself. One that does not fit is a truncated message.
    fn copy(&self, data: &Buffer, into: &Buffer);
}

/// Sends and receives at once.
pub(crate) async fn exchange<C: Channel>(channel: &C, to: usize, data: &Buffer, from: usize, into: &Buffer) {
    let sending = channel.send(to, data);
    channel.recv(from, into).await;
    sending.await;
}

/// A message so short that it is better sent before its answer has a receive.
pub(crate) const TINY: usize = 4 << 10;
/// A message so long that it does not leave before its receive is known.
const LONG: usize = 64 << 10;

/// How many transfers a rank starts before it waits for them.
const WINDOW: usize = 32;

/// Transfers under way. Empty messages are left out, on both sides alike.
pub(crate) struct Window<'a, C: Channel> {
    channel: &'a C,
    transfers: SmallVec<[C::Transfer<'a>; WINDOW]>,
}

impl<'a, C: Channel> Window<'a, C> {
    pub fn new(channel: &'a C) -> Self {
        Self { channel, transfers: SmallVec::new() }
    }

    pub fn send(&mut self, to: usize, data: &Buffer) {
        if !data.is_empty() {
            self.transfers.push(self.channel.send(to, data));
        }
    }

    pub fn recv(&mut self, from: usize, into: &Buffer) {
        if !into.is_empty() {
            self.transfers.push(self.channel.post(from, into));
        }
    }

    /// As `recv`, by [`Channel::post_piece`].
    pub fn recv_piece(&mut self, from: usize, into: &Buffer, whole: usize) {
        if !into.is_empty() {
            self.transfers.push(self.channel.post_piece(from, into, whole));
        }
    }

    /// A short message should find its receive waiting. A long one waits anyway, and how it is best moved
    /// depends on whether its receiver is sending too.
    pub fn swap(&mut self, to: usize, data: &Buffer, from: usize, into: &Buffer) {
        if data.len() > LONG {
            self.send(to, data);
            self.recv(from, into);
        } else {
            self.recv(from, into);
            self.send(to, data);
        }
    }

    /// Makes room for one more send and receive. No rank can wait here for good, so long as all ranks go
    /// through their steps in one order and call this only between steps.
    pub async fn make_room(&mut self) {
        if self.transfers.len() + 2 > WINDOW {
            self.finish().await;
        }
    }

    pub async fn finish(&mut self) {
        while let Some(transfer) = self.transfers.pop() {
            transfer.await;
        }
    }
}

/// Sends each other rank what `data` gives for it, and receives from each what `into` has room for, which
/// is at most `longest`. Local work that is done `meanwhile` overlaps the transfers.
pub(crate) async fn exchange_with_all<C: Channel>(
    channel: &C,
    data: impl Fn(usize) -> Buffer,
    into: impl Fn(usize) -> Buffer,
    longest: usize,
    meanwhile: impl FnOnce(),
) {
    let &Plan { rank, size, one_host, .. } = channel.plan();
    let mut window = Window::new(channel);
    let sends_first = one_host && size <= WINDOW && longest <= if size == 2 { LONG } else { TINY };
    for distance in 1..size {
        let (to, from) = ring(rank, distance, size);
        if sends_first {
            window.send(to, &data(to));
        } else {
            window.make_room().await;
            window.swap(to, &data(to), from, &into(from));
        }
    }
    meanwhile();
    for distance in 1..if sends_first { size } else { 0 } {
        let from = ring(rank, distance, size).1;
        let block = into(from);
        if !block.is_empty() {
            channel.recv(from, &block).await;
        }
    }
    window.finish().await;
}

/// The members that stand `distance` after and before `member` in a ring of `size`.
#[inline]
pub(crate) fn ring(member: usize, distance: usize, size: usize) -> (usize, usize) {
    let wrap = |index| if index < size { index } else { index - size };
    (wrap(member + distance), wrap(member + size - distance))
}
