//! The frames that engines exchange. All hosts of a job have the same byte order.

use bytemuck::{CheckedBitPattern, Pod, Zeroable, checked};
use os::{Span, Spans};

use super::slots::Token;

/// Where a message is going and what it says of itself.
#[derive(Debug, Clone, Copy, Default)]
pub struct Envelope {
    /// The receiver's context.
    pub context: u32,
    pub source: u32,
    pub tag: u32,
    /// Picks a context derived from that one; 0 for the context itself.
    pub derived: u64,
}

/// Context, source and tag, before the whole of a plain message.
pub type Short = [u32; 3];
pub const SHORT: usize = size_of::<Short>();
pub const HEADER: usize = size_of::<Header>();
/// Set in the first word of a [`Header`], and in no context id.
const LONG: u32 = 1 << 31;

#[derive(Debug, Clone, Copy, PartialEq, Eq, CheckedBitPattern)]
#[repr(u32)]
pub enum Kind {
    /// An envelope and the first bytes of a message of `len`. With `send`, it wants `Taken`.
    Eager,
    /// The next bytes of the last `Eager`.
    More,
    /// An envelope whose bytes stay with the sender. `offset` names its cursor, or its place on the
    /// stage. The body has `access` bytes that say where they are, then the message's head.
    Offer,
    /// An envelope that brings an error in place of data.
    Poison,
    /// Asks `send` for `len` bytes from `offset`, as `Data`.
    Ask,
    Data,
    /// Invites `send` to copy pieces of `len` bytes into the spans in the body.
    Share,
    /// As `Share`, but asks for the bytes as `Tentative` frames for as long as both ranks stay.
    Invite,
    Tentative,
    /// Those frames end after `len` bytes, and the rest goes as after `Share`.
    Switch,
    /// The sender has copied `len` bytes into `receive`.
    Placed,
    /// The receiver has matched `send`, and needs `len` of its bytes no longer.
    Taken,
    /// Nothing will ever match `send`. `len` is 1 if that is because of a revocation.
    Refused,
    /// Asks for an unmatched envelope to be removed.
    Retract,
    Retracted,
    /// Comes before a process's first frame on a network, and is answered by `Welcome`.
    Hello,
    Welcome,
    /// Comes after a session's last frame on a network. `len` is the sender's state, as on the board.
    Goodbye,
    /// The envelope's communicator is revoked.
    Revoke,
    /// Tells a sender to hold its envelopes. `receive` numbers the pause.
    Pause,
    Resume,
    /// Names a context and a tag, which may be any, that the receiver waits for.
    Want,
    /// An `Offer` of a held envelope, during the pause that `receive` numbers.
    Proposal,
    /// The proposal of `send` is the oldest that is held for its context.
    Oldest,
    /// The proposal of `send` is matched.
    Accept,
    /// In check mode, comes before `send`: its signature as `receive`, and words for it.
    Label,
    /// When traced, comes before a collective's message: rank `source` of job `offset` has delayed
    /// the sender by `len` nanoseconds.
    Excuse,
}

/// Starts every frame but a short message. With the ring's mark it fills one cache line.
#[repr(C, packed)]
#[derive(Clone, Copy)]
pub struct Header {
    kind: u32,
    pub context: u32,
    pub source: u32,
    pub tag: u32,
    pub derived: u64,
    pub send: Token,
    pub receive: Token,
    pub offset: u64,
    pub len: u64,
    pub access: u16,
    /// The sender of an `Offer` is blocked until it completes.
    pub blocking: u8,
    /// How that sender wants the bytes to move, or that they are on its stage.
    pub way: u8,
}

// SAFETY: the fields are integers, and the struct is packed.
unsafe impl Zeroable for Header {}
// SAFETY: as above.
unsafe impl Pod for Header {}

impl Header {
    #[inline]
    pub fn new(kind: Kind) -> Self {
        let mut header = Self::zeroed();
        header.kind = LONG | kind as u32;
        header
    }

    #[inline]
    pub fn with_envelope(kind: Kind, envelope: &Envelope) -> Self {
        let Envelope { context, source, tag, derived } = *envelope;
        Self { context, source, tag, derived, ..Self::new(kind) }
    }

    /// One of the frames of an eager message of `len` bytes.
    #[inline]
    pub fn eager(envelope: &Envelope, is_first: bool, len: usize, send: Token) -> Self {
        Self {
            len: len as u64,
            send,
            ..Self::with_envelope(if is_first { Kind::Eager } else { Kind::More }, envelope)
        }
    }

    /// A frame about some bytes of one transfer.
    #[inline]
    pub fn about(kind: Kind, send: Token, receive: Token, bytes: std::ops::Range<usize>) -> Self {
        Self { send, receive, offset: bytes.start as u64, len: bytes.len() as u64, ..Self::new(kind) }
    }

    /// Whether a frame is of this kind.
    pub fn is(frame: &[u8], kind: Kind) -> bool {
        frame.starts_with(&(LONG | kind as u32).to_ne_bytes())
    }

    #[inline]
    pub fn envelope(&self) -> Envelope {
        Envelope { context: self.context, source: self.source, tag: self.tag, derived: self.derived }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

pub enum Frame<'a> {
    Short(Short, &'a [u8]),
    Long(Kind, &'a Header, &'a [u8]),
}

impl<'a> Frame<'a> {
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (short, payload) = bytes.split_first_chunk::<SHORT>()?;
        let short: Short = bytemuck::cast(*short);
        if short[0] & LONG == 0 {
            return Some(Self::Short(short, payload));
        }
        let (header, body) = bytes.split_at_checked(HEADER)?;
        Some(Self::Long(checked::try_cast(short[0] & !LONG).ok()?, bytemuck::from_bytes(header), body))
    }
}

pub fn encode_spans(spans: &[Span]) -> impl Iterator<Item = u8> {
    spans.iter().flat_map(|span| [span.address as u64, span.len as u64]).flat_map(u64::to_ne_bytes)
}

pub fn decode_spans(bytes: &[u8]) -> Spans {
    let span = |[address, len]: [u64; 2]| Span { address: address as usize, len: len as usize };
    bytes.chunks_exact(16).map(bytemuck::pod_read_unaligned).map(span).collect()
}
