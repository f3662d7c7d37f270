//! Whether any other thread of this process could act while the calling one waits.
//!
//! The workers of OpenMP, BLAS or rayon sleep on a private futex with no time limit, so only another
//! thread of the process can wake them. They count as idle unless they have ever called MPI.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::sanitizer::hidden;

/// Threads are looked at one by one, so each must be seen twice, and not have run in between.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// A thread starts with its maker's name. This one marks those of the libraries that Campion loads.
const BORROWED: &CStr = c"campion-library";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Caller,
    Ignored,
}

/// Each sleeping thread's id, and how often it has left its core.
type Sleepers = Vec<(u32, u64)>;

struct Threads {
    roles: BTreeMap<u32, Role>,
    /// What the last look found, and since when. `None` is for a thread that was not asleep.
    seen: Option<(Option<Sleepers>, Instant)>,
}

static THREADS: Mutex<Threads> = Mutex::new(Threads { roles: BTreeMap::new(), seen: None });
/// One registered thread, usually the only one, which need not look at its thread-local storage.
static FIRST_CALLER: AtomicUsize = AtomicUsize::new(VACANT);
const VACANT: usize = 0;
const BARRED: usize = 1;

struct Registration(u32);

thread_local! {
    static REGISTRATION: Registration = {
        hidden(|| _ = threads().roles.entry(own_id()).or_insert(Role::Caller));
        Registration(own_id())
    };
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _ = FIRST_CALLER.compare_exchange(crate::thread::id(), VACANT, Relaxed, Relaxed);
        hidden(|| threads().roles.remove(&self.0));
    }
}

fn threads() -> MutexGuard<'static, Threads> {
    THREADS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn own_id() -> u32 {
    rustix::thread::gettid().as_raw_nonzero().get() as u32
}

/// Whether this thread can do without [`register`].
#[inline(always)]
pub fn is_first_caller() -> bool {
    FIRST_CALLER.load(Relaxed) == crate::thread::id()
}

/// Says whether any thread may pass [`is_first_caller`].
pub fn favour_first_caller(may_pass: bool) {
    FIRST_CALLER.store(if may_pass { VACANT } else { BARRED }, Relaxed);
}

/// Records that this thread has called MPI.
#[inline(always)]
pub fn note_caller() {
    if !is_first_caller() {
        register();
    }
}

#[cold]
#[inline(never)]
pub fn register() {
    if REGISTRATION.try_with(|_| ()).is_ok() && FIRST_CALLER.load(Relaxed) == VACANT {
        let _ = FIRST_CALLER.compare_exchange(VACANT, crate::thread::id(), Relaxed, Relaxed);
    }
}

/// For a thread of the library's own, which does nothing on the program's behalf.
pub fn ignore_this_thread() {
    let _ = REGISTRATION.try_with(|_| ());
    threads().roles.insert(own_id(), Role::Ignored);
}

/// For a call into a library whose threads do nothing on the program's behalf, such as libpmix or libfabric.
pub fn ignoring_new_threads<T>(call: impl FnOnce() -> T) -> T {
    let usual = rustix::thread::name().ok().filter(|_| rustix::thread::set_name(BORROWED).is_ok());
    let result = call();
    usual.inspect(|name| _ = rustix::thread::set_name(name));
    result
}

/// For a main thread that is known only to wait for the process to end.
pub fn ignore_main_thread() {
    threads().roles.insert(std::process::id(), Role::Ignored);
}

/// Whether every other thread is idle or ignored. It takes two calls to show that one is idle, at least
/// a tenth of a second apart, so a caller that is told no should ask again later.
pub fn others_are_idle() -> bool {
    let (Threads { roles, seen }, own) = (&mut *threads(), own_id());
    if roles.iter().any(|(&id, &role)| id != own && role == Role::Caller)
        || seen.as_ref().is_some_and(|(_, since)| since.elapsed() < BETWEEN_LOOKS)
    {
        return false;
    }
    let found = sleepers(|id| id != own && !roles.contains_key(&id));
    if found.as_ref().is_some_and(Vec::is_empty) {
        *seen = None;
    } else if found.is_none() || seen.as_ref().is_none_or(|(earlier, _)| *earlier != found) {
        *seen = Some((found, Instant::now()));
        return false;
    }
    true
}

/// `None` unless all threads that `count` are in an untimed wait on a private futex.
fn sleepers(count: impl Fn(u32) -> bool) -> Option<Sleepers> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir("/proc/self/task").ok()? {
        let folder = entry.ok()?.path();
        let id = folder.file_name()?.to_str()?.parse().ok()?;
        let read = |name| std::fs::read_to_string(folder.join(name)).ok();
        if count(id) && read("comm").as_deref().map(str::trim_end) != BORROWED.to_str().ok() {
            is_untimed_private_wait(&read("syscall")?).then_some(())?;
            let status = read("status")?;
            let switches = status.lines().filter_map(|line| line.split_once("ctxt_switches:"));
            found.push((id, switches.filter_map(|(_, number)| number.trim().parse::<u64>().ok()).sum()));
        }
    }
    Some(found)
}

/// The kernel gives "running", or the number of the call and then its arguments in hexadecimal.
fn is_untimed_private_wait(syscall: &str) -> bool {
    let words: Vec<_> = syscall.split(' ').collect();
    let [number, _, operation, _, "0x0", ..] = words[..] else { return false };
    let operation = u64::from_str_radix(operation.trim_start_matches("0x"), 16);
    let is_wait = |operation: u64| {
        [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET]
            .map(|wait| wait | libc::FUTEX_PRIVATE_FLAG)
            .contains(&(operation as i32 & !libc::FUTEX_CLOCK_REALTIME))
    };
    number.parse() == Ok(libc::SYS_futex) && operation.is_ok_and(is_wait)
}
