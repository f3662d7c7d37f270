//! The datatype and what can be asked of it.

use std::borrow::Cow;
use std::fmt;
use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::Primitive;
use crate::bounds::{Bounds, Origin, Range};
use crate::error::{Error, MAX_DEPTH, Result, fit_size};
use crate::layout::{Layout, Node, Part, Progression, Runs, Section, Strides};
use crate::shared::Shared;
use crate::signature::{Item, Signature, Summary};

/// An immutable type map. It is one word, and cloning a predefined one is a plain copy.
#[derive(Clone)]
pub struct Datatype(pub(crate) Shared<TypeMap>);

#[derive(Clone)]
pub(crate) struct TypeMap {
    pub layout: Layout,
    /// Whether any number of items make one run.
    pub dense: bool,
    pub signature: Signature,
    pub bounds: Bounds,
    /// Memory that the layout names and that lives as long as it does.
    pub _owned: Option<Arc<[MaybeUninit<u8>]>>,
}

static PREDEFINED: [TypeMap; Primitive::ALL.len()] = {
    let mut table = [const { TypeMap::of(Primitive::Lb) }; Primitive::ALL.len()];
    let mut index = 0;
    while index < table.len() {
        std::mem::forget(std::mem::replace(&mut table[index], TypeMap::of(Primitive::ALL[index])));
        index += 1;
    }
    table
};

/// The one pair with a hole in the middle.
static SHORT_INT: Node = Node::List { parts: Cow::Borrowed(&SHORT_INT_PARTS), depth: 1 };
static SHORT_INT_PARTS: [Part; 2] =
    [Part { start: 0, layout: Layout::run(0, 2) }, Part { start: 2, layout: Layout::run(4, 4) }];

impl TypeMap {
    const fn of(primitive: Primitive) -> Self {
        let size = primitive.size();
        let holed = matches!(primitive, Primitive::ShortInt);
        let (end, alignment) = match size {
            0 => (0, 1),
            _ if holed => (8, 4),
            _ => (size, primitive.representation().size()),
        };
        let mut extent = Range::new(0, end.next_multiple_of(alignment) as isize, Origin::Data);
        // As in MPICH, a marker has no say in the opposite bound.
        match primitive {
            Primitive::Lb => (extent.low.origin, extent.high.origin) = (Origin::Marker, Origin::Empty),
            Primitive::Ub => (extent.low.origin, extent.high.origin) = (Origin::Empty, Origin::Marker),
            _ => {}
        }
        let data = if size == 0 { Range::EMPTY } else { Range::new(0, end as isize, Origin::Data) };
        let node = if holed { Some(Shared::fixed(&SHORT_INT)) } else { None };
        Self {
            layout: Layout { displacement: 0, size, node },
            dense: extent.len() as usize == size,
            signature: Signature { count: (size != 0) as usize, item: Item::Primitive(primitive) },
            bounds: Bounds { extent, data, alignment },
            _owned: None,
        }
    }
}

impl Datatype {
    #[inline]
    pub const fn predefined(primitive: Primitive) -> Self {
        Self(Shared::fixed(&PREDEFINED[primitive as usize]))
    }

    pub(crate) fn derived(layout: Layout, signature: Signature, bounds: Bounds) -> Result<Self> {
        if layout.depth().max(signature.depth()) > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        let dense = layout.size == 0 || layout.node.is_none() && bounds.extent.len() == layout.size as isize;
        Ok(Self(Shared::new(TypeMap { layout, dense, signature, bounds, _owned: None })))
    }

    /// One item that stands for `count` of these, `at` bytes into `section`. It has no bounds.
    pub(crate) fn laid_over(&self, section: &Section, at: isize, count: usize) -> Self {
        let layout = section.lay(&self.0.layout.repeat(count, self.extent()), at);
        Self::unbounded(layout, self.0.signature.times(count), None)
    }

    /// A type for one item at absolute addresses. It is never handed out, so its bounds do not matter.
    pub(crate) fn unbounded(
        layout: Layout,
        signature: Signature,
        _owned: Option<Arc<[MaybeUninit<u8>]>>,
    ) -> Self {
        Self(Shared::new(TypeMap { layout, dense: false, signature, bounds: Bounds::EMPTY, _owned }))
    }

    /// A type with the same signature, whose items have no gaps.
    pub fn packed(&self) -> Self {
        if self.is_contiguous() && self.true_lb() == 0 {
            return self.clone();
        }
        let (layout, all) = (Layout::run(0, self.size()), Range::new(0, self.size() as isize, Origin::Data));
        let (signature, bounds) = (self.0.signature.clone(), Bounds { extent: all, data: all, alignment: 1 });
        Self(Shared::new(TypeMap { layout, dense: true, signature, bounds, _owned: None }))
    }

