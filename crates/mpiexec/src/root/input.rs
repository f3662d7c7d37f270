//! The root's standard input, when the ranks that read it cannot have the descriptor itself.

use std::collections::BTreeSet;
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
    readers: BTreeSet<HostId>,
    /// The hosts that have yet to take the last piece.
    behind: BTreeSet<HostId>,
}

impl Keyboard {
    pub fn forward_to(&mut self, hosts: impl IntoIterator<Item = HostId>) {
        self.readers.extend(hosts);
    }

    pub fn resume(&mut self, host: HostId, wants_more: bool) {
        self.behind.remove(&host);
        if !wants_more {
            self.readers.remove(&host);
        }
    }

    pub fn watch(&self, watch: &mut Watch<'_, Source>) {
        if self.readers.is_empty() || !self.behind.is_empty() {
            return;
        }
        // Reading the terminal from the background would stop the job.
        if rustix::termios::tcgetpgrp(STDIN).is_ok_and(|group| group != rustix::process::getpgrp()) {
            watch.until(Some(Instant::now() + Duration::from_millis(500)));
        } else {
            watch.readable(&STDIN, Source::Above);
        }
    }

    pub fn read(&mut self) -> Vec<Down> {
        let hosts = self.readers.clone();
        let mut bytes = Vec::with_capacity(64 << 10);
        match rustix::io::read(STDIN, spare_capacity(&mut bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => return Vec::new(),
            Ok(0) | Err(_) => self.readers.clear(),
            Ok(_) => self.behind.clone_from(&hosts),
        }
        hosts.into_iter().map(|host| Down { host: Some(host), order: Order::Input(bytes.clone()) }).collect()
    }
}
