//! How two processes prove to each other that they know the secret of the called one's job, and come to keys.
//!
//! ```text
//! caller -> called   magic, and the first message of Noise's NNpsk0, with both names and the caller's trust
//! called -> caller   the second, with its own trust
//! caller -> called   an empty record, which a recording could not send
//! ```
//!
//! The rest of the stream is encrypted unless both trust the way between them.

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use encryption::{Decryptor, Encryptor, Handshake, Key, OVERHEAD, Role};
use rustix::io::{Errno, Result};

use crate::ProcessId;

/// The last byte is the version of all that follows on the stream.
pub const MAGIC: [u8; 8] = *b"campion\x03";
/// The other side is not who it should be.
pub const STRANGER: Errno = Errno::PROTO;
/// The called one has made room for other callers, and is to be called again.
pub const CROWDED: Errno = Errno::BUSY;

const REPLY: usize = Handshake::OVERHEAD + 1;
/// What stands in place of the second message, to tell the caller one of the above.
const REFUSAL: [u8; REPLY] = [0; REPLY];
const DEFERRAL: [u8; REPLY] = [0xff; REPLY];

/// The connection on which a handshake takes place.
pub trait Wire {
    fn read(&mut self, bytes: &mut [u8]) -> impl Future<Output = Result<()>> + Send;
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Whether this end would do without encryption.
    fn is_trusted(&self) -> bool;
    /// Tells who has signed a hello, which may yet be a recording.
    fn introduce(&mut self, _caller: ProcessId) {}
}

pub type Keys = Option<(Encryptor, Decryptor)>;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Hello {
    /// The caller's, and then the called one's.
    jobs: [u64; 2],
    ranks: [u32; 2],
    trusts: u64,
}

async fn read<const N: usize>(wire: &mut impl Wire) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    wire.read(&mut bytes).await.map(|()| bytes)
}

pub async fn call(wire: &mut impl Wire, ends: [ProcessId; 2], secret: &Key) -> Result<Keys> {
    let (mut noise, trusts) = (Handshake::with_secret(Role::Initiator, secret, &MAGIC), wire.is_trusted());
    let hello =
        Hello { jobs: ends.map(|end| end.job), ranks: ends.map(|end| end.rank), trusts: trusts.into() };
    let hello = noise.write(bytes_of(&hello)).map_err(|_| STRANGER)?;
    unless_closed(wire.write(&[&MAGIC[..], &hello].concat()))?;
    let reply = Some(read(wire).await?).filter(|reply| *reply != DEFERRAL).ok_or(CROWDED)?;
    let [they_trust] = noise.read(&reply).map_err(|_| STRANGER)?;
    let (mut keys, mut proof) = (noise.finish(), [0; OVERHEAD]);
    keys.0.encrypt(&mut proof);
    wire.write(&proof)?;
    Ok(Some(keys).filter(|_| !(trusts && they_trust == 1)))
}

/// A connection that has been closed may still hold the reason, so that is left to the next read.
pub fn unless_closed(result: Result<()>) -> Result<()> {
    result.or_else(|error| matches!(error, Errno::PIPE | Errno::CONNRESET).then_some(()).ok_or(error))
}

async fn hear_hello(wire: &mut impl Wire) -> Result<[u8; Handshake::OVERHEAD + size_of::<Hello>()]> {
    // One at a time, so that garbage is turned away at its first byte.
    for expected in MAGIC {
        (read(wire).await? == [expected]).then_some(()).ok_or(STRANGER)?;
    }
    read(wire).await
}

pub async fn answer(wire: &mut impl Wire, me: ProcessId, secret: &Key) -> Result<Keys> {
    let message = match hear_hello(wire).await {
        Err(CROWDED) => return wire.write(&DEFERRAL).and(Err(CROWDED)),
        heard => heard?,
    };
    let (mut noise, trusts) = (Handshake::with_secret(Role::Responder, secret, &MAGIC), wire.is_trusted());
    let hello = noise.read::<{ size_of::<Hello>() }>(&message).map(|it| pod_read_unaligned::<Hello>(&it));
    let name = |hello: &Hello, end: usize| ProcessId { job: hello.jobs[end], rank: hello.ranks[end] };
    let Some(hello) = hello.ok().filter(|hello| name(hello, 0) != me && name(hello, 1) == me) else {
        return wire.write(&REFUSAL).and(Err(STRANGER));
    };
    wire.introduce(name(&hello, 0));
    wire.write(&noise.write(&[trusts.into()]).map_err(|_| STRANGER)?)?;
    let (mut keys, mut proof) = (noise.finish(), read::<OVERHEAD>(wire).await?);
    keys.1.decrypt(&mut proof).ok().flatten().ok_or(STRANGER)?;
    Ok(Some(keys).filter(|_| !(trusts && hello.trusts == 1)))
}
