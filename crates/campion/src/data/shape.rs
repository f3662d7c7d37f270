//! A type's layout as a constant, and the engine's view of memory that has it.

use std::any::TypeId;
use std::cell::RefCell;

use datatype::{Buffer, Datatype, Elements, Primitive};

use super::Data;

/// Where a type's numbers are.
pub struct Shape {
    size: usize,
    /// The bytes that it takes in a message.
    pub(crate) packed: usize,
    /// Whether its memory is those bytes, in their order.
    pub(crate) dense: bool,
    parts: Parts,
}

enum Parts {
    Primitive(Primitive),
    Array(&'static Shape, usize),
    Fields(&'static [(usize, &'static Shape)]),
}

impl Shape {
    pub(super) const fn primitive<T>(primitive: Primitive) -> Self {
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

    fn datatype(&self) -> Datatype {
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

#[inline]
pub fn datatype_of<T: Data>() -> Datatype {
    match T::SHAPE.parts {
        Parts::Primitive(primitive) => primitive.into(),
        _ => cached(TypeId::of::<T>(), &T::SHAPE),
    }
}

/// A generic function has no static for each type, so the types that a thread uses are kept in a list.
fn cached(id: TypeId, shape: &Shape) -> Datatype {
    thread_local! {
        static KNOWN: RefCell<Vec<(TypeId, Datatype)>> = const { RefCell::new(Vec::new()) };
    }
    let look_up = |known: &RefCell<Vec<(TypeId, Datatype)>>| {
        let mut known = known.borrow_mut();
        let place = known.binary_search_by_key(&id, |&(id, _)| id);
        let place = place.inspect_err(|&place| known.insert(place, (id, shape.datatype())));
        known[place.unwrap_or_else(|place| place)].1.clone()
    };
    KNOWN.try_with(look_up).unwrap_or_else(|_| shape.datatype())
}

/// # Safety
/// The memory is valid, and nothing races with the engine, whenever the result is used. It is written only
/// if `first` allows that.
#[inline(always)]
pub unsafe fn buffer_of<T: Data>(first: *const T, count: usize) -> Buffer {
    // SAFETY: the caller keeps the memory, and the shape covers only the type's own numbers.
    unsafe {
        match T::SHAPE.dense {
            true => Buffer::bytes(first.cast_mut().cast(), count * size_of::<T>()),
            false => Buffer::new(first.cast_mut().cast(), count, &datatype_of::<T>()),
        }
    }
}

/// # Safety
/// As for [`buffer_of`].
#[inline(always)]
pub unsafe fn elements_of<T: Data>(items: *const [T]) -> Elements {
    // SAFETY: as above.
    unsafe { Elements::new(items.cast_mut().cast(), items.len(), &datatype_of::<T>()) }
}
