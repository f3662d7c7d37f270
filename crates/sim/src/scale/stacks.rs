//! Stacks for more ranks than a process may have mappings. So they have no guard pages.

use corosensei::stack::{Stack, StackPointer};
use os::Mapping;

/// Several times what a rank uses without optimisation. Only the pages that it touches cost memory.
const STACK: usize = 256 << 10;
const IN_A_MAPPING: usize = 1024;

pub struct Stacks(Vec<Mapping>);

/// By its lowest address.
pub struct Lent(StackPointer);

// SAFETY: see `Stacks::lend`. Both ends are multiples of a page.
unsafe impl Stack for Lent {
    fn base(&self) -> StackPointer {
        self.0.saturating_add(STACK)
    }

    fn limit(&self) -> StackPointer {
        self.0
    }
}

impl Stacks {
    pub fn new(count: usize) -> Self {
        let map = |_| {
            let memory = Mapping::private(IN_A_MAPPING * STACK).expect("there is address space");
            // SAFETY: it is only advice, on memory that is ours.
            unsafe { libc::madvise(memory.base().cast(), memory.size(), libc::MADV_NOHUGEPAGE) };
            memory
        };
        Self((0..count.div_ceil(IN_A_MAPPING)).map(map).collect())
    }

    /// # Safety
    /// Nothing else runs on that stack, what does run there fits it, and it runs only while `self` lives.
    pub unsafe fn lend(&self, index: usize) -> Lent {
        let lowest = self.0[index / IN_A_MAPPING].base().expose_provenance() + index % IN_A_MAPPING * STACK;
        Lent(StackPointer::new(lowest).expect("nothing is mapped at 0"))
    }
}
