//! The connection between a launcher process and one that it started on another host. It runs over
//! the remote command's standard input and output, so it needs no port.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use bootstrap::control::frame::{self, Decoder};
use bootstrap::seal::{PublicKey, Sealed};
use rustix::io::{Errno, ioctl_fionbio};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Route;
use crate::node::Source;
use crate::protocol::{Down, HostId, Order, Up};
use crate::system::Watch;

/// An agent's first bytes, which tell it from whatever a login script printed.
pub const GREETING: &[u8] = b"\0campion agent\0";

#[derive(Serialize, Deserialize)]
pub enum FromBelow {
    /// Stays first and starts with the release, so that any two releases can tell that they differ.
    Hello {
        release: String,
        key: PublicKey,
    },
    Beat,
    Up(Up),
}

#[derive(Serialize, Deserialize)]
pub enum FromAbove {
    Setup(Setup),
    Beat,
    Down(Down),
}

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub host: HostId,
    /// The hosts that it is to reach in turn.
    pub below: Vec<(HostId, String)>,
    pub route: Route,
    pub secret: Sealed,
}

pub struct Link {
    input: OwnedFd,
    output: OwnedFd,
    /// The last bytes that came before the greeting, while it has not come.
    preamble: Option<Vec<u8>>,
    decoder: Decoder,
    unsent: VecDeque<u8>,
    heard: Instant,
    spoke: Instant,
    /// While the user has the job stopped, silence means nothing.
    suspended: bool,
}

impl Link {
    pub fn to_child(socket: OwnedFd) -> io::Result<Self> {
        Ok(Self { preamble: Some(Vec::new()), ..Self::new(socket.try_clone()?, socket)? })
    }

    pub fn to_parent() -> io::Result<Self> {
        let [input, output] =
            [rustix::stdio::stdin(), rustix::stdio::stdout()].map(|fd| fd.try_clone_to_owned());
        Ok(Self { unsent: GREETING.to_vec().into(), ..Self::new(input?, output?)? })
    }

    fn new(input: OwnedFd, output: OwnedFd) -> io::Result<Self> {
        ioctl_fionbio(&input, true)?;
        ioctl_fionbio(&output, true)?;
        let (heard, spoke) = (Instant::now(), Instant::now());
        let (preamble, decoder, unsent, suspended) = Default::default();
        Ok(Self { input, output, preamble, decoder, unsent, heard, spoke, suspended })
    }

    pub fn send(&mut self, message: &impl Serialize) {
        self.unsent.extend(frame::encode(message));
        self.spoke = Instant::now();
    }

    /// Takes note of an order that passes, in case it stops or continues the job.
    pub fn observe(&mut self, order: &Order) {
        if let Order::Signal(signal @ (libc::SIGSTOP | libc::SIGCONT)) = *order {
            (self.suspended, self.heard) = (signal == libc::SIGSTOP, Instant::now());
        }
    }

    /// Sends `beat` if nothing has been sent for a tenth of `patience`.
    pub fn keep_alive(&mut self, beat: &impl Serialize, patience: Duration) {
        if self.next_beat(patience).is_some_and(|due| due <= Instant::now()) {
            self.send(beat);
        }
    }

    pub fn next_beat(&self, patience: Duration) -> Option<Instant> {
        (!self.suspended).then(|| self.spoke + patience / 10)
    }

    /// When the other end will have been silent for `limit`.
    pub fn silent_at(&self, limit: Duration) -> Option<Instant> {
        (!self.suspended).then(|| self.heard + limit)
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>, source: impl Into<Source>) {
        watch.readable(&self.input, source);
        if !self.unsent.is_empty() {
            watch.writable(self.output.as_fd());
        }
    }

    pub fn flush(&mut self) {
        while !self.unsent.is_empty() {
            match rustix::io::write(&self.output, self.unsent.as_slices().0) {
                Ok(len) => drop(self.unsent.drain(..len)),
                Err(Errno::AGAIN | Errno::INTR) => return,
                // The reading side will find that the link has closed.
                Err(_) => self.unsent.clear(),
            }
        }
    }

    /// Reads what has come, and says whether the link is still open.
    pub fn fill(&mut self) -> bool {
        let mut bytes = [0; 64 << 10];
        let bytes = match rustix::io::read(&self.input, &mut bytes) {
            Err(Errno::AGAIN | Errno::INTR) => return true,
            Ok(0) | Err(_) => return false,
            Ok(len) => &bytes[..len],
        };
        if let Some(mut seen) = self.preamble.take() {
            seen.extend_from_slice(bytes);
            match seen.windows(GREETING.len()).position(|window| window == GREETING) {
                Some(start) => self.decoder.feed(&seen[start + GREETING.len()..]),
                None => self.preamble = Some(seen.split_off(seen.len().saturating_sub(GREETING.len()))),
            }
        } else {
            self.decoder.feed(bytes);
        }
        if self.preamble.is_none() {
            self.heard = Instant::now();
        }
        true
    }

    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.decoder.take()
    }
}
