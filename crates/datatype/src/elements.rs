//! Typed memory, for code that divides or reduces it.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::{Buffer, Datatype, Primitive, Section};

/// A number of items of one datatype in memory.
#[derive(Debug, Clone)]
pub struct Elements {
    base: *mut u8,
    count: usize,
    datatype: Datatype,
    /// If there is one, `base` is a displacement into it.
    section: Option<Arc<Section>>,
}

// SAFETY: the constructor's contract covers use from any thread.
unsafe impl Send for Elements {}
// SAFETY: as above.
unsafe impl Sync for Elements {}

impl Elements {
    /// # Safety
    /// As for [`Buffer::new`], for every buffer and slice that is made from this.
    #[inline]
    pub unsafe fn new(base: *mut u8, count: usize, datatype: &Datatype) -> Self {
        Self { base, count, datatype: datatype.clone(), section: None }
    }

    /// Items that start `at` bytes into `section`, as if that were contiguous.
    ///
    /// # Safety
    /// As for [`Self::new`], and if the section has gaps, the items lie within it.
    pub unsafe fn in_section(section: &Arc<Section>, at: isize, count: usize, datatype: &Datatype) -> Self {
        let (origin, section) =
            if section.is_contiguous() { (section.first(), None) } else { (0, Some(section.clone())) };
        Self { base: origin.wrapping_add_signed(at) as *mut u8, count, datatype: datatype.clone(), section }
    }

    pub const fn empty() -> Self {
        Self {
            base: std::ptr::dangling_mut(),
            count: 0,
            datatype: Datatype::predefined(Primitive::Byte),
            section: None,
        }
    }

    /// The address that the datatype's displacements count from. Items in a section have none.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        debug_assert!(!self.is_in_section());
        self.base
    }

    #[inline]
    pub fn is_in_section(&self) -> bool {
        self.section.is_some()
    }

    /// Whether both start in the same place.
    #[inline]
    pub fn is_at(&self, other: &Self) -> bool {
        self.base == other.base && self.section == other.section
    }

    /// A copy, if one is needed for code that takes an address and a datatype.
    pub fn gathered(&self) -> Option<Scratch> {
        self.is_in_section().then(|| Scratch::copy_of(self))
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    /// The number of packed bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.count * self.datatype.size()
    }

    #[inline]
    pub fn buffer(&self) -> Buffer {
        self.buffer_at(self.base, self.count)
    }

    #[inline(always)]
    fn buffer_at(&self, base: *mut u8, count: usize) -> Buffer {
        match &self.section {
            // SAFETY: promised when `self` was made.
            None => unsafe { Buffer::new(base, count, &self.datatype) },
            Some(section) => self.buffer_in(section, base as isize, count),
        }
    }

    #[cold]
    #[inline(never)]
    fn buffer_in(&self, section: &Section, at: isize, count: usize) -> Buffer {
        // SAFETY: promised when `self` was made.
        unsafe { Buffer::new(section.first() as *mut u8, 1, &self.datatype.laid_over(section, at, count)) }
    }

    /// A slower buffer that remembers its datatype, for check mode.
    pub fn typed_buffer(&self) -> Buffer {
        let (base, count, datatype) = match &self.section {
            None => (self.base, self.count, &self.datatype),
            Some(it) => {
                (it.first() as *mut u8, 1, &self.datatype.laid_over(it, self.base as isize, self.count))
            }
        };
        // SAFETY: the promise made for these elements covers it.
        unsafe { Buffer::typed(base, count, datatype) }
    }

    /// `count` items from `first` on. Panics if there are too few.
    #[inline]
    pub fn slice(&self, first: usize, count: usize) -> Self {
        assert!(first <= self.count && count <= self.count - first, "the slice is outside the elements");
        let base = self.base.wrapping_offset((first as isize).wrapping_mul(self.datatype.extent()));
        Self { base, count, ..self.clone() }
    }

    /// The same as `part(range).buffer()`.
    #[inline(always)]
    pub fn buffer_of(&self, range: Range<usize>) -> Buffer {
        assert!(range.start <= range.end && range.end <= self.count, "the range is outside the elements");
        let base = self.base.wrapping_offset((range.start as isize).wrapping_mul(self.datatype.extent()));
        self.buffer_at(base, range.end - range.start)
    }

    /// The items in `range`. Panics if there are too few.
    #[inline]
    pub fn part(&self, range: Range<usize>) -> Self {
        self.slice(range.start, range.len())
    }
}

