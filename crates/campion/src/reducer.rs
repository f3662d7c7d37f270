//! A program's function as the engine's reduction.

use std::any::TypeId;

use datatype::{Elements, Op};

use crate::Data;
use crate::data::{self, buffer_of};
use crate::process::without_unwinding;

pub(crate) trait Reduction<T>: Fn(T, T) -> T + Send + Sync + 'static {}

impl<T, F: Fn(T, T) -> T + Send + Sync + 'static> Reduction<T> for F {}

#[inline]
pub(crate) fn operation<T: Data, F: Reduction<T>>(function: F) -> Op {
    match T::operator(TypeId::of::<F>()) {
        Some(operator) => operator.into(),
        None => Op::user(false, move |left, right| without_unwinding(|| combine(&function, left, right))),
    }
}

/// The engine's temporary memory need not be aligned for `T`, nor include its padding.
fn combine<T: Data>(function: &impl Reduction<T>, left: &Elements, right: &Elements) {
    for index in 0..right.count() {
        let at = |items: &Elements| items.base().wrapping_add(index * size_of::<T>());
        let read = |items: &Elements| {
            let mut value = data::zeroed::<T>();
            // SAFETY: both hold `right.count()` items that are laid out as `T`.
            unsafe {
                match T::SHAPE.dense {
                    true => at(items).copy_to_nonoverlapping((&raw mut value).cast(), size_of::<T>()),
                    false => _ = buffer_of(&raw mut value, 1).copy_from(&items.buffer_of(index..index + 1)),
                }
            }
            value.mend();
            value
        };
        let result = function(read(left), read(right));
        // SAFETY: as above.
        unsafe {
            match T::SHAPE.dense {
                true => at(right).cast::<T>().write_unaligned(result),
                false => _ = right.buffer_of(index..index + 1).copy_from(&buffer_of(&raw const result, 1)),
            }
        }
    }
}
