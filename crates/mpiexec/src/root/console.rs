//! The root's standard output and error, written in order and without blocking the event loop.
//!
//! Other processes share these descriptors, so they cannot be made non-blocking. A write of up to
//! `PIPE_BUF` bytes after a successful poll does not block either.

use std::collections::VecDeque;
use std::io;
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::pipe::PIPE_BUF;

use crate::protocol::Stream;
use crate::source::Source;
use crate::system::Watch;

const FILES: [BorrowedFd<'_>; 2] = [rustix::stdio::stdout(), rustix::stdio::stderr()];

/// Past this backlog, hosts get no credit for more.
const BACKLOG: usize = 1 << 20;

pub struct Console {
    queue: VecDeque<(Stream, Vec<u8>)>,
    /// Bytes written of the first in the queue.
    written: usize,
    backlog: usize,
    /// The largest write that cannot block, for each stream.
    piece: [usize; 2],
    broken: [bool; 2],
    /// Whether both streams lead to one place.
    pub merged: bool,
}

impl Console {
    pub fn new() -> Self {
        let found = FILES.map(|file| fstat(file).ok());
        let is_file = |stat: rustix::fs::Stat| FileType::from_raw_mode(stat.st_mode).is_file();
        let [out, err] = found.map(|stat| stat.map(|stat| (stat.st_dev, stat.st_ino)));
        Self {
            queue: VecDeque::new(),
            written: 0,
            backlog: 0,
            piece: found.map(|stat| if stat.is_some_and(is_file) { usize::MAX } else { PIPE_BUF }),
            broken: [false; 2],
            merged: out == err,
        }
    }

    pub fn is_terminal(stream: Stream) -> bool {
        rustix::termios::isatty(FILES[stream as usize])
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if self.broken[stream as usize] || bytes.is_empty() {
            return;
        }
        self.backlog += bytes.len();
        match self.queue.back_mut() {
            Some((last, piece)) if *last == stream && piece.len() < BACKLOG / 16 => {
                piece.extend_from_slice(bytes)
            }
            _ => self.queue.push_back((stream, bytes.to_vec())),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.backlog > BACKLOG
    }

    pub fn watch(&self, watch: &mut Watch<'_, Source>) {
        if let Some(&(stream, _)) = self.queue.front() {
            watch.writable(FILES[stream as usize]);
        }
    }

    /// Writes what can be written now. A stream that fails is dropped from then on.
    pub fn write(&mut self) -> io::Result<()> {
        while let Some(&(stream, ref bytes)) = self.queue.front() {
            let (file, rest) = (FILES[stream as usize], &bytes[self.written..]);
            if poll(&mut [PollFd::new(&file, PollFlags::OUT)], Some(&Timespec::default())) != Ok(1) {
                break;
            }
            match rustix::io::write(file, &rest[..rest.len().min(self.piece[stream as usize])]) {
                Ok(len) if len < rest.len() => self.written += len,
                Ok(_) => {
                    self.backlog -= bytes.len();
                    self.written = 0;
                    self.queue.pop_front();
                }
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(error) => {
                    self.broken[stream as usize] = true;
                    self.queue.retain(|&(other, _)| other != stream);
                    self.backlog = self.queue.iter().map(|(_, bytes)| bytes.len()).sum();
                    self.written = 0;
                    return Err(error.into());
                }
            }
        }
        Ok(())
    }
}
