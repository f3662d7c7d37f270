//! The pipes between an agent and its ranks.

use std::collections::VecDeque;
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

/// Where several ranks get the input, one may fall so far behind before the others wait for it.
const INPUT_LEAD: usize = 64 << 20;

/// Writes the root's standard input to ranks. The root sends a piece only once all hosts have room for it.
#[derive(Default)]
pub struct Feeder {
    /// Each with how much it has had of `kept`.
    pipes: Vec<(OwnedFd, usize)>,
    kept: VecDeque<u8>,
    lead: usize,
    owes_answer: bool,
    has_ended: bool,
    has_warned: bool,
}

impl Feeder {
    /// The end for a rank.
    pub fn open(&mut self, has_several_readers: bool) -> io::Result<OwnedFd> {
        let (theirs, ours) = pipe_with(PipeFlags::CLOEXEC)?;
        ioctl_fionbio(&ours, true)?;
        self.pipes.push((ours, 0));
        self.lead = if has_several_readers { INPUT_LEAD } else { 0 };
        Ok(theirs)
    }

    pub fn accept(&mut self, bytes: Vec<u8>) {
        (self.has_ended, self.owes_answer) = (bytes.is_empty(), !bytes.is_empty());
        self.kept.extend(bytes);
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>) {
        let behind = self.pipes.iter().filter(|&&(_, written)| written < self.kept.len());
        behind.for_each(|(pipe, _)| watch.writable(pipe.as_fd()));
    }

    pub fn write(&mut self, host: HostId, outbox: &mut Outbox) {
        let (front, back) = self.kept.as_slices();
        self.pipes.retain_mut(|(pipe, written)| {
            let rest =
                if *written < front.len() { &front[*written..] } else { &back[*written - front.len()..] };
            let result = if rest.is_empty() { Ok(0) } else { rustix::io::write(pipe, rest) };
            *written += result.unwrap_or(0);
            let is_through = self.has_ended && *written == self.kept.len();
            // After any other error, the rank has closed its input.
            matches!(result, Ok(_) | Err(Errno::AGAIN | Errno::INTR)) && !is_through
        });
        let taken = self.pipes.iter().map(|&(_, written)| written).min().unwrap_or(self.kept.len());
        self.kept.drain(..taken);
        self.pipes.iter_mut().for_each(|(_, written)| *written -= taken);
        if self.kept.len() <= self.lead {
            let wants_more = !self.pipes.is_empty();
            outbox
                .extend(std::mem::take(&mut self.owes_answer).then_some(Up::InputTaken { host, wants_more }));
        } else if self.lead > 0 && !std::mem::replace(&mut self.has_warned, true) {
            outbox.push_back(Up::Say(format!(
                "a rank is {} MiB behind with standard input, and the others get no more until it reads; \
                 if it never does, leave it out of --stdin",
                INPUT_LEAD >> 20
            )));
        }
    }
}
