//! A launcher that a process starts for itself, to spawn when Campion's did not start it.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::control::{Answer, Channel, Question, RELEASE};
use crate::error::{Context, Result};

/// The argument that makes `campion` serve the process at the other end of its standard input.
pub const SERVE_FLAG: &str = "--serve";

/// From a process to the launcher that it has started.
#[derive(Debug, Serialize, Deserialize)]
pub enum Commission {
    /// Comes first, and starts with the release so that any two can tell that they differ.
    Terms {
        release: String,
        secret: [u8; 32],
    },
    Ask(Question),
    /// If this is set when the process ends, the jobs that it spawned are ended too.
    SessionsOpen(bool),
}

pub struct Hired {
    secret: [u8; 32],
    channel: Mutex<Option<Channel>>,
}

impl Hired {
    pub fn new(secret: [u8; 32]) -> Self {
        Self { secret, channel: Mutex::default() }
    }

    pub fn ask(&self, question: Question) -> Result<Answer> {
        let mut channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        let mut open = channel.take().map_or_else(|| self.start(), Ok)?;
        let answer = open.send(&Commission::Ask(question), &[]).and_then(|()| open.receive());
        let answer = answer.context("lost the launcher that this process started")?;
        *channel = Some(open);
        Ok(answer)
    }

    pub fn sessions_open(&self, open: bool) {
        if let Some(channel) = &*self.channel.lock().unwrap_or_else(PoisonError::into_inner) {
            let _ = channel.send(&Commission::SessionsOpen(open), &[]);
        }
    }

    fn start(&self) -> Result<Channel> {
        let start = || -> io::Result<_> {
            let (ours, theirs) = UnixStream::pair()?;
            Command::new(campion_command()).arg(SERVE_FLAG).stdin(OwnedFd::from(theirs)).spawn()?;
            let channel = Channel::new(ours)?;
            channel.send(&Commission::Terms { release: RELEASE.to_owned(), secret: self.secret }, &[])?;
            Ok(channel)
        };
        start().context("this needs Campion's mpiexec, or else the `campion` command on PATH")
    }
}

/// The path of `campion`, or else its name, to be looked for on `PATH`.
pub fn campion_command() -> PathBuf {
    installed_command().unwrap_or_else(|| "campion".into())
}

/// The command that was installed with the library that this code is in.
fn installed_command() -> Option<PathBuf> {
    // SAFETY: the call fills in `found`, whose name is then a C string that lasts as long as this code.
    let library = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let known =
            libc::dladdr(installed_command as *const _, &mut found) != 0 && !found.dli_fname.is_null();
        known.then(|| Path::new(OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes())))?
    };
    Some(library.canonicalize().ok()?.parent()?.parent()?.join("bin/campion")).filter(|path| path.exists())
}
