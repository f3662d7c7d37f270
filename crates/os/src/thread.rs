//! What a lock or a wait needs to know about threads.

use std::os::fd::RawFd;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;
use std::time::Duration;

/// A number, never 0 or 1, that no other living thread of this process has.
#[inline(always)]
pub fn id() -> usize {
    let id: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ELF TLS ABI keeps the thread pointer at fs:0.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, pure, nomem, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        // SAFETY: the call has no preconditions.
        id = unsafe { libc::pthread_self() } as usize;
    }
    id
}

/// Prepares for [`fence_all`], and says whether the kernel offers it.
pub fn enable_fence_all() -> bool {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
}

/// Makes every running thread of this process execute a memory fence.
pub fn fence_all() -> bool {
    membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED)
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Sleeps until one of the descriptors can be read, for at most `limit`. It may return early.
/// It says which can, and ignores one that is negative.
pub fn await_input<const N: usize>(sources: [RawFd; N], limit: Duration) -> [bool; N] {
    let mut set = sources.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    // SAFETY: the pointers are valid for the call.
    unsafe { libc::ppoll(set.as_mut_ptr(), N as _, &raw const limit, std::ptr::null()) };
    set.map(|source| source.revents != 0)
}

/// Runs `action` with all signals blocked, as they then are in the threads that it starts.
pub fn while_deaf<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are a valid set, and each pointer is valid for its call.
    unsafe {
        let [mut all, mut usual]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut usual);
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const usual, std::ptr::null_mut());
        result
    }
}

/// Starts a thread of the library's own, to which no signal for the process is delivered.
pub fn spawn_deaf(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
    let body = || crate::sanitizer::hidden(body);
    let thread = while_deaf(|| std::thread::Builder::new().name(name.to_owned()).spawn(body));
    // It names itself only once it runs, which on a busy core can be much later.
    let name = std::ffi::CString::new(name)?;
    // SAFETY: the thread has not been joined, and the name is a C string.
    thread.inspect(|it| _ = unsafe { libc::pthread_setname_np(it.as_pthread_t() as _, name.as_ptr()) })
}

/// Has this thread run soon after it is woken, on a core that is busy. Kernels before 6.12 do that unasked.
pub fn prefer_short_slices() {
    // SAFETY: zeros are valid attributes, and the calls are told their size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size_of::<libc::sched_attr>(), 0)
            == 0
        {
            attributes.sched_runtime = 100_000;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

/// Lets the other threads on this core run. It calls nothing, since each page of code that a process
/// touches after a switch costs a walk of the page tables.
#[inline(always)]
pub fn yield_core() {
    rustix::thread::sched_yield();
}

/// The monotonic clock. Like [`yield_core`], it leaves libc out.
#[inline(always)]
pub fn microseconds() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000 + now.tv_nsec as u64 / 1000
}

/// The core that this thread runs on.
pub fn current_core() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sched_getcpu() }.max(0) as usize
}
