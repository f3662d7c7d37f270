//! The connection between a launcher process and one that it started on another host. It runs over
//! the remote command's standard input and output or, in a step of Slurm, over TCP.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use bootstrap::control::RELEASE;
use encryption::Key;
use os::Silence;
use rustix::io::{Errno, ioctl_fionbio};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::codec::Codec;
use crate::protocol::{Door, Down, HostId, Order, Up};
use crate::reach::Reach;
use crate::source::Source;
use crate::system::Watch;

/// An agent's first bytes, which tell it from whatever a login script printed.
pub const GREETING: &[u8] = b"\0campion agent\0";

const LONGEST_BEAT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub enum FromBelow {
    /// Stays first and starts with the release, so that any two releases can tell that they differ.
    Hello {
        release: String,
    },
    /// The start of the handshake, which follows the hello.
    Offer(Vec<u8>),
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
    pub secret: Key,
}

pub struct Link {
    input: OwnedFd,
    output: OwnedFd,
    /// What the other end's messages come after.
    greeting: Vec<u8>,
    /// The last bytes that came before the greeting, while it has not come.
    preamble: Option<Vec<u8>>,
    codec: Codec,
    unsent: VecDeque<u8>,
    /// How often each end speaks, and looks whether the other has.
    beat: Duration,
    silence: Silence,
    spoke: Instant,
    /// While the user has the job stopped, silence means nothing.
    suspended: bool,
}

impl Link {
    pub fn to_child(socket: OwnedFd) -> io::Result<Self> {
        Ok(Self { preamble: Some(Vec::new()), ..Self::new(socket.try_clone()?, socket)? })
    }

    pub fn through(door: &Door) -> io::Result<Self> {
        let greeting = [&door.answer(), GREETING].concat();
        let (unsent, codec) = (door.knock().into(), Codec::new(door.password));
        Ok(Self { greeting, unsent, codec, ..Self::to_child(door.dial()?)? })
    }

    pub fn to_parent(ends: [BorrowedFd<'_>; 2], password: Key) -> io::Result<Self> {
        let [input, output] = ends.map(|fd| fd.try_clone_to_owned());
        let (unsent, codec) = (GREETING.to_vec().into(), Codec::new(password));
        let mut link = Self { unsent, codec, ..Self::new(input?, output?)? };
        let offer = link.codec.offer();
        link.send(&FromBelow::Hello { release: RELEASE.to_owned() });
        link.send(&FromBelow::Offer(offer));
        Ok(link)
    }

    pub fn accept(&mut self, offer: &[u8]) -> io::Result<()> {
        self.codec.accept(offer).map(|answer| self.unsent.extend(answer))
    }

    fn new(input: OwnedFd, output: OwnedFd) -> io::Result<Self> {
        ioctl_fionbio(&input, true)?;
        ioctl_fionbio(&output, true)?;
        let (beat, spoke) = (LONGEST_BEAT, Instant::now());
        let silence = Silence::new(spoke, beat);
        let (preamble, codec, unsent, suspended) = Default::default();
        Ok(Self {
            input,
            output,
            greeting: GREETING.into(),
            preamble,
            codec,
            unsent,
            beat,
            silence,
            spoke,
            suspended,
        })
    }

    /// Beats often enough for a host that is given up within `patience`.
    pub fn set_patience(&mut self, patience: Duration) {
        self.beat = LONGEST_BEAT.min(patience / 10);
        self.break_silence();
    }

    fn break_silence(&mut self) {
        self.silence = Silence::new(Instant::now(), self.beat);
    }

    pub fn send(&mut self, message: &impl Serialize) {
        self.unsent.extend(self.codec.encode(message));
        self.spoke = Instant::now();
    }

    /// Takes note of an order that passes, in case it stops or continues the job.
    pub fn observe(&mut self, order: &Order) {
        if let Order::Signal(signal @ (libc::SIGSTOP | libc::SIGCONT)) = *order {
            self.suspended = signal == libc::SIGSTOP;
            self.break_silence();
        }
    }

    /// Sends `beat` if nothing has been sent for a while.
    pub fn keep_alive(&mut self, beat: &impl Serialize) {
        if self.next_beat().is_some_and(|due| due <= Instant::now()) {
            self.send(beat);
        }
    }

    pub fn next_beat(&self) -> Option<Instant> {
        (!self.suspended).then(|| self.spoke + self.beat)
    }

    /// How long the other end has been silent while this one listened.
    pub fn silence(&mut self) -> Duration {
        if self.suspended { Duration::ZERO } else { self.silence.look(Instant::now()) }
    }

    /// When to ask for the silence again, so as not to miss `limit`.
    pub fn next_look(&self, limit: Duration) -> Option<Instant> {
        (!self.suspended).then(|| self.silence.next_look(limit))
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
            let greeting = &self.greeting;
            seen.extend_from_slice(bytes);
            match seen.windows(greeting.len()).position(|window| window == greeting) {
                Some(start) => self.codec.feed(&seen[start + greeting.len()..]),
                None => self.preamble = Some(seen.split_off(seen.len().saturating_sub(greeting.len()))),
            }
        } else {
            self.codec.feed(bytes);
        }
        if self.preamble.is_none() {
            self.break_silence();
        }
        true
    }

    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.codec.take()
    }
}

/// How hosts are reached and watched, the same all over the tree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Route {
    pub reach: Reach,
    pub fan_out: usize,
    /// Within this time a silent host is given up.
    pub patience: Duration,
    pub start_limit: Duration,
}
