//! Tells AddressSanitizer and ThreadSanitizer, if the program has one, what they cannot see in a library that is
//! not built for them.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

use crate::Span;

type Search = unsafe extern "C" fn(usize, usize) -> usize;
type Access = unsafe extern "C" fn(usize, usize);
type Ordering = unsafe extern "C" fn(*const u8);
type Annotation = unsafe extern "C" fn(*const c_char, c_int);

static ADDRESS: LazyLock<Option<([Search; 1], [Access; 2])>> = LazyLock::new(|| {
    // SAFETY: those are their types in the sanitizer's interface.
    unsafe { functions([c"__asan_region_is_poisoned"]).zip(functions([c"__asan_loadN", c"__asan_storeN"])) }
});

static THREAD: LazyLock<Option<([Ordering; 2], [Annotation; 2])>> = LazyLock::new(|| {
    // ThreadSanitizer fails a process that exits while hidden, as from a callback.
    extern "C" fn at_exit() {
        set_hidden(false);
    }
    // SAFETY: those are their types in the sanitizer's interface, and the library is never unloaded.
    unsafe {
        let ordering = functions([c"__tsan_release", c"__tsan_acquire"])?;
        let ignoring = functions([c"AnnotateIgnoreWritesBegin", c"AnnotateIgnoreWritesEnd"])?;
        libc::atexit(at_exit);
        Some((ordering, ignoring))
    }
});

thread_local! {
    static IS_HIDDEN: Cell<bool> = const { Cell::new(false) };
}

/// # Safety
/// `F` is the type of all the functions.
unsafe fn functions<F, const N: usize>(names: [&CStr; N]) -> Option<[F; N]> {
    // SAFETY: the names are C strings. The failure is cleared, so that the program is not told of it.
    unsafe {
        let found = names.map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
        libc::dlerror();
        found
            .iter()
            .all(|it| !it.is_null())
            .then(|| found.map(|it| std::mem::transmute_copy::<*mut c_void, F>(&it)))
    }
}

pub fn checks_addresses() -> bool {
    ADDRESS.is_some()
}

pub fn checks_threads() -> bool {
    THREAD.is_some()
}

/// Has AddressSanitizer report the bytes that the program does not own.
pub fn check(span: Span, is_write: bool) {
    let Some(([first_bad], access)) = *ADDRESS else { return };
    // SAFETY: both only look at the sanitizer's own record of the memory.
    unsafe {
        // It tells the kind of mistake by an access's first byte.
        if let bad @ 1.. = first_bad(span.address, span.len) {
            access[usize::from(is_write)](bad, span.address + span.len - bad);
        }
    }
}

/// Hides this thread's accesses from ThreadSanitizer or shows them again, and says whether they were hidden.
///
/// It sees the library's copies and allocations but not its locks, so it would take them for races. What a thread
/// did before it hid happens before what any does after it is next shown, since a message may have gone between them.
pub fn set_hidden(is_hidden: bool) -> bool {
    static ORDER: u8 = 0;
    let Some(([release, acquire], [begin, end])) = *THREAD else { return false };
    let was_hidden = IS_HIDDEN.replace(is_hidden);
    // SAFETY: the address only names the ordering, and each end follows a beginning.
    unsafe {
        match (was_hidden, is_hidden) {
            (false, true) => _ = (release(&raw const ORDER), begin(c"".as_ptr(), 0)),
            (true, false) => _ = (end(c"".as_ptr(), 0), acquire(&raw const ORDER)),
            _ => {}
        }
    }
    was_hidden
}

/// Runs code of the library's own outside any call of the program's.
pub fn hidden<T>(action: impl FnOnce() -> T) -> T {
    let was_hidden = set_hidden(true);
    let result = action();
    set_hidden(was_hidden);
    result
}
