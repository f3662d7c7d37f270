//! Calls that need work before and after their body: for a trace, a tool's events, ThreadSanitizer or checked windows.
//!
//! An export tests anyway whether its thread is the process's first caller. While calls need attention no
//! thread passes that test, so there is no other.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, Once};

use os::sanitizer;

use crate::lock;

static IS_ON: AtomicBool = AtomicBool::new(false);
static AFTER_CALL: Mutex<Option<fn()>> = Mutex::new(None);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether the export must call itself again, within an [`Attention`].
#[inline(always)]
pub fn is_due() -> bool {
    #[cold]
    #[inline(never)]
    fn look() -> bool {
        static FIRST_CALL: Once = Once::new();
        FIRST_CALL.call_once(|| {
            // SAFETY: no call has reached its body yet, so nothing allocates.
            unsafe { crate::allocator::suit_valgrind() };
            review();
        });
        os::idle::register();
        IS_ON.load(Relaxed) && !IS_INSIDE.get()
    }
    !os::idle::is_first_caller() && look()
}

/// Follows any change in whether calls need attention.
pub(crate) fn review() {
    let after_call = lock(&AFTER_CALL);
    let is_on =
        journal::is_on() || sanitizer::checks_threads() || after_call.is_some() || hazards::windows::exist();
    if IS_ON.swap(is_on, Relaxed) != is_on {
        os::idle::favour_first_caller(!is_on);
    }
}

/// Sets what is done as each call is about to return.
pub(crate) fn set_after_call(work: Option<fn()>) {
    *lock(&AFTER_CALL) = work;
    review();
}

/// Lasts for a call of the program's. Those that its callbacks make are part of it.
pub struct Attention(());

impl Attention {
    #[inline(never)]
    pub fn begin() -> Self {
        set_inside(true);
        Self(())
    }
}

impl Drop for Attention {
    #[inline(never)]
    fn drop(&mut self) {
        let after_call = *lock(&AFTER_CALL);
        after_call.inspect(|work| work());
        set_inside(false);
    }
}

fn set_inside(is_inside: bool) -> bool {
    sanitizer::set_hidden(is_inside);
    IS_INSIDE.replace(is_inside)
}

/// Runs an error handler, which may leave by `longjmp`.
pub(crate) fn outside(handler: impl FnOnce()) {
    let was_inside = set_inside(false);
    handler();
    set_inside(was_inside);
}
