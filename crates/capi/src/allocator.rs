//! The system's allocator, which also says what to do when memory runs out.
//!
//! Rust often keeps only a pointer into a block, as in a hash table, and Memcheck reports such a block as possibly
//! lost. So under Memcheck the start of each block is listed too.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::Mutex;

struct Advising;

#[global_allocator]
static ALLOCATOR: Advising = Advising;

/// A call through these costs what one to another library does, so the choice needs no test.
struct Calls {
    malloc: unsafe extern "C" fn(usize) -> *mut c_void,
    calloc: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    realloc: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
}

static mut CALLS: Calls =
    Calls { malloc: libc::malloc, calloc: libc::calloc, realloc: libc::realloc, free: libc::free };

/// # Safety
/// No other thread allocates meanwhile.
pub(crate) unsafe fn suit_valgrind() {
    unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
        // SAFETY: the caller's promises are passed on, here and below.
        listed(unsafe { libc::malloc(size) })
    }
    unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
        // SAFETY: as above.
        listed(unsafe { libc::calloc(count, size) })
    }
    unsafe extern "C" fn realloc(memory: *mut c_void, size: usize) -> *mut c_void {
        // SAFETY: as above.
        listed(unsafe { libc::realloc(unlisted(memory), size) })
    }
    unsafe extern "C" fn free(memory: *mut c_void) {
        // SAFETY: as above.
        unsafe { libc::free(unlisted(memory)) }
    }
    if os::valgrind::is_memcheck() {
        // SAFETY: as the caller has promised, nothing reads it.
        unsafe { CALLS = Calls { malloc, calloc, realloc, free } };
        // The standard library makes this one with `System`. A handle in a listed block points at its start.
        Box::leak(Box::new(std::thread::current()));
    }
}

/// The list's own nodes are left out of it.
fn change_list(memory: *mut c_void, change: fn(&mut BTreeSet<usize>, usize) -> bool) -> *mut c_void {
    static BLOCKS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
    thread_local!(static IS_CHANGING: Cell<bool> = const { Cell::new(false) });
    if !IS_CHANGING.replace(true) {
        change(&mut crate::lock(&BLOCKS), memory as usize);
        IS_CHANGING.set(false);
    }
    memory
}

fn listed(memory: *mut c_void) -> *mut c_void {
    change_list(memory, BTreeSet::insert)
}

fn unlisted(memory: *mut c_void) -> *mut c_void {
    change_list(memory, |blocks, block| blocks.remove(&block))
}

/// Whether `malloc` aligns enough.
#[inline(always)]
fn is_plain(align: usize, size: usize) -> bool {
    align <= align_of::<libc::max_align_t>() && align <= size
}

#[inline]
fn advised<T>(memory: *mut T) -> *mut u8 {
    if memory.is_null() {
        advise();
    }
    memory.cast()
}

/// Standard error has no buffer, so this allocates nothing.
#[cold]
fn advise() {
    let advice = b"campion: out of memory; raise `ulimit -v` or the job's memory limit, or run fewer ranks on each host\n";
    let _ = std::io::Write::write_all(&mut std::io::stderr(), advice);
}

// SAFETY: every call is passed on to the C library's allocator, which `System` is too, with the caller's own promises.
unsafe impl GlobalAlloc for Advising {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (align, size) = (layout.align(), layout.size());
        // SAFETY: as for the trait.
        advised(unsafe {
            if is_plain(align, size) { (CALLS.malloc)(size).cast() } else { System.alloc(layout) }
        })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let (align, size) = (layout.align(), layout.size());
        // SAFETY: as for the trait.
        advised(unsafe {
            if is_plain(align, size) { (CALLS.calloc)(size, 1).cast() } else { System.alloc_zeroed(layout) }
        })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for the trait.
        advised(unsafe {
            match is_plain(layout.align(), size) {
                true => (CALLS.realloc)(memory.cast(), size).cast(),
                false => System.realloc(memory, layout, size),
            }
        })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, _: Layout) {
        // SAFETY: as for the trait.
        unsafe { (CALLS.free)(memory.cast()) }
    }
}
