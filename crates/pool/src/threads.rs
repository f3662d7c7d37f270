//! The pool's own threads, and the locks that they share with the program's.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use crate::{Error, Result};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No report of a deadlock counts such a thread.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let thread = std::thread::Builder::new().name(name.to_owned()).spawn(|| {
        engine::mark_helper_thread();
        os::idle::ignore_this_thread();
        os::sanitizer::hidden(work)
    });
    thread.map_err(|cause| Error::Other(format!("cannot start a thread for the pool: {cause}")))
}
