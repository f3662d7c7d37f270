//! Shows where a process has crashed, and then lets it die as it would have.
//!
//! The handler only makes a copy of the process and waits for it, so a core dump shows the crash untouched. The copy
//! goes through [`STEPS`]. Its stack or heap may be damaged, so a step that faults or hangs just leads to the next.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt::{self, Write};
use std::io;
use std::mem::{transmute, zeroed};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use corosensei::stack::DefaultStack;
use libc::{SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV};

use crate::stack::backtrace;
use crate::{modules, python, unwind};

/// The argument that makes `campion` write the [`backtrace`] of its further ones.
pub const BACKTRACE_FLAG: &str = "--backtrace";

const SIGNALS: [(c_int, &str); 5] =
    [(SIGSEGV, "SIGSEGV"), (SIGBUS, "SIGBUS"), (SIGFPE, "SIGFPE"), (SIGILL, "SIGILL"), (SIGABRT, "SIGABRT")];
/// Each with its limit in seconds. The last three are ways to write, of which the first that works ends the copy.
const STEPS: [(Step, u32); 5] =
    [(note_native, 2), (note_python, 1), (run_command, 20), (write_names, 5), (write_addresses, 5)];
/// A rank that has waited so long for others' reports dies without one.
const TURN_LIMIT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(10);
const SIGNAL_STACK: usize = 64 << 10;

type Step = fn(&mut Notes);
type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

struct Reporter {
    who: String,
    pid: u32,
    command: CString,
    /// A name that only one of this user's processes can hold.
    turnstile: SocketAddr,
    /// What Rust's run-time library does on a fault.
    stack_guard: Option<Handler>,
}

static REPORTER: OnceLock<Reporter> = OnceLock::new();
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Takes the signals of a crash that the program has left alone. `command` is the path or name of `campion`.
pub fn report_crashes(who: String, command: &Path) {
    let (Ok(command), false) = (CString::new(command.as_os_str().as_bytes()), os::valgrind::is_running())
    else {
        return;
    };
    LazyLock::force(&modules::EXECUTABLE);
    python::interpreter();
    let on_fault = action_of(SIGSEGV);
    let is_guard = |action: &libc::sigaction| {
        let is_in_executable = |address| modules::locate(address).is_some_and(|it| it.is_executable);
        let flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        let is_rust = is_in_executable(handle as Handler as usize) && is_in_executable(action.sa_sigaction);
        is_rust && action.sa_sigaction == on_fault.sa_sigaction && action.sa_flags & flags == flags
    };
    // SAFETY: a handler with SA_SIGINFO has this type.
    let stack_guard =
        is_guard(&on_fault).then(|| unsafe { transmute::<usize, Handler>(on_fault.sa_sigaction) });
    // SAFETY: the call cannot fail.
    let turnstile = SocketAddr::from_abstract_name(format!("campion-crash-{}", unsafe { libc::getuid() }));
    let turnstile = turnstile.expect("the name is short");
    if REPORTER.set(Reporter { who, pid: std::process::id(), command, turnstile, stack_guard }).is_err() {
        return;
    }
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(yield_to_crash) };
    let has_own_reports = on_fault.sa_sigaction != libc::SIG_DFL;
    for (signal, _) in SIGNALS {
        let action = action_of(signal);
        // The program's own handler may abort, on a stack with no room for another signal.
        if action.sa_sigaction == libc::SIG_DFL && !(has_own_reports && signal == SIGABRT) {
            set_action(signal, handle as Handler as usize, libc::SA_SIGINFO | libc::SA_ONSTACK);
        } else if is_guard(&action) {
            set_action(signal, handle_after_guard as Handler as usize, action.sa_flags);
        }
    }
    (!has_own_reports).then(provide_signal_stack);
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, which the call fills in.
    unsafe {
        let mut action = zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    }
}

fn set_action(signal: c_int, handler: usize, flags: c_int) {
    // SAFETY: zeros are a valid action, and each handler here takes what its flags say.
    unsafe {
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..zeroed() };
        libc::sigaction(signal, &action, null_mut());
    }
}

/// So that the overflow of this thread's stack can be handled.
fn provide_signal_stack() {
    // SAFETY: the memory is never unmapped, and the pointers are valid for their calls.
    unsafe {
        let mut present: libc::stack_t = zeroed();
        if libc::sigaltstack(null(), &mut present) == 0 && present.ss_flags == libc::SS_DISABLE {
            let (access, kind) =
                (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let ss_sp = libc::mmap(null_mut(), SIGNAL_STACK, access, kind, -1, 0);
            if ss_sp != libc::MAP_FAILED {
                libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags: 0, ss_size: SIGNAL_STACK }, null_mut());
            }
        }
    }
}

