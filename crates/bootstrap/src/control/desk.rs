//! The socket on which a job takes questions from `campion status`, which only its own user may ask.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::Duration;

use super::channel::Channel;

/// A desk's name is this, and then its process's id.
pub const PREFIX: &str = "campion-status-";
/// An asker that does not read must not hold the job up.
const WRITE_LIMIT: Duration = Duration::from_millis(200);

pub fn address(pid: u32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("{PREFIX}{pid}"))
}

pub struct Desk {
    /// `None` if the name is taken, as by a launcher in another container.
    pub listener: Option<UnixListener>,
    askers: Vec<Channel>,
}

impl Desk {
    pub fn open() -> Self {
        let listener = address(std::process::id()).and_then(|address| UnixListener::bind_addr(&address));
        Self { listener: listener.ok().filter(|it| it.set_nonblocking(true).is_ok()), askers: Vec::new() }
    }

    /// Says whether an asker has come.
    pub fn admit(&mut self) -> bool {
        let Some(Ok((stream, _))) = self.listener.as_ref().map(UnixListener::accept) else { return false };
        let asker = stream.set_write_timeout(Some(WRITE_LIMIT)).and_then(|()| Channel::new(stream));
        asker.map(|asker| self.askers.push(asker)).is_ok()
    }

    pub fn answer(&mut self, status: &str) {
        let text = format!("job {}{status}", std::process::id());
        self.askers.drain(..).for_each(|asker| _ = asker.send(&text, &[]));
    }
}
