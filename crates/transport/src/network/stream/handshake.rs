//! How two processes prove to each other that they know the secret of the called one's job.
//!
//! ```text
//! caller -> called   hello      magic, both names, nonce, HMAC("hello", those)
//! called -> caller   challenge  nonce, HMAC("called", hello, nonce)
//! caller -> called   response   HMAC("caller", hello, nonce)
//! lower  -> higher   choice     one byte
//! ```
//!
//! Two processes may have several connections under way, from either side and to several
//! addresses. The one with the lower name chooses the first that is proven and closes the rest.

use hmac::{Hmac, Mac};
use sha2::Sha256;

use crate::ProcessId;
use crate::network::cursor::Cursor;

pub type Secret = [u8; 32];
pub type Nonce = [u8; 16];

/// The last byte is the version of all that follows on the stream.
const MAGIC: [u8; 8] = *b"campion\x01";
const TAG: usize = 32;
const SIGNED: usize = MAGIC.len() + 2 * 12 + size_of::<Nonce>();
const CHALLENGE: usize = size_of::<Nonce>() + TAG;
const CHOSEN: u8 = 0xc5;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaits {
    Hello,
    Challenge,
    Response,
    Choice,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    More,
    /// The connection is proven and chosen.
    Open,
    /// The other side is not who it should be.
    Stranger,
}

pub struct Handshake {
    me: ProcessId,
    peer: Option<ProcessId>,
    secret: Secret,
    nonce: Nonce,
    awaits: Awaits,
    /// The signed part of the hello, then the called side's nonce.
    transcript: Vec<u8>,
    heard: Vec<u8>,
}

impl Handshake {
    pub fn called(me: ProcessId, secret: Secret, nonce: Nonce) -> Self {
        Self { me, peer: None, secret, nonce, awaits: Awaits::Hello, transcript: vec![], heard: vec![] }
    }

    pub fn caller(me: ProcessId, peer: ProcessId, secret: Secret, nonce: Nonce) -> Self {
        let mut transcript = MAGIC.to_vec();
        for name in [me, peer] {
            transcript.extend(name.job.to_le_bytes());
            transcript.extend(name.rank.to_le_bytes());
        }
        transcript.extend(nonce);
        Self { peer: Some(peer), awaits: Awaits::Challenge, transcript, ..Self::called(me, secret, nonce) }
    }

    /// What a caller says first.
    pub fn hello(&self) -> Vec<u8> {
        [&self.transcript[..], &self.sign(b"hello")].concat()
    }

    /// Who was called, or who has signed the hello.
    pub fn peer(&self) -> Option<ProcessId> {
        self.peer
    }

    /// Whether this is a caller that has had no answer at all.
    pub fn is_unanswered(&self) -> bool {
        self.awaits == Awaits::Challenge && self.heard.is_empty()
    }

    /// The most bytes that [`Self::hear`] takes next. What follows them may be frames.
    pub fn wanted(&self) -> usize {
        let size = match self.awaits {
            Awaits::Hello => SIGNED + TAG,
            Awaits::Challenge => CHALLENGE,
            Awaits::Response => TAG,
            Awaits::Choice => 1,
        };
        size - self.heard.len()
    }

    /// Takes bytes from the other side, and adds to `reply` what must be said to it.
    pub fn hear(&mut self, bytes: &[u8], reply: &mut Vec<u8>) -> Step {
        self.heard.extend_from_slice(&bytes[..bytes.len().min(self.wanted())]);
        if self.awaits == Awaits::Hello && self.heard.iter().zip(MAGIC).any(|(&got, wanted)| got != wanted) {
            return Step::Stranger;
        }
        if self.wanted() > 0 {
            return Step::More;
        }
        let heard = std::mem::take(&mut self.heard);
        match self.awaits {
            Awaits::Hello => self.hear_hello(&heard, reply),
            Awaits::Challenge => {
                let (nonce, tag) = heard.split_at(size_of::<Nonce>());
                self.transcript.extend(nonce);
                if !self.verify(b"called", tag) {
                    return Step::Stranger;
                }
                reply.extend(self.sign(b"caller"));
                self.choose(reply)
            }
            Awaits::Response if self.verify(b"caller", &heard) => self.choose(reply),
            Awaits::Choice if heard == [CHOSEN] => Step::Open,
            Awaits::Response | Awaits::Choice => Step::Stranger,
        }
    }

    fn hear_hello(&mut self, hello: &[u8], reply: &mut Vec<u8>) -> Step {
        let (signed, tag) = hello.split_at(SIGNED);
        self.transcript = signed.to_vec();
        let mut names = Cursor(&signed[MAGIC.len()..]);
        let (from, to) = (names.process(), names.process());
        if to != Some(self.me) || from == to || !self.verify(b"hello", tag) {
            // A challenge that cannot be right tells a misdirected caller not to try again.
            reply.extend([0; CHALLENGE]);
            return Step::Stranger;
        }
        self.peer = from;
        self.transcript.extend(self.nonce);
        reply.extend(self.nonce);
        reply.extend(self.sign(b"called"));
        self.awaits = Awaits::Response;
        Step::More
    }

    fn choose(&mut self, reply: &mut Vec<u8>) -> Step {
        if Some(self.me) < self.peer {
            reply.push(CHOSEN);
            return Step::Open;
        }
        self.awaits = Awaits::Choice;
        Step::More
    }

    fn mac(&self, role: &[u8]) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(&self.secret).expect("HMAC takes a key of any length");
        Mac::chain_update(Mac::chain_update(mac, role), &self.transcript)
    }

    fn sign(&self, role: &[u8]) -> [u8; TAG] {
        self.mac(role).finalize().into_bytes().into()
    }

    fn verify(&self, role: &[u8], tag: &[u8]) -> bool {
        self.mac(role).verify_slice(tag).is_ok()
    }
}