/// The strictest alignment of any predefined type.
#[repr(align(16))]
struct Aligned(#[expect(dead_code, reason = "only its size matters")] [u8; 16]);

/// Temporary memory that starts uninitialised.
///
/// Its elements and buffers point into it without borrowing, so that they can be given to requests.
/// It must be kept until those have finished. Moving it does not move the memory.
#[derive(Debug)]
pub struct Scratch {
    memory: NonNull<[MaybeUninit<Aligned>]>,
    elements: Elements,
}

// SAFETY: it owns its memory, as a `Box` does.
unsafe impl Send for Scratch {}
// SAFETY: as above.
unsafe impl Sync for Scratch {}

impl Scratch {
    /// Room for `count` items, wherever the datatype's bounds put them.
    pub fn new(count: usize, datatype: &Datatype) -> Self {
        const UNIT: usize = size_of::<Aligned>();
        let touched = datatype.footprint(count).expect("the items fit in the address space");
        // Rounding down keeps each element as aligned as it is in the program's memory.
        let low = touched.start & !(UNIT as isize - 1);
        let memory =
            NonNull::from(Box::leak(Box::new_uninit_slice(touched.end.abs_diff(low).div_ceil(UNIT))));
        let base = memory.as_ptr().cast::<u8>().wrapping_offset(low.wrapping_neg());
        Self { memory, elements: Elements { base, count, datatype: datatype.clone(), section: None } }
    }

    /// Room laid out as `model` is.
    pub fn like(model: &Elements) -> Self {
        Self::new(model.count, &model.datatype)
    }

    /// A copy of `model`.
    pub fn copy_of(model: &Elements) -> Self {
        let copy = Self::like(model);
        copy.buffer().copy_from(&model.buffer());
        copy
    }

    pub fn bytes(len: usize) -> Self {
        Self::new(len, &Primitive::Byte.into())
    }

    #[inline]
    pub fn elements(&self) -> &Elements {
        &self.elements
    }

    #[inline]
    pub fn buffer(&self) -> Buffer {
        self.elements.buffer()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: it was leaked from a box in `new`.
        drop(unsafe { Box::from_raw(self.memory.as_ptr()) });
    }
}

/// Temporary memory that allocates nothing while what it holds is small.
///
/// As with [`Scratch`], its elements do not borrow it. It must also stay in place while they are in use, as
/// a local variable of a function or a future does.
#[derive(Debug)]
pub struct Room {
    inline: UnsafeCell<MaybeUninit<[Aligned; 16]>>,
    spilled: Option<Scratch>,
}

// SAFETY: no method reads the inline bytes.
unsafe impl Sync for Room {}

impl Room {
    #[inline]
    #[expect(clippy::new_without_default, reason = "it is only ever a local variable")]
    pub fn new() -> Self {
        // Built whole, it would be filled with zeros.
        let mut room = MaybeUninit::<Self>::uninit();
        // SAFETY: the other field may stay uninitialised.
        unsafe {
            (&raw mut (*room.as_mut_ptr()).spilled).write(None);
            room.assume_init()
        }
    }

    /// Uninitialised memory for `count` items, in place of what it held before.
    #[inline]
    pub fn hold(&mut self, count: usize, datatype: &Datatype) -> Elements {
        let fits = count * datatype.size() <= size_of_val(&self.inline);
        if fits && datatype.is_contiguous() && datatype.true_lb() == 0 {
            Elements { base: self.inline.get().cast(), count, datatype: datatype.clone(), section: None }
        } else {
            self.spilled.insert(Scratch::new(count, datatype)).elements.clone()
        }
    }

    /// Memory laid out as `model` is.
    #[inline]
    pub fn like(&mut self, model: &Elements) -> Elements {
        self.hold(model.count, &model.datatype)
    }
}

impl Buffer {
    /// Room for its packed bytes, and a buffer there that knows as much of their types as this one does.
    pub fn packed_room(&self) -> (Self, Scratch) {
        let Some((_, count, datatype)) = self.items() else {
            let room = Scratch::bytes(self.len());
            return (room.buffer(), room);
        };
        let room = Scratch::new(count, &datatype.packed());
        (room.elements.typed_buffer(), room)
    }

    /// Its first bytes as `count` items, if it is one aligned run with room for them, and they have no gaps.
    pub fn as_elements(&self, count: usize, datatype: &Datatype) -> Option<Elements> {
        let base = self.contiguous().filter(|base| base.addr().is_multiple_of(16))?;
        let fits = datatype.is_contiguous()
            && datatype.true_lb() == 0
            && count.checked_mul(datatype.size())? <= self.len();
        // SAFETY: the items lie within this buffer.
        fits.then(|| unsafe { Elements::new(base, count, datatype) })
    }
}
