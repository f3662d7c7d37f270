//! The messages of a window that is reached by requests.

use datatype::{Buffer, Operator, Scratch};
use engine::{Comm, Mode, RequestId, Result};

/// Tags on the window's communicator. Each request has a later one for its own data and reply.
pub const REQUEST: u32 = 0;
pub const POSTED: u32 = 1;
pub const COMPLETED: u32 = 2;
/// Its sender has done with the receiver's memory on the fabric.
pub const RELEASED: u32 = 3;
pub const FIRST_FREE_TAG: u32 = 4;

/// A datatype and data up to this long travel with their request.
pub const INLINE_LIMIT: usize = 4000;
pub const HEADER: usize = size_of::<[u64; 6]>();

#[derive(Debug, Clone, Copy, PartialEq, Eq, bytemuck::CheckedBitPattern)]
#[repr(u8)]
pub enum Kind {
    Put,
    Get,
    Accumulate,
    GetAccumulate,
    CompareAndSwap,
    /// Its data is a batch's records, and its reply, if they fetch, all that they fetch.
    Batch,
    /// These four are answered with one byte: whether all requests since the last were in range.
    Flush,
    LockShared,
    LockExclusive,
    Unlock,
    /// Answered with whether the origin may use the fabric on the rank's part.
    Enter,
    /// From a rank that has let this one do so.
    Leaving,
    /// From the rank itself: it has released its own lock, or is leaving.
    Retry,
    Stop,
}

#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub kind: Kind,
    pub operator: Operator,
    /// What follows the request comes with this tag, and the reply goes with the next.
    pub tag: u32,
    pub address: usize,
    pub count: usize,
    /// The lengths of the encoded datatype and of the data.
    pub description: usize,
    pub data: usize,
}

impl Request {
    pub fn new(kind: Kind, tag: u32) -> Self {
        Self { kind, operator: Operator::NoOp, tag, address: 0, count: 0, description: 0, data: 0 }
    }

    pub fn is_inline(&self) -> bool {
        self.description.saturating_add(self.data) <= INLINE_LIMIT
    }

    pub fn encode(&self) -> Vec<u8> {
        let Self { kind, operator, tag, address, count, description, data } = *self;
        let words =
            [kind as usize | (operator as usize) << 8, tag as usize, address, count, description, data];
        words.into_iter().flat_map(|word| (word as u64).to_ne_bytes()).collect()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let words: [u64; 6] = bytemuck::pod_read_unaligned(bytes.get(..HEADER)?);
        let [kinds, tag, address, count, description, data] = words.map(|word| word as usize);
        let (kind, operator) =
            (bytemuck::checked::try_cast(kinds as u8).ok()?, *Operator::ALL.get(kinds >> 8)?);
        Some(Self { kind, operator, tag: tag as u32, address, count, description, data })
    }
}

pub fn scratch_of(bytes: &[u8]) -> Scratch {
    let scratch = Scratch::bytes(bytes.len());
    scratch.buffer().unpack(0, bytes);
    scratch
}

/// Sends a message that nobody waits for. `keepsake` lives as long as the buffer is in use.
pub fn post(comm: &Comm, buffer: &Buffer, keepsake: impl Send + 'static, to: u32, tag: u32) -> Result<()> {
    let send = comm.isend(buffer, to, tag, Mode::Standard)?;
    if send != RequestId::SENT {
        comm.engine().detach_with(send, keepsake);
    }
    Ok(())
}

pub fn post_bytes(comm: &Comm, bytes: &[u8], to: u32, tag: u32) -> Result<()> {
    let scratch = scratch_of(bytes);
    post(comm, &scratch.buffer(), scratch, to, tag)
}
