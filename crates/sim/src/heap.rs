//! An allocator that counts each simulated rank's memory, though all share a thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The bytes that one rank has asked for and that nobody has freed.
#[derive(Default)]
pub struct Account {
    held: AtomicUsize,
    peak: AtomicUsize,
}

type Payer = Option<&'static Account>;

thread_local!(static PAYER: Cell<Payer> = const { Cell::new(None) });

/// It has no destructor, since the allocator uses it while a thread ends.
type Freed = RefCell<Option<ManuallyDrop<Vec<(*mut u8, Layout)>>>>;

thread_local!(static FREED: Freed = const { RefCell::new(None) });

/// Gives no memory back until `work` is done.
pub fn keeping_freed(work: impl FnOnce()) {
    FREED.set(Some(ManuallyDrop::default()));
    work();
    for (block, layout) in FREED.take().into_iter().flat_map(ManuallyDrop::into_inner) {
        // SAFETY: `dealloc` has put this off.
        unsafe { System.dealloc(block, layout) };
    }
}

fn paid_by<T>(payer: Payer, work: impl FnOnce() -> T) -> T {
    let outer = PAYER.replace(payer);
    let result = work();
    PAYER.set(outer);
    result
}

/// For the simulator's own memory.
pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    paid_by(None, work)
}

impl Account {
    pub fn pay_for<T>(&'static self, work: impl FnOnce() -> T) -> T {
        paid_by(Some(self), work)
    }

    /// The most that was held since this was last asked.
    pub fn take_peak(&self) -> usize {
        self.peak.swap(self.held.load(Relaxed), Relaxed)
    }
}

/// Each block is followed by its payer.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the blocks are the system's, only longer, and the payer lies past what the caller may use.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Ok((whole, offset)) = layout.extend(Layout::new::<Payer>()) else { return std::ptr::null_mut() };
        // SAFETY: the layout is not empty.
        let (block, payer) = (unsafe { System.alloc(whole) }, PAYER.get());
        if !block.is_null() {
            // SAFETY: `extend` has left aligned room there.
            unsafe { block.add(offset).cast::<Payer>().write(payer) };
            if let Some(Account { held, peak }) = payer {
                peak.fetch_max(held.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
            }
        }
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `alloc` has extended the same layout, and written the payer.
        unsafe {
            let (whole, offset) = layout.extend(Layout::new::<Payer>()).unwrap_unchecked();
            block
                .add(offset)
                .cast::<Payer>()
                .read()
                .inspect(|it| _ = it.held.fetch_sub(layout.size(), Relaxed));
            let keep =
                |freed: &Freed| freed.try_borrow_mut().ok()?.as_mut().map(|freed| freed.push((block, whole)));
            FREED.with(keep).unwrap_or_else(|| System.dealloc(block, whole));
        }
    }
}
