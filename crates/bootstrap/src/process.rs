//! What joining and leaving a job does to the process itself.

use std::io::Write;
use std::ptr::null_mut;
use std::sync::atomic::Ordering;

use node_table::NodeTable;
use rustix::process::{PTracer, Pid};
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::error::{Context, Result};

/// Up to 256 bytes from the kernel's generator.
pub fn random<const N: usize>() -> Result<[u8; N]> {
    os::random().context("cannot get random bytes")
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Judges by name alone: a look-up can hang, and reaching this host as if it were another does no harm.
pub fn is_this_host(name: &str) -> bool {
    let own = host_name();
    let is_short_for = |short: &str, long: &str| {
        long.split_once('.').is_some_and(|(first, _)| first.eq_ignore_ascii_case(short))
    };
    ["localhost", "127.0.0.1", "::1", &own].iter().any(|known| known.eq_ignore_ascii_case(name))
        || is_short_for(name, &own)
        || is_short_for(&own, name)
}

/// A process, and then its ancestors.
pub fn lineage(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    };
    std::iter::successors(Some(pid), parent).take_while(|&pid| pid > 0)
}

/// From the parent up.
pub fn ancestors() -> impl Iterator<Item = u32> {
    lineage(std::os::unix::process::parent_id())
}

/// The exit status for an abort code: its low byte, except that no failure becomes 0.
pub fn exit_status(code: i32) -> u8 {
    if code as u8 == 0 { u8::from(code != 0) } else { code as u8 }
}

pub fn usable_cpus() -> CpuSet {
    sched_getaffinity(None).unwrap_or_default()
}

/// The processors that this thread may run on.
pub fn cpu_list() -> Vec<usize> {
    let usable = usable_cpus();
    (0..CpuSet::MAX_CPU).filter(|&cpu| usable.is_set(cpu)).collect()
}

/// What a process does on becoming one rank among others.
pub fn become_rank(node_table: &NodeTable, local_rank: usize, launcher: Option<Pid>) {
    if let Some(launcher) = launcher {
        // Under Yama this lets the launcher's descendants copy from and to this process. Without
        // Yama the call fails, and nothing needs allowing.
        let _ = rustix::process::set_ptracer(PTracer::ProcessID(launcher));
    }
    flush_by_line();
    node_table.local_ranks()[local_rank].pid.store(std::process::id(), Ordering::Release);
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library runs a shared library's handlers before unloading it.
    unsafe { libc::atexit(handler) };
}

/// Makes C's `stdout` behave as on a terminal, so that a rank that is killed has shown its lines.
fn flush_by_line() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: `stdout` is the C library's own stream, and it keeps its own buffer.
    unsafe {
        libc::fflush(stdout);
        libc::setvbuf(stdout, null_mut(), libc::_IOLBF, 0);
    }
}

pub fn flush_output() {
    // SAFETY: a null stream means all streams.
    unsafe { libc::fflush(null_mut()) };
    os::fortran::flush_units();
}

/// Writes a message to standard error in one piece.
pub fn say(message: &str) {
    let _ = std::io::stderr().write_all(format!("campion: {message}\n").as_bytes());
}

/// Ends this process without running exit handlers, which could call MPI again.
pub fn exit(code: i32) -> ! {
    os::sanitizer::set_hidden(false);
    // SAFETY: the call has no preconditions.
    unsafe { libc::_exit(exit_status(code).into()) }
}

pub fn die(code: i32, message: &str) -> ! {
    flush_output();
    say(message);
    exit(code)
}
