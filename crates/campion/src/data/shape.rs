//! A type's layout as a constant.

use datatype::{Datatype, Primitive};

/// Where a type's numbers are.
pub struct Shape {
    size: usize,
    /// The bytes that it takes in a message.
    pub(crate) packed: usize,
    /// Whether its memory is those bytes, in their order.
    pub(crate) dense: bool,
    pub(super) parts: Parts,
}

pub(super) enum Parts {
    Primitive(Primitive),
    Array(&'static Shape, usize),
    Fields(&'static [(usize, &'static Shape)]),
}

impl Shape {
    pub(crate) const fn primitive<T>(primitive: Primitive) -> Self {
        assert!(primitive.representation().size() == size_of::<T>());
        Self { size: size_of::<T>(), packed: size_of::<T>(), dense: true, parts: Parts::Primitive(primitive) }
    }

    pub(super) const fn array(item: &'static Self, count: usize) -> Self {
        let (size, packed) = (item.size * count, item.packed * count);
        Self { size, packed, dense: item.dense, parts: Parts::Array(item, count) }
    }

    /// A struct, from each field's offset and shape.
    pub const fn fields<T>(fields: &'static [(usize, &'static Self)]) -> Self {
        let (mut packed, mut in_order, mut rest) = (0, true, fields);
        while let [(offset, field), others @ ..] = rest {
            in_order &= field.dense && *offset == packed;
            packed += field.packed;
            rest = others;
        }
        let size = size_of::<T>();
        Self { size, packed, dense: in_order && packed == size, parts: Parts::Fields(fields) }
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
