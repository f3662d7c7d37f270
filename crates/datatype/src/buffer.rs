//! A program's memory, seen as a stream of packed bytes.

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use os::cache::{copy_shared, end_streaming, stream};
use os::{Span, Spans};

use crate::layout::{Layout, ListBuilder, Pack, Unpack, Visitor};
use crate::{Datatype, Primitive, Runs, Stride, Strides};

/// How much is staged at a time between two scattered buffers. It stays in the first-level cache.
pub(crate) const CHUNK: usize = 8192;

/// Memory to send from or receive into. It borrows nothing: whoever makes one promises that the
/// memory outlives its use.
#[derive(Clone)]
#[repr(C)]
pub struct Buffer {
    base: *mut u8,
    len: usize,
    /// How many packed bytes of a scattered buffer lie before this part of it.
    skipped: usize,
    /// `None` when the bytes are one run from `base` on.
    scattered: Option<Datatype>,
}

// SAFETY: the constructors' contract covers use from any thread.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// `count` items of `datatype`. `base` may be null, when the type holds absolute addresses.
    ///
    /// # Safety
    /// Whenever this buffer or a clone is read or written, the memory must be valid for that, and
    /// nothing else may race with the access. `count * datatype.size()` must not overflow.
    #[inline]
    pub unsafe fn new(base: *mut u8, count: usize, datatype: &Datatype) -> Self {
        let layout = &datatype.0.layout;
        let len = count * layout.size;
        if datatype.is_contiguous() || count == 0 || (count == 1 && layout.node.is_none()) {
            Self { base: base.wrapping_offset(layout.displacement), len, skipped: 0, scattered: None }
        } else {
            Self { base, len, skipped: 0, scattered: Some(datatype.clone()) }
        }
    }

    /// # Safety
    /// As for [`Buffer::new`].
    #[inline]
    pub const unsafe fn bytes(base: *mut u8, len: usize) -> Self {
        Self { base, len, skipped: 0, scattered: None }
    }

    /// As [`Buffer::new`], but it always remembers its datatype, and so is slower.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    pub(crate) unsafe fn typed(base: *mut u8, count: usize, datatype: &Datatype) -> Self {
        let len = count * datatype.size();
        Self {
            base,
            len,
            skipped: 0,
            scattered: Some(if len == 0 { Primitive::Byte.into() } else { datatype.clone() }),
        }
    }

    /// The first byte of a buffer that is known to be one run.
    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        debug_assert!(self.scattered.is_none());
        self.base
    }

    /// Known only for a buffer that is scattered, or is from [`crate::Elements::typed_buffer`].
    pub fn datatype(&self) -> Option<&Datatype> {
        self.scattered.as_ref()
    }

    /// The address, count and datatype that it was made from, if it knows them.
    pub fn items(&self) -> Option<(usize, usize, &Datatype)> {
        let datatype = self.scattered.as_ref().filter(|_| self.skipped == 0)?;
        Some((self.base as usize, self.len.checked_div(datatype.size())?, datatype))
    }

    /// The same bytes, as one run if a datatype with no gaps only says what they hold.
    pub fn untyped(&self) -> Self {
        match self.items() {
            // SAFETY: these are the buffer's own bytes.
            Some((_, count, datatype)) if datatype.is_contiguous() => unsafe {
                Self::new(self.base, count, datatype)
            },
            _ => self.clone(),
        }
    }

    /// Separate runs of bytes as one message.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    pub unsafe fn from_spans(spans: impl IntoIterator<Item = Span>) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::from_strides(spans.into_iter().map(Stride::one)) }
    }

    /// # Safety
    /// As for [`Buffer::new`].
    pub unsafe fn from_strides(strides: impl IntoIterator<Item = Stride>) -> Self {
        let mut list = ListBuilder::default();
        for Stride { address, len, step, count } in strides {
            list.append(Layout::run(address as isize, len).repeat(count, step));
        }
        Self::of_layout(list.finish(), None)
    }

    /// The bytes of each of `parts` in turn. It may be used as long as they all may.
    pub fn joined(parts: &[Buffer]) -> Self {
        let mut list = ListBuilder::default();
        parts.iter().for_each(|part| part.add_to(&mut list));
        Self::of_layout(list.finish(), None)
    }

    /// A copy of `head`, which the result and its clones own, and then these bytes.
    pub fn after(&self, head: &[u8]) -> Self {
        let (mut owned, mut list) = (Arc::new_uninit_slice(head.len()), ListBuilder::default());
        let first = Arc::get_mut(&mut owned).expect("it is new").as_mut_ptr().cast::<u8>();
        // SAFETY: it has room, and is used only through the layout from here on.
        unsafe { first.copy_from_nonoverlapping(head.as_ptr(), head.len()) };
        list.append(Layout::run(first as isize, head.len()));
        self.add_to(&mut list);
        Self::of_layout(list.finish(), Some(owned))
    }

    /// As [`Self::after`], with no allocation for a buffer that is one run.
    ///
    /// # Safety
    /// What `with` is given is only read, and neither it nor a clone is used once `with` has returned.
    #[inline]
    pub unsafe fn lend_after<R>(&self, head: &[u8], with: impl FnOnce(&Self) -> R) -> R {
        if self.scattered.is_some() || self.is_empty() || head.is_empty() {
            return with(&self.after(head));
        }
        let (first, second) =
            (Layout::run(head.as_ptr() as isize, head.len()), Layout::run(self.base as isize, self.len));
        let (base, len) = (std::ptr::null_mut(), head.len() + self.len);
        // SAFETY: passed on to the caller.
        unsafe {
            Datatype::lend_two_runs(first, second, |both| {
                with(&Self { base, len, skipped: 0, scattered: Some(both) })
            })
        }
    }

    fn add_to(&self, list: &mut ListBuilder) {
        match &self.scattered {
            _ if self.len == 0 => {}
            None => list.append(Layout::run(self.base as isize, self.len)),
            Some(items) if self.skipped == 0 && self.len.is_multiple_of(items.size()) => {
                list.push(
                    items.0.layout.repeat(self.len / items.size(), items.extent()).moved(self.base as isize),
                );
            }
            Some(_) => {
                self.runs(0, self.len).for_each(|run| list.append(Layout::run(run.address as isize, run.len)))
            }
        }
    }

    fn of_layout(layout: Layout, owned: Option<Arc<[MaybeUninit<u8>]>>) -> Self {
        let len = layout.size;
        if len == 0 || (layout.node.is_none() && owned.is_none()) {
            return Self { base: layout.displacement as *mut u8, len, skipped: 0, scattered: None };
        }
        let signature = Datatype::predefined(Primitive::Byte).0.signature.times(len);
        let scattered = Some(Datatype::unbounded(layout, signature, owned));
        Self { base: std::ptr::null_mut(), len, skipped: 0, scattered }
    }

    #[inline]
    pub const fn empty() -> Self {
        Self { base: std::ptr::dangling_mut(), len: 0, skipped: 0, scattered: None }
    }

    /// The number of packed bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first byte, if all are in one run. It may be null when there are none.
    #[inline]
    pub fn contiguous(&self) -> Option<*mut u8> {
        self.scattered.is_none().then_some(self.base)
    }

    /// At most the first `len` bytes.
    #[inline]
    pub fn truncated(mut self, len: usize) -> Self {
        self.len = self.len.min(len);
        self
    }

    /// The packed bytes in `range`. Panics if there are too few.
    #[inline]
    pub fn part(&self, range: Range<usize>) -> Self {
        self.check(range.start, range.len());
        match &self.scattered {
            None => Self { base: self.base.wrapping_add(range.start), len: range.len(), ..Self::empty() },
            Some(_) => Self { len: range.len(), skipped: self.skipped + range.start, ..self.clone() },
        }
    }

    /// Fills `out` with the packed bytes from `offset` on. Panics if there are too few.
    #[inline(always)]
    pub fn pack(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: a slice is valid for its length.
        unsafe { self.pack_raw(offset, out.as_mut_ptr(), out.len()) }
    }

    /// As `pack`, into memory that may be uninitialised.
    ///
    /// # Safety
    /// `out` is valid for writing `len` bytes, and apart from this buffer.
    #[inline(always)]
    pub unsafe fn pack_raw(&self, offset: usize, out: *mut u8, len: usize) {
        self.check(offset, len);
        // SAFETY: the range is within the buffer, and the caller vouches for `out`.
        unsafe {
            match &self.scattered {
                None => copy_shared::<true>(self.base.wrapping_add(offset), out, len),
                Some(datatype) => self.visit(datatype, offset, len, &mut Pack::new(out)),
            }
        }
    }

    /// Stores `bytes` as the packed bytes from `offset` on. Panics if there is no room.
    #[inline(always)]
    pub fn unpack(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: a slice is valid for its length.
        unsafe { self.unpack_raw(offset, bytes.as_ptr(), bytes.len()) }
    }

    /// As `unpack`, from a pointer.
    ///
    /// # Safety
    /// `bytes` is valid for reading `len` bytes, and apart from this buffer.
    #[inline(always)]
    pub unsafe fn unpack_raw(&self, offset: usize, bytes: *const u8, len: usize) {
        self.check(offset, len);
        // SAFETY: the range is within the buffer, and the caller vouches for `bytes`.
        unsafe {
            match &self.scattered {
                None => copy_shared::<false>(bytes, self.base.wrapping_add(offset), len),
                Some(datatype) => self.visit(datatype, offset, len, &mut Unpack::new(bytes.cast_mut())),
            }
        }
    }

    /// As `unpack`, with stores that go past the caches if the buffer is one run.
    pub fn unpack_streaming(&self, offset: usize, bytes: &[u8]) {
        let Some(base) = self.contiguous() else { return self.unpack(offset, bytes) };
        self.check(offset, bytes.len());
        // SAFETY: the range is within the buffer.
        unsafe { stream(bytes.as_ptr(), base.wrapping_add(offset), bytes.len()) };
        end_streaming();
    }

    /// All the packed bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.len);
        // SAFETY: the capacity is filled before it counts as length.
        unsafe {
            self.pack_raw(0, bytes.as_mut_ptr(), self.len);
            bytes.set_len(self.len);
        }
        bytes
    }

    /// Copies as many bytes as the shorter of the two has, and returns that number.
    #[inline]
    pub fn copy_from(&self, from: &Buffer) -> usize {
        let len = self.len.min(from.len);
        // SAFETY: both buffers are valid for `len` bytes.
        unsafe {
            match (self.contiguous(), from.contiguous()) {
                (Some(to), Some(source)) => to.copy_from(source, len),
                (Some(to), None) => from.pack_raw(0, to, len),
                (None, Some(source)) => self.unpack_raw(0, source, len),
                (None, None) => self.copy_in_chunks(from, len),
            }
        }
        len
    }

    /// The runs of memory in packed order, or `None` if there are more than `most`.
    #[inline]
    pub fn spans(&self, most: usize) -> Option<Spans> {
        let spans: Spans = match self.scattered {
            _ if self.len == 0 => Spans::new(),
            None => Spans::from_slice(&[Span { address: self.base as usize, len: self.len }]),
            Some(_) => self.runs(0, self.len).take(most.saturating_add(1)).collect(),
        };
        (spans.len() <= most).then_some(spans)
    }

    /// The runs of memory that hold `len` packed bytes from `offset` on.
    pub fn runs(&self, offset: usize, len: usize) -> Runs {
        self.check(offset, len);
        self.scattered.as_ref().unwrap_or(&Primitive::Byte.into()).runs(
            self.base as usize,
            self.skipped + offset,
            len,
        )
    }

    /// All its runs, in evenly spaced groups.
    pub fn strides(&self) -> Strides {
        let byte = Primitive::Byte.into();
        self.scattered.as_ref().unwrap_or(&byte).strides(self.base as usize, self.skipped, self.len)
    }

    #[inline]
    fn check(&self, offset: usize, len: usize) {
        assert!(offset <= self.len && len <= self.len - offset, "the range is outside the buffer");
    }

    #[inline(never)]
    fn visit(&self, datatype: &Datatype, offset: usize, len: usize, visitor: &mut impl Visitor) {
        let _ = datatype.0.layout.walk_tiled(
            self.base as usize,
            datatype.extent(),
            self.skipped + offset,
            len,
            visitor,
        );
    }

    #[inline(never)]
    fn copy_in_chunks(&self, from: &Buffer, len: usize) {
        let mut chunk = MaybeUninit::<[u8; CHUNK]>::uninit();
        for offset in (0..len).step_by(CHUNK) {
            let step = CHUNK.min(len - offset);
            // SAFETY: the chunk has room for `step` bytes, and is written before it is read.
            unsafe {
                from.pack_raw(offset, chunk.as_mut_ptr().cast(), step);
                self.unpack_raw(offset, chunk.as_ptr().cast(), step);
            }
        }
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self::empty()
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {:p}", self.len, self.base)
    }
}
