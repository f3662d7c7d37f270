//! What the library calls to record: one journal for the process, and each thread's place in it.

use std::cell::Cell;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use callers::Place;

use crate::book::{Book, Communicator, Message};
use crate::{Journal, Kind, NONE, Process, now};

static IS_ON: AtomicBool = AtomicBool::new(false);
static BOOK: OnceLock<Mutex<Book>> = OnceLock::new();

/// It has no destructor, since programs call MPI from their exit handlers.
#[derive(Clone, Copy)]
struct Thread {
    number: Option<u32>,
    is_helper: bool,
    /// The place of its open call.
    call: Option<usize>,
    is_testing: bool,
    /// Time in tests since the last that met a message.
    tested: u64,
    /// The longest wait of its open call, and the time of all its waits.
    delay: Option<Delay>,
    waited: u64,
}

thread_local! {
    static THREAD: Cell<Thread> = const {
        Cell::new(Thread { number: None, is_helper: false, call: None, is_testing: false, tested: 0, delay: None, waited: 0 })
    };
}

fn with<T>(action: impl FnOnce(&mut Book, &mut Thread, u32) -> Option<T>) -> Option<T> {
    let (mut book, mut thread) = (BOOK.get()?.lock().unwrap_or_else(PoisonError::into_inner), THREAD.get());
    let number = *thread.number.get_or_insert_with(|| {
        book.threads += 1;
        book.threads - 1
    });
    let result = action(&mut book, &mut thread, number);
    THREAD.set(thread);
    result
}

/// Starts recording in a file from [`Journal::create`].
pub fn start(file: OwnedFd, me: Process) -> io::Result<()> {
    let journal = Journal::open(file)?;
    BOOK.get_or_init(|| Mutex::new(Book::new(journal, me)));
    IS_ON.store(with(|_, _, _| Some(())).is_some(), Ordering::Relaxed);
    Ok(())
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Says that this thread is the library's own, so that its waits are not the program's time.
pub fn mark_helper_thread() {
    THREAD.set(Thread { is_helper: true, ..THREAD.get() });
}

/// A call that is being recorded, until this is dropped.
pub struct Call(());

/// Opens a call, unless this thread is in one already.
#[inline(always)]
#[must_use]
pub fn enter(name: &str, comm: impl FnOnce() -> Option<Communicator>) -> Option<Call> {
    #[cold]
    #[inline(never)]
    fn record(name: &str, comm: impl FnOnce() -> Option<Communicator>) -> Option<Call> {
        let Thread { is_helper: false, call: None, .. } = THREAD.get() else { return None };
        Call::open(name, comm())
    }
    if is_on() { record(name, comm) } else { None }
}

/// Whether programs wait by calling this in a loop.
fn is_test(name: &str) -> bool {
    let name = name.strip_prefix("MPI_").unwrap_or_default();
    ["Test", "Iprobe", "Improbe", "Request_get_status", "Parrived", "Win_test"]
        .iter()
        .any(|it| name.starts_with(it))
}

/// A new place is put into words at once, since the rank may be killed. That reads files, so it holds no lock.
fn site_of(place: Place) -> u16 {
    let add = || {
        let words = place.to_string();
        with(|book, _, _| {
            Some(book.add_site(place, words.strip_prefix(" at ").unwrap_or(words.trim_start())))
        })
    };
    with(|book, _, _| book.known_site(place)).or_else(add).unwrap_or(NONE)
}

impl Call {
    fn open(name: &str, comm: Option<Communicator>) -> Option<Self> {
        let site = site_of(Place::here());
        with(|book, thread, number| {
            thread.call = Some(book.open(name, site, comm.as_ref(), number)?);
            (thread.is_testing, thread.delay, thread.waited) = (is_test(name), None, 0);
            Some(Self(()))
        })
    }
}

impl Drop for Call {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        with(|book, thread, _| {
            let record = book.close(thread.call.take()?, thread.is_testing);
            let is_fruitless = thread.is_testing && record.messages == 0;
            thread.tested = if is_fruitless { thread.tested + record.value } else { 0 };
            Some(())
        });
    }
}

pub fn note(message: &Message) {
    with(|book, thread, number| {
        book.note(message, number, thread.call);
        if thread.is_testing && thread.call.is_some() && message.kind == Kind::Matched {
            book.peer(message.peer, |peer| peer.waited += std::mem::take(&mut thread.tested));
        }
        Some(())
    });
}

/// This thread's call has put, got or accumulated so many bytes of a process's window.
pub fn note_access(target: Process, bytes: u64) {
    with(|book, thread, _| {
        book.peer(target, |peer| peer.accessed += bytes);
        book.call(thread.call?).record.accessed += bytes;
        Some(())
    });
}

/// So many nanoseconds that one process cost another.
#[derive(Debug, Clone, Copy)]
pub struct Delay {
    pub culprit: Process,
    pub time: u64,
}

/// The waits of this thread's open call.
pub enum Wait {}

impl Wait {
    /// `awaited` shows if the call never returns.
    pub fn begin(awaited: Option<Process>) {
        with(|book, thread, _| {
            let awaited = awaited.map_or(NONE, |process| book.peer(process, |_| {}));
            let call = book.call(thread.call?);
            (call.waiting_since, call.record.awaited) = (now(), awaited);
            Some(())
        });
    }

    /// Charges the wait so far, if there is one, to `peer`. As much as that peer says it was delayed
    /// itself goes to its own culprit.
    pub fn charge(peer: Process, excuse: Option<Delay>) {
        with(|book, thread, _| {
            let (call, now) = (book.call(thread.call?), now());
            let time = now - Some(call.waiting_since).filter(|&since| since != 0)?;
            call.waiting_since = now;
            thread.waited += time;
            let excused = excuse.map(|excuse| Delay { time: excuse.time.min(time), ..excuse });
            let own = Delay { culprit: peer, time: time - excused.map_or(0, |it| it.time) };
            for delay in excused.into_iter().chain([own]) {
                book.peer(delay.culprit, |peer| peer.waited += delay.time);
                match &mut thread.delay {
                    Some(known) if known.culprit == delay.culprit => known.time += delay.time,
                    Some(known) if known.time > delay.time => {}
                    known => *known = Some(delay),
                }
            }
            Some(())
        });
    }

    pub fn end() {
        with(|book, thread, _| {
            let awaited = thread.delay.map_or(NONE, |delay| book.peer(delay.culprit, |_| {}));
            let microseconds = thread.delay.map_or(0, |delay| delay.time / 1000);
            let call = book.call(thread.call?);
            (call.waiting_since, call.record.awaited) = (0, awaited);
            call.record.waited = microseconds.try_into().unwrap_or(u32::MAX);
            Some(())
        });
    }

    /// All that the call has waited, put down to whom it waited for longest: that one would have
    /// held it up had the others been on time.
    pub fn excuse() -> Option<Delay> {
        let thread = THREAD.get();
        thread.call.and(thread.delay).map(|delay| Delay { time: thread.waited, ..delay })
    }
}