/// Rust's handler names an overflow and aborts. For any other fault it restores the default, and returns.
extern "C" fn handle_after_guard(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    REPORTER.get().and_then(|it| it.stack_guard).inspect(|guard| guard(signal, info, context));
    if action_of(signal).sa_sigaction == libc::SIG_DFL {
        report(signal, info, context);
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    report(signal, info, context);
    set_action(signal, libc::SIG_DFL, 0);
    // Even a fault may not come again, since another thread can have mapped its address meanwhile. So the signal is
    // sent anew, with its details. It is blocked until the handler has returned.
    // SAFETY: the kernel checks the pointer, which a later handler that calls this one may not have passed.
    unsafe {
        let thread = libc::syscall(libc::SYS_gettid);
        if libc::syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), thread, signal, info) != 0 {
            libc::raise(signal);
        }
    }
}

/// A fork has none.
fn own_reporter() -> Option<&'static Reporter> {
    REPORTER.get().filter(|it| it.pid == std::process::id())
}

fn await_report() {
    while !HAS_ENDED.load(Ordering::SeqCst) {
        std::thread::sleep(PAUSE);
    }
}

/// The other threads run on during a report, and their `exit` must not take the place of the crash.
extern "C" fn yield_to_crash() {
    if HAS_BEGUN.load(Ordering::SeqCst) && own_reporter().is_some() {
        await_report();
        // Not for ever: a later handler that has called this library's may be the one that exits.
        std::thread::sleep(Duration::from_secs(2));
    }
}

/// A host's ranks often crash together, and each report may read gigabytes. The first to be written ends the job.
fn await_turn(turnstile: &SocketAddr) -> Option<io::Result<UnixListener>> {
    let is_taken = |cause: &io::Error| cause.kind() == io::ErrorKind::AddrInUse;
    (0..TURN_LIMIT.as_millis() / PAUSE.as_millis()).find_map(|_| match UnixListener::bind_addr(turnstile) {
        Err(cause) if is_taken(&cause) => {
            std::thread::sleep(PAUSE);
            None
        }
        turn => Some(turn),
    })
}

fn report(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(reporter) = own_reporter() else { return };
    if HAS_BEGUN.swap(true, Ordering::SeqCst) {
        return await_report();
    }
    // No handler of the program's runs meanwhile, as none would have.
    os::thread::while_deaf(|| {
        let Some(_turn) = await_turn(&reporter.turnstile) else { return };
        // SAFETY: unlike `fork`, this takes no lock, runs no handler and leads to no SIGCHLD. The copy never returns.
        unsafe {
            match libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) {
                0 => examine(reporter, signal, info, context),
                copy if copy > 0 => _ = libc::waitpid(copy as _, null_mut(), libc::__WALL),
                _ => {}
            }
        }
    });
    HAS_ENDED.store(true, Ordering::SeqCst);
}

/// C strings in a row: a heading, and then the frames.
struct Notes {
    reporter: &'static Reporter,
    bytes: [u8; 32 << 10],
    len: usize,
    /// Up to where the words are whole.
    done: usize,
    /// Where the frames of Python's interpreter begin.
    interpreter: Option<usize>,
    /// An address on the stack of the signal's handler.
    handler: usize,
}

static NOTES: AtomicPtr<Notes> = AtomicPtr::new(null_mut());

/// # Safety
/// This is the copy, and the pointers are the handler's.
unsafe fn examine(
    reporter: &'static Reporter,
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) -> ! {
    // SAFETY: as the caller says, and the sets are valid for their calls.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &zeroed());
        let mut faults = zeroed();
        for signal in [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM] {
            set_action(signal, go_on as extern "C" fn(c_int) -> ! as usize, libc::SA_NODEFER);
            libc::sigaddset(&mut faults, signal);
        }
        libc::sigprocmask(libc::SIG_UNBLOCK, &faults, null_mut());
        let Ok(stack) = DefaultStack::new(4 << 20) else { libc::_exit(1) };
        let handler = (&raw const faults).addr();
        corosensei::on_stack(stack, || {
            let mut notes = Notes { reporter, bytes: [0; _], len: 0, done: 0, interpreter: None, handler };
            let name = SIGNALS.iter().find(|it| it.0 == signal).map_or("a signal", |it| it.1);
            notes.add(format_args!("campion: {} has crashed with {name}:", reporter.who));
            NOTES.store(&raw mut notes, Ordering::SeqCst);
            #[cfg(target_arch = "x86_64")]
            if let (Some(info), Some(context), SIGSEGV) =
                (info.as_ref(), context.cast::<libc::ucontext_t>().as_mut(), signal)
            {
                // After a call through a bad pointer, only the return address is of use.
                let registers = &mut context.uc_mcontext.gregs;
                let (ip, sp) = (libc::REG_RIP as usize, libc::REG_RSP as usize);
                if registers[ip] == info.si_addr() as i64 {
                    (registers[ip], registers[sp]) = (*(registers[sp] as *const i64) - 1, registers[sp] + 8);
                }
            }
            #[cfg(not(target_arch = "x86_64"))]
            let _ = (info, context);
            go_on(0)
        })
    }
}

