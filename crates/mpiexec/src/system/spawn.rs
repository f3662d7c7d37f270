//! Starting a process without copying this one, and learning how it ends.
//!
//! `posix_spawn` can set neither affinity nor a parent-death signal, and `fork` costs a copy of the
//! page tables for each rank, so this is `clone` as `posix_spawn` itself uses it.

use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use rustix::fs::{Access, access};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, kill_process, waitid, waitpid};
use rustix::thread::{CpuSet, sched_setaffinity};
use serde::{Deserialize, Serialize};

use super::checked;
use super::signals::describe_signal;

/// Finds a program as a shell would from `folder`, and failing that in `folder` itself.
pub fn find_program(name: &OsStr, search: &OsStr, folder: &Path) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(folder.join(name)).filter(|path| path.exists());
    }
    let mut places = std::env::split_paths(search).map(|place| folder.join(place).join(name));
    let runnable = places.find(|path| access(path, Access::EXEC_OK).is_ok() && path.is_file());
    runnable.or_else(|| Some(folder.join(name)).filter(|path| path.is_file()))
}

/// A program with its arguments, environment and folder, ready to be started many times.
pub struct Image {
    path: CString,
    arguments: Vec<CString>,
    environment: Vec<CString>,
    folder: CString,
}

/// What differs from one start of an image to the next.
pub struct Surroundings<'a> {
    /// `NAME=value` entries, which replace the image's own.
    pub variables: &'a [String],
    /// Standard input, output and error.
    pub streams: [BorrowedFd<'a>; 3],
    /// One more descriptor, which keeps its number.
    pub inherited: Option<BorrowedFd<'a>>,
    pub group: Group,
    pub cpus: Option<&'a CpuSet>,
}

#[derive(Clone, Copy)]
pub enum Group {
    New,
    Of(Pid),
    /// A new one, deaf to the signals that a scheduler sends to every process of a job.
    Sheltered,
    /// A new one, which takes the terminal on standard input.
    Foreground,
}

struct Handover<'a> {
    image: &'a Image,
    surroundings: &'a Surroundings<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    error: Option<io::Error>,
}

impl Image {
    pub fn new<'a>(
        path: &Path,
        arguments: impl IntoIterator<Item = &'a OsString>,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
        folder: &Path,
    ) -> io::Result<Self> {
        let entry = |(name, value): (OsString, OsString)| {
            CString::new([name.into_vec(), value.into_vec()].join(&b'='))
        };
        Ok(Self {
            path: CString::new(path.as_os_str().as_bytes())?,
            arguments: arguments
                .into_iter()
                .map(|word| CString::new(word.as_bytes()))
                .collect::<Result<_, _>>()?,
            environment: environment.into_iter().map(entry).collect::<Result<_, _>>()?,
            folder: CString::new(folder.as_os_str().as_bytes())?,
        })
    }

    pub fn spawn(&self, surroundings: &Surroundings<'_>) -> io::Result<Child> {
        let variables = surroundings.variables.iter().map(|entry| CString::new(entry.as_str()));
        let variables = variables.collect::<Result<Vec<_>, _>>()?;
        let names: Vec<_> =
            surroundings.variables.iter().filter_map(|entry| entry.split_inclusive('=').next()).collect();
        let is_kept =
            |entry: &&CString| !names.iter().any(|name| entry.as_bytes().starts_with(name.as_bytes()));
        let mut handover = Handover {
            image: self,
            surroundings,
            arguments: pointers(self.arguments.iter()),
            environment: pointers(self.environment.iter().filter(is_kept).chain(&variables)),
            error: None,
        };
        let mut stack = [const { MaybeUninit::<u128>::uninit() }; 4096];
        // SAFETY: CLONE_VFORK holds this thread until the child has called exec or exited, so the
        // stack and the handover outlive their use and have one user at a time. With all signals
        // blocked, no handler runs on the child's stack while it is being set up.
        let pid = unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
            let top = stack.as_mut_ptr_range().end.cast();
            let pid = checked(libc::clone(child_main, top, flags, (&raw mut handover).cast()));
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
            pid
        }?;
        let child = Child { pid: Pid::from_raw(pid).expect("a child's id is positive"), reaped: false };
        // An emulator lets this thread go on at once, and the next child must find the group made.
        if !matches!(surroundings.group, Group::Of(_)) {
            let _ = rustix::process::setpgid(Some(child.pid), None);
        }
        handover.error.map_or(Ok(child), Err)
    }
}

