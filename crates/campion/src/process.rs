//! What there is one of in a process: the engine, and the thread that drives it for other executors.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use engine::{Engine, Session};

use crate::{Error, Result};

static ENGINE: OnceLock<Arc<Engine>> = OnceLock::new();
static OPEN: AtomicBool = AtomicBool::new(false);
static STARTING_DRIVER: Mutex<()> = Mutex::new(());

thread_local! {
    /// Whether futures on this thread are polled by something that also makes progress.
    static DRIVEN: Cell<bool> = const { Cell::new(false) };
}

/// Joins the job, and gives the world communicator. `greet` sees it before any other call can.
pub fn open(greet: impl FnOnce(&engine::Comm) -> Result<()>) -> Result<engine::Comm> {
    static JOINING: Mutex<()> = Mutex::new(());
    let _joining = JOINING.lock();
    if has_joined() {
        return Err(Error::invalid(
            "a process joins its job once; pass the World around, and in tests use #[campion::test]",
        ));
    }
    let engine = Engine::join()?;
    engine.allow_threads();
    let (_, world, _) = Session::open_world(ENGINE.get_or_init(|| engine))?;
    greet(&world)?;
    OPEN.store(true, Ordering::Release);
    Ok(world)
}

pub fn close(session: &Session) {
    let starting = STARTING_DRIVER.lock().unwrap();
    OPEN.store(false, Ordering::Release);
    drop(starting);
    session.close("the drop of the World");
}

pub fn has_joined() -> bool {
    ENGINE.get().is_some()
}

#[inline]
pub fn engine() -> &'static Arc<Engine> {
    ENGINE.get().expect("call campion::init or campion::launch first")
}

#[inline]
pub fn check_open() -> Result<()> {
    if OPEN.load(Ordering::Relaxed) { Ok(()) } else { Err(closed()) }
}

#[cold]
pub fn closed() -> Error {
    Error::invalid("this rank has finalized; keep the World until the last operation has ended")
}

/// Runs `poll`, whose futures need no driver thread.
pub fn driven<T>(poll: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            DRIVEN.set(self.0);
        }
    }
    let _restore = Restore(DRIVEN.replace(true));
    poll()
}

/// Sees to it that progress is made while a future is pending. Call it before returning `Pending`.
pub fn keep_moving() -> Result<()> {
    if DRIVEN.get() {
        return check_open();
    }
    let _starting = STARTING_DRIVER.lock().unwrap();
    check_open()?;
    Ok(engine().start_progress_thread()?)
}

/// Runs code during which peers may touch borrowed memory. Unwinding would free it, so a panic ends the job.
#[inline(always)]
pub fn without_unwinding<T>(body: impl FnOnce() -> T) -> T {
    struct Abort;
    impl Drop for Abort {
        fn drop(&mut self) {
            abort_for_panic();
        }
    }
    let abort = Abort;
    let value = body();
    std::mem::forget(abort);
    value
}

#[cold]
pub fn abort_for_panic() -> ! {
    // The status with which a Rust program ends after a panic.
    engine().job().launcher.abort(101, "the program panicked")
}
