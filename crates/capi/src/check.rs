//! Whether check mode is on, which the C interface's hot paths read without the engine.

use engine::{Engine, check};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) static IS_ON: AtomicBool = AtomicBool::new(false);

pub(crate) fn follow(engine: &Engine) {
    IS_ON.store(engine.is_checking(), Relaxed);
}

/// For a call that starts operations whose buffers were given earlier.
#[inline]
pub(crate) fn enter(call: &'static str) {
    if IS_ON.load(Relaxed) {
        check::enter(call);
    }
}
