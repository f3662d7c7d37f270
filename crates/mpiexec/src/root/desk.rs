//! The socket on which the root takes questions from `campion status`.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::Instant;

use bootstrap::control::Channel;

use crate::source::Source;
use crate::system::Watch;

pub(super) const PREFIX: &str = "campion-status-";

pub(super) fn address(pid: u32) -> std::io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("{PREFIX}{pid}"))
}

pub struct Desk {
    /// `None` if the name is taken, as by a launcher in another container.
    pub(super) listener: Option<UnixListener>,
    pub(super) askers: Vec<Channel>,
    pub(super) due: Option<Instant>,
}

impl Desk {
    pub fn open() -> Self {
        let listener = address(std::process::id()).and_then(|address| UnixListener::bind_addr(&address));
        Self {
            listener: listener.ok().filter(|it| it.set_nonblocking(true).is_ok()),
            askers: Vec::new(),
            due: None,
        }
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>) {
        self.listener.iter().for_each(|listener| watch.readable(listener, Source::Status));
        watch.until(self.due);
    }
}
