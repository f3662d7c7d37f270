//! A program's function as the engine's reduction.

use std::any::TypeId;

use datatype::{Elements, Op};

use crate::process::without_unwinding;
use crate::{Data, RecvBuf, data};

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
        // SAFETY: both hold `right.count()` items that are laid out as `T`, and any bits are valid for that.
        unsafe {
            if T::SHAPE.dense {
                let [left, right] = [left, right].map(|items| items.base().cast::<T>().add(index));
                right.write_unaligned(function(left.read_unaligned(), right.read_unaligned()));
            } else {
                let [left, right] = [left, right].map(|items| items.slice(index, 1).buffer());
                let mut pair = [data::zeroed::<T>(); 2];
                RecvBuf::writable(&mut pair[0]).copy_from(&left);
                RecvBuf::writable(&mut pair[1]).copy_from(&right);
                right.copy_from(&function(pair[0], pair[1]).readable());
            }
        }
    }
}
