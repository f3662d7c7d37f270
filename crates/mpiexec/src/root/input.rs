//! The root's standard input, when the rank that reads it cannot have the descriptor itself.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::io::Errno;

use crate::protocol::{Down, HostId, Order};
use crate::source::Source;
use crate::system::Watch;

const STDIN: BorrowedFd<'_> = rustix::stdio::stdin();

#[derive(Default)]
pub struct Keyboard {
    reader: Option<HostId>,
    /// Whether the last piece has yet to be taken.
    waiting: bool,
}

impl Keyboard {
    pub fn forward_to(&mut self, host: HostId) {
        self.reader = Some(host);
    }

    pub fn resume(&mut self) {
        self.waiting = false;
    }

    pub fn watch(&self, watch: &mut Watch<'_, Source>) {
        if self.reader.is_none() || self.waiting {
            return;
        }
        // Reading the terminal from the background would stop the job.
        if rustix::termios::tcgetpgrp(STDIN).is_ok_and(|group| group != rustix::process::getpgrp()) {
            watch.until(Some(Instant::now() + Duration::from_millis(500)));
        } else {
            watch.readable(&STDIN, Source::Above);
        }
    }

    pub fn read(&mut self) -> Option<Down> {
        let host = self.reader;
        let mut bytes = Vec::with_capacity(64 << 10);
        match rustix::io::read(STDIN, spare_capacity(&mut bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => return None,
            Ok(0) | Err(_) => self.reader = None,
            Ok(_) => self.waiting = true,
        }
        Some(Down { host, order: Order::Input(bytes) })
    }
}