extern "C" fn go_on(_: c_int) -> ! {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the copy has one thread, and a step that a signal has cut short is never resumed.
    unsafe {
        while let Some((notes, (step, seconds))) =
            NOTES.load(Ordering::SeqCst).as_mut().zip(STEPS.get(TAKEN.fetch_add(1, Ordering::SeqCst)))
        {
            libc::alarm(*seconds);
            step(notes);
        }
        libc::_exit(1)
    }
}

impl Notes {
    fn add(&mut self, word: fmt::Arguments<'_>) {
        self.len = self.done;
        if write!(self, "{word}\0").is_ok() {
            // SAFETY: it is a plain field. The write must not be put off past a fault.
            unsafe { (&raw mut self.done).write_volatile(self.len) };
        }
    }

    fn words(&self) -> impl Iterator<Item = &CStr> {
        let words = self.bytes[..self.done].split_inclusive(|&byte| byte == 0);
        words.filter_map(|word| CStr::from_bytes_with_nul(word).ok())
    }
}

impl Write for Notes {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.bytes
            .get_mut(self.len..self.len + text.len())
            .ok_or(fmt::Error)?
            .copy_from_slice(text.as_bytes());
        self.len += text.len();
        Ok(())
    }
}

fn note_native(notes: &mut Notes) {
    let (mut interpreter, mut is_in_handler, mut is_in_program) = (null(), false, false);
    python::interpreter().inspect(|&address| modules::find(address, |name, _| interpreter = name.as_ptr()));
    unwind::walk(|call| {
        // The change of stacks looks like a signal too.
        is_in_program |= is_in_handler && call.is_interrupted;
        is_in_handler |= (notes.handler..notes.handler + SIGNAL_STACK).contains(&call.stack);
        // An earlier handler of the interpreter's may have raised the signal again.
        notes.interpreter.take_if(|_| call.is_interrupted);
        if is_in_program {
            modules::find(call.address(), |name, offset| {
                notes.interpreter =
                    notes.interpreter.or((name.as_ptr() == interpreter).then_some(notes.done));
                let path = if name.is_empty() { Ok(modules::EXECUTABLE.as_str()) } else { name.to_str() };
                notes.add(format_args!("{}+{offset:#x}", path.unwrap_or_default()));
            });
        }
    });
}

fn note_python(notes: &mut Notes) {
    let frames: Vec<_> = python::lines_of_only_thread().iter().map(python::frame).collect();
    if !frames.is_empty() {
        notes.done = notes.interpreter.unwrap_or(notes.done);
    }
    frames.iter().for_each(|frame| notes.add(format_args!("{frame}")));
}

/// A fresh process needs nothing of this one's heap.
fn run_command(notes: &mut Notes) {
    let mut flag = [0; BACKTRACE_FLAG.len() + 1];
    flag[..BACKTRACE_FLAG.len()].copy_from_slice(BACKTRACE_FLAG.as_bytes());
    let mut arguments = [null::<c_char>(); 2 * unwind::DEEPEST];
    let words =
        [c"campion".as_ptr(), flag.as_ptr().cast()].into_iter().chain(notes.words().map(CStr::as_ptr));
    arguments.iter_mut().rev().skip(1).rev().zip(words).for_each(|(argument, word)| *argument = word);
    // SAFETY: both lists are of C strings, and end with a null.
    unsafe { libc::execvpe(notes.reporter.command.as_ptr(), arguments.as_ptr(), [null()].as_ptr()) };
}

fn write_names(notes: &mut Notes) {
    write_and_exit(backtrace(notes.words().map(CStr::to_string_lossy)).as_bytes());
}

fn write_addresses(notes: &mut Notes) {
    let text = &mut notes.bytes[..notes.done];
    text.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b'\n');
    write_and_exit(text);
}

fn write_and_exit(text: &[u8]) {
    // SAFETY: the bytes are valid for the call.
    unsafe {
        libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
        libc::_exit(0)
    }
}
