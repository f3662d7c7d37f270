//! A send's terms, and a message that has no receive yet.

use super::*;

/// So many of a message's first bytes can be read before it is received.
pub const HEAD_LIMIT: usize = 256;

#[derive(Clone, Copy)]
pub struct Sending {
    pub posting: Posting,
    pub envelope: Envelope,
}

deref!(Sending, posting: Posting);

/// Names a message from a matched probe until its receive. Its lowest bits are its lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct MessageId(pub u32);

impl MessageId {
    pub const LIMIT: u32 = 1 << 27;
}

/// What a matched probe gives.
#[derive(Clone, Copy)]
pub struct Probed {
    pub id: MessageId,
    pub status: Status,
}

/// In a buffer with gaps, a short message may end inside an element.
pub fn fits(buffer: &Buffer, len: usize) -> bool {
    len == buffer.len() || (len < buffer.len() && buffer.contiguous().is_some())
}

pub struct Message {
    pub peer: PeerId,
    pub key: Key,
    pub len: usize,
    /// The send that waits to hear of the match, if any.
    pub send: Token,
    /// Its place in the order of arrival.
    pub arrival: u64,
    pub body: Body,
}

pub type Bytes = SmallVec<[u8; 16]>;

/// The header's flags, the length of the ticket, and the frame's body.
pub struct Rts(pub u16, pub u16, pub Box<[u8]>);

pub enum Body {
    Bytes(Bytes),
    Rts(Rts),
    /// In the buffer of a send of this process.
    Own,
    Poison(Error),
    /// From a receive that was given up. It is locked only under the lane's lock.
    Requeued(Arc<Mutex<Requeued>>),
}

#[derive(Default)]
pub struct Requeued {
    /// An error stands for a message that was cut short.
    pub bytes: Option<Result<Vec<u8>>>,
    /// The receive that waits for them.
    pub receive: Option<RequestId>,
}

impl Message {
    pub fn new(peer: PeerId, key: Key, len: usize, send: Token, body: Body) -> Self {
        Self { peer, key, len, send, arrival: 0, body }
    }

    pub fn of_rts(peer: PeerId, header: &Header, body: &[u8]) -> Self {
        let body = match header.flags & flag::POISON {
            0 => Body::Rts(Rts(header.flags, header.ticket, body.into())),
            _ => Body::Poison(Error::decode(body)),
        };
        Self::new(peer, header.envelope().key(), header.len as usize, header.send, body)
    }

    pub fn status(&self) -> Status {
        self.key.status(self.len)
    }

    /// What it takes in the unexpected queue.
    #[inline]
    pub(super) fn memory(&self) -> u64 {
        let outside = match &self.body {
            Body::Bytes(bytes) if bytes.spilled() => bytes.capacity(),
            Body::Rts(Rts(.., body)) => body.len(),
            Body::Requeued(_) => self.len,
            _ => 0,
        };
        (2 * size_of::<Self>() + outside) as u64
    }
}

/// The memory of the last few messages. The C library would give the pages of long ones back to the kernel, and
/// faulting them in again takes several times as long as the copy.
#[derive(Default)]
pub struct Spares(Vec<Bytes>);

impl Spares {
    const KEPT: usize = 8;
    const LONGEST: usize = 128 << 10;

    /// The first `bytes` of a message of `len`. That length is another process's word.
    #[inline]
    pub fn filled(&mut self, bytes: &[u8], len: usize) -> Bytes {
        let fits = |spare: &Bytes| spare.capacity() >= len && spare.capacity() / 2 < len.max(256);
        let mut stored = match self.0.iter().rposition(fits) {
            Some(place) => self.0.swap_remove(place),
            None => Bytes::with_capacity(len.min(1 << 20)),
        };
        stored.insert_from_slice(0, bytes);
        stored
    }

    #[inline]
    pub fn keep(&mut self, mut bytes: Bytes) {
        if bytes.spilled() && bytes.capacity() <= Self::LONGEST {
            bytes.clear();
            (self.0.len() == Self::KEPT).then(|| self.0.remove(0));
            self.0.push(bytes);
        }
    }
}
