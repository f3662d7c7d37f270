//! Values, slices, vectors and tuples as buffers.

use std::sync::Arc;

use datatype::Buffer;

use super::buffers::{RecvBuf, SendBuf};
use super::shape::Shape;
use super::{Data, buffer_of};

/// Makes one `Data` value a buffer. A blanket implementation would overlap with that for references.
#[doc(hidden)]
#[macro_export]
macro_rules! __buffers_of_one {
    ([$($parameters:tt)*] $type:ty, $($bounds:tt)*) => {
        // SAFETY: the buffer is the value.
        unsafe impl $($parameters)* $crate::SendBuf for $type $($bounds)* {
            const INDIRECT: bool = false;

            #[inline(always)]
            unsafe fn readable(&self) -> $crate::__private::Buffer {
                // SAFETY: passed on to the caller.
                unsafe { $crate::__private::buffer_of::<Self>(self, 1) }
            }
        }

        // SAFETY: any bits are valid for `Data`.
        unsafe impl $($parameters)* $crate::RecvBuf for $type $($bounds)* {
            #[inline(always)]
            unsafe fn writable(&mut self) -> $crate::__private::Buffer {
                // SAFETY: passed on to the caller.
                unsafe { $crate::__private::buffer_of::<Self>(::core::ptr::from_mut(self), 1) }
            }
        }
    };
}

macro_rules! sent_from {
    ($([$($parameters:tt)*] $type:ty, $indirect:expr, |$this:ident| $buffer:expr $(, $pair:expr)?;)*) => {$(
        // SAFETY: the buffer is what the value holds or points to.
        unsafe impl<$($parameters)*> SendBuf for $type {
            const INDIRECT: bool = $indirect;

            #[inline(always)]
            unsafe fn readable(&self) -> Buffer {
                let $this = self;
                // SAFETY: passed on to the caller.
                unsafe { $buffer }
            }

            $(#[inline(always)]
            unsafe fn pair(&self) -> Option<(Buffer, Buffer)> {
                let $this = self;
                // SAFETY: passed on to the caller.
                unsafe { $pair }
            })?
        }
    )*};
}

macro_rules! received_into {
    ($([$($parameters:tt)*] $type:ty, |$this:ident| $buffer:expr;)*) => {$(
        // SAFETY: the buffer is `Data` that only this value can reach.
        unsafe impl<$($parameters)*> RecvBuf for $type {
            #[inline(always)]
            unsafe fn writable(&mut self) -> Buffer {
                let $this = self;
                // SAFETY: passed on to the caller.
                unsafe { $buffer }
            }
        }
    )*};
}

sent_from! {
    [] (), true, |_unit| [0u8; 0].readable();
    [T: Data] [T], false, |slice| buffer_of(slice.as_ptr(), slice.len());
    [T: Data] Vec<T>, true, |vector| buffer_of(vector.as_ptr(), vector.len());
    [] str, false, |text| text.as_bytes().readable();
    [] String, true, |text| text.as_bytes().readable();
    [B: SendBuf + ?Sized] &B, true, |pointer| B::readable(pointer);
    [B: SendBuf + ?Sized] &mut B, true, |pointer| B::readable(pointer);
    [B: SendBuf + ?Sized] Box<B>, true, |pointer| B::readable(pointer);
    [B: SendBuf + ?Sized] Arc<B>, true, |pointer| B::readable(pointer);
}

received_into! {
    [] (), |_unit| [0u8; 0].writable();
    [T: Data] [T], |slice| buffer_of(slice.as_mut_ptr(), slice.len());
    [T: Data] Vec<T>, |vector| buffer_of(vector.as_mut_ptr(), vector.len());
    [B: RecvBuf + ?Sized] &mut B, |pointer| B::writable(pointer);
    [B: RecvBuf + ?Sized] Box<B>, |pointer| B::writable(pointer);
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        sent_from! {
            [$($part: SendBuf),*] ($($part,)*), $($part::INDIRECT)&&*,
            |it| Buffer::joined(&[$(it.$index.readable()),*]),
            ([$($index),*].len() == 2).then(|| (it.0.readable(), it.1.readable()));
        }
        received_into! {
            [$($part: RecvBuf),*] ($($part,)*), |it| Buffer::joined(&[$(it.$index.writable()),*]);
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

// SAFETY: an array is its items and nothing else.
unsafe impl<T: Data, const N: usize> Data for [T; N] {
    const SHAPE: Shape = Shape::array(&T::SHAPE, N);
}

crate::__buffers_of_one!([<T: Data, const N: usize>] [T; N],);
