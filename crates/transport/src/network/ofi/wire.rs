//! What libfabric peers say to each other: notes on their control connection, packets, and tickets.

use smallvec::SmallVec;

use super::fabric::NAME_LIMIT;
use crate::network::cursor::{Cursor, put_text};
use crate::process::{SPAN_LIMIT, Ticket};

/// The most that `ofi_rxm` sends in one go.
pub const PACKET_LIMIT: usize = 16 * 1024;
pub const HEADER: usize = 13;
/// Each frame in a packet follows its length.
pub const PREFIX: usize = 2;
pub const FRAME_LIMIT: usize = PACKET_LIMIT - HEADER - PREFIX;

#[derive(Debug, PartialEq, Eq)]
pub enum Note {
    /// The answer of a process that does not run libfabric.
    NoFabric,
    /// The sender's endpoint, and the pass that packets to it must carry.
    Greeting {
        pass: u64,
        dialect: String,
        name: Vec<u8>,
    },
    /// Asks for a `Pong` once the peer has read all that its fabric brought.
    Ping,
    Pong,
}

impl Note {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::NoFabric => vec![],
            Self::Ping => vec![2],
            Self::Pong => vec![3],
            Self::Greeting { pass, dialect, name } => {
                let mut out = vec![1];
                out.extend(pass.to_le_bytes());
                put_text(&mut out, dialect);
                out.extend(name);
                out
            }
        }
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [] => Some(Self::NoFabric),
            [2] => Some(Self::Ping),
            [3] => Some(Self::Pong),
            [1, rest @ ..] => {
                let mut fields = Cursor(rest);
                let (pass, dialect) = (fields.u64()?, fields.text()?);
                (fields.0.len() <= NAME_LIMIT).then(|| Self::Greeting {
                    pass,
                    dialect,
                    name: fields.0.to_vec(),
                })
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub pass: u64,
    /// Counts the packets that have frames or ask for an acknowledgement.
    pub number: u16,
    /// How many such packets the sender has taken from the receiver.
    pub taken: u16,
    pub asks: bool,
}

impl Header {
    #[inline]
    pub fn encode(self) -> [u8; HEADER] {
        let mut out = [0; HEADER];
        out[..8].copy_from_slice(&self.pass.to_le_bytes());
        out[8..10].copy_from_slice(&self.number.to_le_bytes());
        out[10..12].copy_from_slice(&self.taken.to_le_bytes());
        out[12] = self.asks.into();
        out
    }

    /// The header, and the frames after it.
    #[inline]
    pub fn decode(packet: &[u8]) -> Option<(Self, Frames<'_>)> {
        let mut fields = Cursor(packet);
        let header = Self {
            pass: fields.u64()?,
            number: fields.u16()?,
            taken: fields.u16()?,
            asks: fields.u8()? != 0,
        };
        Some((header, Frames(fields.0)))
    }
}

/// Frames, each after its length. What is left at the end was no whole frame.
pub struct Frames<'a>(pub &'a [u8]);

impl<'a> Iterator for Frames<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let mut fields = Cursor(self.0);
        let len = fields.u16()?;
        let frame = fields.bytes(len.into())?;
        self.0 = fields.0;
        Some(frame)
    }
}

/// Registered memory of a peer's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Remote {
    pub base: u64,
    pub key: u64,
    pub len: usize,
}

/// A ticket is the control connection's, followed by these.
pub fn put_remote(ticket: &mut Ticket, remote: Remote) {
    for field in [remote.base, remote.key, remote.len as u64] {
        ticket.extend_from_slice(&field.to_le_bytes());
    }
}

pub fn remotes(bytes: &[u8]) -> Option<SmallVec<[Remote; 2]>> {
    let (mut fields, mut remotes) = (Cursor(bytes), SmallVec::new());
    while !fields.0.is_empty() && remotes.len() < SPAN_LIMIT {
        let remote = Remote { base: fields.u64()?, key: fields.u64()?, len: fields.size()? };
        remote.base.checked_add(remote.len as u64).filter(|_| remote.len > 0)?;
        remotes.push(remote);
    }
    fields.0.is_empty().then_some(remotes)
}
