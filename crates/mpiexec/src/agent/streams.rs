//! The pipes between an agent and its ranks.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use bootstrap::control::Member;
use rustix::buffer::spare_capacity;
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};
use rustix::pipe::{PipeFlags, pipe_with};

use crate::protocol::{HostId, OUTPUT_WINDOW, Outbox, Stream, Up};
use crate::source::Source;
use crate::system::Watch;

/// How much output the root has yet to deal with.
#[derive(Default)]
pub struct Credit {
    spent: usize,
}

impl Credit {
    pub fn is_left(&self) -> bool {
        self.spent < OUTPUT_WINDOW
    }

    pub fn refund(&mut self, bytes: usize) {
        self.spent = self.spent.saturating_sub(bytes);
    }
}

/// The reading end of a rank's standard output or error.
pub struct Tap {
    pub pipe: Option<OwnedFd>,
    pub stream: Stream,
}

impl Tap {
    /// A tap, and the end for the rank.
    pub fn open(stream: Stream) -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = pipe_with(PipeFlags::CLOEXEC)?;
        ioctl_fionbio(&ours, true)?;
        Ok((Self { pipe: Some(ours), stream }, theirs))
    }

    /// Passes on all that the pipe holds now.
    pub fn drain(&mut self, member: Member, credit: &mut Credit, outbox: &mut Outbox) {
        let Some(pipe) = &self.pipe else { return };
        let mut bytes = Vec::with_capacity(ioctl_fionread(pipe).unwrap_or_default().max(1) as usize);
        match rustix::io::read(pipe, spare_capacity(&mut bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => self.pipe = None,
            Ok(len) => {
                credit.spent += len;
                outbox.push_back(Up::Output(member, self.stream, bytes));
            }
        }
    }
}

/// Writes the root's standard input to ranks. The root sends a piece only once all have taken the last.
#[derive(Default)]
pub struct Feeder {
    /// Each with how much it has had of the piece.
    pipes: Vec<(OwnedFd, usize)>,
    piece: Vec<u8>,
}

impl Feeder {
    /// The end for a rank.
    pub fn open(&mut self) -> io::Result<OwnedFd> {
        let (theirs, ours) = pipe_with(PipeFlags::CLOEXEC)?;
        ioctl_fionbio(&ours, true)?;
        self.pipes.push((ours, 0));
        Ok(theirs)
    }

    pub fn accept(&mut self, bytes: Vec<u8>) {
        if bytes.is_empty() {
            self.pipes.clear();
        }
        self.pipes.iter_mut().for_each(|(_, written)| *written = 0);
        self.piece = bytes;
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>) {
        let behind = self.pipes.iter().filter(|&&(_, written)| written < self.piece.len());
        behind.for_each(|(pipe, _)| watch.writable(pipe.as_fd()));
    }

    pub fn write(&mut self, host: HostId, outbox: &mut Outbox) {
        let piece = &self.piece;
        self.pipes.retain_mut(|(pipe, written)| {
            let result =
                if *written < piece.len() { rustix::io::write(pipe, &piece[*written..]) } else { Ok(0) };
            *written += result.unwrap_or(0);
            // Otherwise the rank has closed its input.
            matches!(result, Ok(_) | Err(Errno::AGAIN | Errno::INTR))
        });
        if !piece.is_empty() && self.pipes.iter().all(|&(_, written)| written == piece.len()) {
            self.piece.clear();
            outbox.push_back(Up::InputTaken { host, wants_more: !self.pipes.is_empty() });
        }
    }
}