    /// Lends `with` an [`unbounded`](Self::unbounded) type for two runs of bytes, which lies on the stack.
    ///
    /// # Safety
    /// No clone of it is used once `with` has returned. Neither run is empty.
    #[inline(always)]
    pub(crate) unsafe fn lend_two_runs<R>(first: Layout, second: Layout, with: impl FnOnce(Self) -> R) -> R {
        /// # Safety
        /// The result is used only while the value lives.
        unsafe fn lasting<T: ?Sized>(value: &T) -> &'static T {
            // SAFETY: passed on to the caller.
            unsafe { &*std::ptr::from_ref(value) }
        }
        let (start, size) = (first.size, first.size + second.size);
        let parts = [Part { start: 0, layout: first }, Part { start, layout: second }];
        // SAFETY: all three outlive `with`, and dropping a fixed pointer does not follow it.
        unsafe {
            let node = Node::List { parts: Cow::Borrowed(lasting(&parts)), depth: 1 };
            let layout = Layout { displacement: 0, size, node: Some(Shared::fixed(lasting(&node))) };
            let signature = Signature { count: size, item: Item::Primitive(Primitive::Byte) };
            let map = TypeMap { layout, dense: false, signature, bounds: Bounds::EMPTY, _owned: None };
            with(Self(Shared::fixed(lasting(&map))))
        }
    }

    /// The bytes of data in one item.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.layout.size
    }

    #[inline]
    pub fn lb(&self) -> isize {
        self.0.bounds.extent.low.at
    }

    #[inline]
    pub fn ub(&self) -> isize {
        self.0.bounds.extent.high.at
    }

    /// The distance from one item to the next, which may be negative.
    #[inline]
    pub fn extent(&self) -> isize {
        self.0.bounds.extent.len()
    }

    #[inline]
    pub fn true_lb(&self) -> isize {
        self.0.bounds.data.low.at
    }

    #[inline]
    pub fn true_extent(&self) -> isize {
        self.0.bounds.data.len()
    }

    /// Whether any number of items make one run of bytes, which starts at `true_lb`.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.0.dense
    }

    /// The displacements that `count` items touch, or `None` if they overflow.
    pub fn footprint(&self, count: usize) -> Option<std::ops::Range<isize>> {
        let bounds = Bounds { extent: Range::EMPTY, ..self.0.bounds };
        let data = bounds.repeat(0, count, self.extent()).ok()?.data;
        Some(data.low.at..data.high.at)
    }

    /// Which predefined type this is, if it is one.
    #[inline]
    pub fn as_predefined(&self) -> Option<Primitive> {
        if self.0.is_counted() { None } else { self.primitive() }
    }

    /// The one predefined type that this is made of. A pair counts as one.
    #[inline]
    pub fn primitive(&self) -> Option<Primitive> {
        match self.0.signature.item {
            Item::Primitive(primitive) => Some(primitive),
            Item::Sequence(_) => None,
        }
    }

    /// Calls `visit` for each run of one predefined type in `count` items.
    pub fn for_each_primitive(&self, count: usize, mut visit: impl FnMut(Primitive, usize)) {
        self.0.signature.for_each(count, &mut visit);
    }

    /// The runs that hold `len` packed bytes from `offset` on, of items that start at `base`.
    pub fn runs(&self, base: usize, offset: usize, len: usize) -> Runs {
        Runs::new(self.0.layout.clone(), base, self.extent(), offset..offset + len)
    }

    /// The same bytes as [`Self::runs`], in evenly spaced groups.
    pub fn strides(&self, base: usize, offset: usize, len: usize) -> Strides {
        Strides::new(self.0.layout.clone(), base, self.extent(), offset..offset + len)
    }

    /// Whether the runs of `count` items ascend.
    pub fn progression(&self, count: usize) -> Progression {
        self.0.layout.progression(count, self.extent())
    }

    fn prefix(&self, limit: usize, measure: fn(&Summary) -> usize) -> Option<Summary> {
        let whole = self.0.signature.item.prefix(limit, measure);
        (measure(&whole) == limit && (limit == 0 || self.size() != 0)).then_some(whole)
    }

    /// How many basic elements `bytes` packed bytes hold; `None` if they end inside one.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        self.prefix(bytes, |part| part.size).map(|part| part.elements)
    }

    /// How many packed bytes the first `elements` basic elements take; `None` if there cannot be so many.
    pub fn bytes_of_elements(&self, elements: usize) -> Option<usize> {
        let one = self.0.signature.item.summary();
        fit_size((elements / one.elements).checked_mul(one.size)).ok()?;
        self.prefix(elements, |part| part.elements).map(|part| part.size)
    }

    /// A hash of the basic types in `count` items. Types that match have the same one.
    pub fn signature(&self, count: usize) -> u64 {
        self.0.signature.summary().times(count).hash
    }

    /// The signature of the first `bytes` packed bytes; `None` if they end inside an element.
    pub fn signature_of_prefix(&self, bytes: usize) -> Option<u64> {
        self.prefix(bytes, |part| part.size).map(|part| part.hash)
    }
}

impl From<Primitive> for Datatype {
    #[inline]
    fn from(primitive: Primitive) -> Self {
        Self::predefined(primitive)
    }
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_predefined(), self.primitive()) {
            (Some(primitive), _) => f.write_str(primitive.name()),
            (_, Some(primitive)) => {
                write!(f, "a derived type of {} {}", self.0.signature.count, primitive.name())
            }
            _ => write!(f, "a derived type of {} bytes", self.size()),
        }
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} (lb {}, extent {})", self.lb(), self.extent())
    }
}
