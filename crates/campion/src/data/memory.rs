//! The engine's view of memory that holds plain data.

use std::any::TypeId;
use std::cell::RefCell;

use datatype::{Buffer, Datatype, Elements};

use super::shape::{Parts, Shape};
use super::{Data, zeroed};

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
/// if `first` allows that, and is then given to [`mend`] before anything reads it as `T`.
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

/// Items that are evenly spaced along each axis, which has a length and a step in items. The last axis goes fastest.
///
/// # Safety
/// As for [`buffer_of`].
pub unsafe fn strided_buffer<T: Data>(
    first: *const T,
    axes: impl IntoIterator<Item = (usize, isize), IntoIter: DoubleEndedIterator>,
) -> Buffer {
    let spread = |inner: Datatype, (len, step): (usize, isize)| {
        inner.hvector(len, 1, if len > 1 { step * size_of::<T>() as isize } else { 0 })
    };
    let all = axes.into_iter().rev().try_fold(datatype_of::<T>(), spread);
    // SAFETY: passed on to the caller.
    unsafe { Buffer::new(first.cast_mut().cast(), 1, &all.expect("an array's bytes can be counted")) }
}

/// Makes items valid that a message or a file has filled. It is nothing for a type with no `bool`.
///
/// # Safety
/// The items are there, and nothing else uses them.
#[inline(always)]
pub unsafe fn mend<T: Data>(first: *mut T, count: usize) {
    if T::SHAPE.has_bools {
        // SAFETY: passed on to the caller.
        unsafe { T::SHAPE.mend(first.cast(), count) }
    }
}

/// The value whose packed bytes these are.
#[inline]
pub fn unpacked<T: Data>(bytes: &[u8]) -> T {
    let mut value = zeroed::<T>();
    // SAFETY: the buffer is used only in this statement.
    unsafe { buffer_of(&raw mut value, 1) }.unpack(0, bytes);
    value.mend();
    value
}