fn pointers<'a>(strings: impl Iterator<Item = &'a CString>) -> Vec<*const c_char> {
    strings.map(|string| string.as_ptr()).chain([null()]).collect()
}

extern "C" fn child_main(handover: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its handover and sleeps meanwhile.
    let handover = unsafe { &mut *handover.cast::<Handover<'_>>() };
    handover.error = become_program(handover).err();
    127
}

/// Runs in the parent's memory, so it must neither allocate nor take a lock.
fn become_program(handover: &Handover<'_>) -> io::Result<()> {
    let Handover { image, surroundings, .. } = handover;
    if let Some(cpus) = surroundings.cpus {
        sched_setaffinity(None, cpus)?;
    }
    let group = match surroundings.group {
        Group::New | Group::Sheltered | Group::Foreground => 0,
        Group::Of(leader) => leader.as_raw_pid(),
    };
    // SAFETY: these are plain system calls, on strings and lists that the handover keeps alive.
    unsafe {
        checked(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong))?;
        checked(libc::setpgid(0, group))?;
        if let Group::Foreground = surroundings.group {
            checked(libc::tcsetpgrp(libc::STDIN_FILENO, libc::getpid()))?;
        }
        for (target, stream) in (0..).zip(surroundings.streams) {
            checked(libc::dup2(stream.as_raw_fd(), target))?;
        }
        if let Some(inherited) = surroundings.inherited {
            checked(libc::fcntl(inherited.as_raw_fd(), libc::F_SETFD, 0))?;
        }
        checked(libc::chdir(image.folder.as_ptr()))?;
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        if let Group::Sheltered = surroundings.group {
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2] {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
        libc::sigprocmask(libc::SIG_SETMASK, &zeroed(), null_mut());
        checked(libc::execve(
            image.path.as_ptr(),
            handover.arguments.as_ptr(),
            handover.environment.as_ptr(),
        ))?;
    }
    Ok(())
}

/// A child process. Dropping it kills it.
pub struct Child {
    pub pid: Pid,
    reaped: bool,
}

impl Child {
    /// It is left for [`Self::wait`], so its id stays its own.
    pub fn has_ended(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(self.pid), options), Ok(None))
    }

    pub fn wait(mut self) -> Exit {
        self.reaped = true;
        reap(self.pid)
    }
}

fn reap(pid: Pid) -> Exit {
    let Ok(Some((_, status))) = retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty())) else {
        return Exit::Unseen;
    };
    let exited = status.exit_status().map(|code| Exit::Status(code as u8));
    exited.or(status.terminating_signal().map(Exit::Signal)).unwrap_or(Exit::Unseen)
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.reaped {
            // Where SIGCHLD is ignored, the id of one that has ended may be another's by now.
            if !self.has_ended() {
                let _ = kill_process(self.pid, Signal::KILL);
            }
            reap(self.pid);
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Status(u8),
    Signal(i32),
    /// Only its parent knows, as when that is a wrapper that still runs.
    Unseen,
}

impl Exit {
    pub fn describe(self, command: &str) -> String {
        match self {
            Self::Status(status) => format!("{command} exited with status {status}"),
            Self::Signal(signal) => format!("{command} was killed by {}", describe_signal(signal)),
            Self::Unseen => format!("{command} has ended"),
        }
    }
}
