//! The frames that engines exchange. All hosts of a job have the same byte order.

use super::*;

/// Context, source and tag, before the whole of a plain message.
pub const SHORT: usize = size_of::<[u32; 3]>();
/// Set in the first word of a [`Header`], and in no context id.
const LONG: u32 = 1 << 31;
/// Starts a frame that is not for the protocol, but for the watch of a job with no agents.
pub const LETTER: [u8; 4] = u32::MAX.to_ne_bytes();

#[derive(Debug, Clone, Copy, PartialEq, Eq, CheckedBitPattern)]
#[repr(u32)]
pub enum Kind {
    /// An envelope and the first bytes of a message of `len`. With `send`, it wants `Fin`.
    Eager,
    /// The next bytes of the last `Eager`.
    More,
    /// An envelope whose bytes stay with the sender. The body is a ticket, and then the message's head.
    /// With `receive`, it is a proposal during the pause of that number.
    Rts,
    /// Asks `send` for `len` bytes from `offset`, as `Data`.
    Cts,
    Data,
    /// Invites `send` to copy pieces of `len` bytes too, with the ticket in the body.
    Share,
    /// The request that it names is matched, and `len` of its bytes are accounted for.
    Fin,
    /// Nothing will ever match `send`. `len` is 1 if that is because of a revocation.
    Refused,
    /// Asks for `send` to be refused if it is still unmatched.
    Retract,
    /// Comes before a process's first frame on a network, and is answered by `Welcome`.
    Hello,
    Welcome,
    /// Comes after a session's last frame on a network. `len` is the sender's state.
    Goodbye,
    /// The envelope's communicator is revoked.
    Revoke,
    /// Tells a sender to hold its envelopes. `receive` numbers the pause, or is 0 to end it.
    Pause,
    /// Names a context and a tag, which may be any, that the receiver waits for.
    Want,
    /// The proposal of `send` is the oldest that is held for its context.
    Oldest,
    /// The proposal of `send` is matched.
    Accept,
    /// In check mode, comes before `send`: its signature as `receive` if `len` is 1, and words for it.
    Label,
    /// When traced, comes before a collective's message: rank `source` of job `offset` has delayed
    /// the sender by `len` nanoseconds.
    Excuse,
    /// In check mode, comes before a message: what is new in the sender's clock. With `send` it has nothing, and
    /// asks for the receiver's once that send is matched.
    Clock,
}

/// Starts every frame but a short message. With the ring's mark it fills one cache line.
#[repr(C, packed)]
#[derive(Clone, Copy, Pod, Zeroable)]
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
    /// For an envelope: the length of its ticket, and its send's flags.
    pub ticket: u16,
    pub flags: u16,
}

impl Header {
    pub fn new(kind: Kind) -> Self {
        Self { kind: LONG | kind as u32, ..Self::zeroed() }
    }

    pub fn with_envelope(kind: Kind, envelope: &Envelope, send: Token) -> Self {
        let Envelope { context, source, tag, derived } = *envelope;
        Self { context, source, tag, derived, send, ..Self::new(kind) }
    }

    /// A frame about some bytes of one transfer.
    pub fn about(kind: Kind, send: Token, receive: Token, bytes: Range<usize>) -> Self {
        Self { send, receive, offset: bytes.start as u64, len: bytes.len() as u64, ..Self::new(kind) }
    }

    pub fn envelope(&self) -> Envelope {
        Envelope { context: self.context, source: self.source, tag: self.tag, derived: self.derived }
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    /// Gives the body too.
    pub fn parse(frame: &[u8]) -> Option<(Kind, &Self, &[u8])> {
        let (header, body) = frame.split_at_checked(size_of::<Self>())?;
        let header: &Self = bytemuck::from_bytes(header);
        Some((checked::try_cast(header.kind ^ LONG).ok()?, header, body))
    }
}

/// Its words come in registers. Reading them back from the stack as one would wait for the send before this one.
#[inline(always)]
pub fn write_short(frame: &mut [u8], context: u32, key: Key) {
    frame[..SHORT].copy_from_slice(bytemuck::bytes_of(&[context, key.source(), key.tag()]));
}

#[inline(always)]
pub fn parse_short(frame: &[u8]) -> Option<(Envelope, &[u8])> {
    let (short, bytes) = frame.split_first_chunk::<SHORT>()?;
    let [context, source, tag]: [u32; 3] = bytemuck::cast(*short);
    (context & LONG == 0).then_some((Envelope { context, source, tag, derived: 0 }, bytes))
}
