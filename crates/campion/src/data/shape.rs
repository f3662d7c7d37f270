//! A type's layout as a constant.

use datatype::{Datatype, Primitive};

/// Where a type's numbers are.
pub struct Shape {
    size: usize,
    /// The bytes that it takes in a message.
    pub(crate) packed: usize,
    /// Whether its memory is those bytes, in their order.
    pub(crate) dense: bool,
    /// Whether it has bytes that must be 0 or 1.
    pub has_bools: bool,
    pub(super) parts: Parts,
}

pub(super) enum Parts {
    Primitive(Primitive),
    Array(&'static Shape, usize),
    Fields(&'static [(usize, &'static Shape)]),
}

impl Shape {
    pub(crate) const fn primitive<T>(primitive: Primitive) -> Self {
        assert!(primitive.size() == size_of::<T>());
        let has_bools = matches!(primitive, Primitive::Bool);
        Self {
            size: size_of::<T>(),
            packed: size_of::<T>(),
            dense: true,
            has_bools,
            parts: Parts::Primitive(primitive),
        }
    }

    pub(super) const fn array(item: &'static Self, count: usize) -> Self {
        let (size, packed) = (item.size * count, item.packed * count);
        Self { size, packed, dense: item.dense, has_bools: item.has_bools, parts: Parts::Array(item, count) }
    }

    /// A struct, from each field's offset and shape.
    pub const fn fields<T>(fields: &'static [(usize, &'static Self)]) -> Self {
        let (mut packed, mut in_order, mut has_bools, mut rest) = (0, true, false, fields);
        while let [(offset, field), others @ ..] = rest {
            in_order &= field.dense && *offset == packed;
            has_bools |= field.has_bools;
            packed += field.packed;
            rest = others;
        }
        let size = size_of::<T>();
        Self { size, packed, dense: in_order && packed == size, has_bools, parts: Parts::Fields(fields) }
    }

    /// Makes each `bool` of `count` items 1 unless it is 0.
    ///
    /// # Safety
    /// The items are there, and nothing else uses them.
    pub(super) unsafe fn mend(&self, first: *mut u8, count: usize) {
        // SAFETY: each part lies within its item, and a `bool` is always an initialised byte.
        unsafe {
            match self.parts {
                _ if !self.has_bools => {}
                Parts::Primitive(_) => {
                    (0..count).for_each(|at| *first.add(at) = u8::from(*first.add(at) != 0))
                }
                Parts::Array(item, len) => item.mend(first, len * count),
                Parts::Fields(fields) => (0..count).map(|at| first.add(at * self.size)).for_each(|item| {
                    fields.iter().for_each(|(offset, field)| field.mend(item.add(*offset), 1));
                }),
            }
        }
    }

    pub(super) fn datatype(&self) -> Datatype {
        let built = match self.parts {
            Parts::Primitive(primitive) => Ok(primitive.into()),
            Parts::Array(item, count) => item.datatype().contiguous(count),
            Parts::Fields(fields) => {
                let types: Vec<_> =
                    fields.iter().map(|(at, field)| (*at as isize, field.datatype())).collect();
                Datatype::structure(types.iter().map(|(at, field)| (1, *at, field)))
                    .and_then(|fields| fields.resized(0, self.size as isize))
            }
        };
        built.expect("a Rust type fits in memory, and is not nested too deeply")
    }
}
