//! How two processes prove to each other that they know the secret of the called one's job.
//!
//! ```text
//! caller -> called   hello      magic, both names, nonce, HMAC("hello", those)
//! called -> caller   challenge  nonce, HMAC("called", hello, nonce)
//! caller -> called   response   HMAC("caller", hello, nonce)
//! ```

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use hmac::{Hmac, Mac};
use rustix::io::{Errno, Result};
use sha2::Sha256;

use crate::ProcessId;

pub type Secret = [u8; 32];
pub type Nonce = [u8; 16];

/// The last byte is the version of all that follows on the stream.
pub const MAGIC: [u8; 8] = *b"campion\x02";
/// The other side is not who it should be.
pub const STRANGER: Errno = Errno::PROTO;
const TAG: usize = 32;

/// The connection on which a handshake takes place.
pub trait Wire {
    fn read(&mut self, bytes: &mut [u8]) -> impl Future<Output = Result<()>> + Send;
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Tells who has signed a hello, which may yet be a recording.
    fn introduce(&mut self, _caller: ProcessId) {}
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Hello {
    /// The caller's, and then the called one's.
    jobs: [u64; 2],
    ranks: [u32; 2],
    nonce: Nonce,
}

fn mac(secret: &Secret, role: &str, hello: &Hello, nonce: &[u8]) -> Hmac<Sha256> {
    let mac: Hmac<Sha256> = Mac::new_from_slice(secret).expect("HMAC takes a key of any length");
    [role.as_bytes(), &MAGIC, bytes_of(hello), nonce].into_iter().fold(mac, Mac::chain_update)
}

fn sign(wire: &mut impl Wire, text: &[&[u8]], mac: Hmac<Sha256>) -> Result<()> {
    wire.write(&[&text.concat()[..], &mac.finalize().into_bytes()].concat())
}

async fn verify(wire: &mut impl Wire, mac: Hmac<Sha256>) -> Result<()> {
    let mut tag = [0; TAG];
    wire.read(&mut tag).await?;
    mac.verify_slice(&tag).map_err(|_| STRANGER)
}

pub async fn call(wire: &mut impl Wire, ends: [ProcessId; 2], secret: &Secret, nonce: Nonce) -> Result<()> {
    let hello = Hello { jobs: ends.map(|end| end.job), ranks: ends.map(|end| end.rank), nonce };
    sign(wire, &[&MAGIC, bytes_of(&hello)], mac(secret, "hello", &hello, &[]))?;
    let mut challenge = Nonce::default();
    wire.read(&mut challenge).await?;
    verify(wire, mac(secret, "called", &hello, &challenge)).await?;
    sign(wire, &[], mac(secret, "caller", &hello, &challenge))
}

pub async fn answer(wire: &mut impl Wire, me: ProcessId, secret: &Secret, nonce: Nonce) -> Result<()> {
    let (mut byte, mut hello) = ([0], Hello::zeroed());
    // One at a time, so that garbage is turned away at its first byte.
    for expected in MAGIC {
        wire.read(&mut byte).await?;
        (byte == [expected]).then_some(()).ok_or(STRANGER)?;
    }
    wire.read(bytes_of_mut(&mut hello)).await?;
    let [caller, called] = [0, 1].map(|end| ProcessId { job: hello.jobs[end], rank: hello.ranks[end] });
    if verify(wire, mac(secret, "hello", &hello, &[])).await.is_err() || called != me || caller == me {
        // A challenge that cannot be right tells a misdirected caller not to try again.
        return wire.write(&[0; size_of::<Nonce>() + TAG]).and(Err(STRANGER));
    }
    wire.introduce(caller);
    sign(wire, &[&nonce], mac(secret, "called", &hello, &nonce))?;
    verify(wire, mac(secret, "caller", &hello, &nonce)).await
}
