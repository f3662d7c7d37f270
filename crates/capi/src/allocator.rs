//! The system's allocator, which also says what to do when memory runs out.

use std::alloc::{GlobalAlloc, Layout, System};

struct Advising;

#[global_allocator]
static ALLOCATOR: Advising = Advising;

#[inline]
fn advised(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        advise();
    }
    memory
}

/// Standard error has no buffer, so this allocates nothing.
#[cold]
fn advise() {
    let advice = b"campion: out of memory; raise `ulimit -v` or the job's memory limit, or run fewer ranks on each host\n";
    let _ = std::io::Write::write_all(&mut std::io::stderr(), advice);
}

// SAFETY: every call is passed on to the system's allocator, with the caller's own promises.
unsafe impl GlobalAlloc for Advising {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for the trait.
        advised(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for the trait.
        advised(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for the trait.
        advised(unsafe { System.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as for the trait.
        unsafe { System.dealloc(memory, layout) }
    }
}
