//! Values, slices, vectors and tuples as buffers.

use std::marker::PhantomData;
use std::sync::Arc;

use datatype::Buffer;

use super::buffers::{RecvBuf, SendBuf};
use super::memory::mend;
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

        // SAFETY: any bits are valid for `Data`, once it is mended.
        unsafe impl $($parameters)* $crate::RecvBuf for $type $($bounds)* {
            const HAS_BOOLS: bool = <Self as $crate::Data>::SHAPE.has_bools;

            #[inline(always)]
            fn mend(&mut self) {
                // SAFETY: the value is borrowed.
                unsafe { $crate::__private::mend::<Self>(self, 1) }
            }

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
    ($([$($parameters:tt)*] $type:ty, $has_bools:expr, |$this:ident| $buffer:expr, $mend:expr;)*) => {$(
        // SAFETY: the buffer is `Data` that only this value can reach.
        unsafe impl<$($parameters)*> RecvBuf for $type {
            const HAS_BOOLS: bool = $has_bools;

            #[inline(always)]
            fn mend(&mut self) {
                let $this = self;
                $mend;
            }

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
    [] (), false, |_unit| [0u8; 0].writable(), {};
    [T: Data] [T], T::HAS_BOOLS, |slice| buffer_of(slice.as_mut_ptr(), slice.len()), mend_slice(slice);
    [T: Data] Vec<T>, T::HAS_BOOLS, |vector| buffer_of(vector.as_mut_ptr(), vector.len()), mend_slice(vector);
    [B: RecvBuf + ?Sized] &mut B, B::HAS_BOOLS, |pointer| B::writable(pointer), B::mend(pointer);
    [B: RecvBuf + ?Sized] Box<B>, B::HAS_BOOLS, |pointer| B::writable(pointer), B::mend(pointer);
}

#[inline(always)]
fn mend_slice<T: Data>(items: &mut [T]) {
    // SAFETY: the items are borrowed.
    unsafe { mend(items.as_mut_ptr(), items.len()) }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        sent_from! {
            [$($part: SendBuf),*] ($($part,)*), $($part::INDIRECT)&&*,
            |it| Buffer::joined(&[$(it.$index.readable()),*]),
            ([$($index),*].len() == 2).then(|| (it.0.readable(), it.1.readable()));
        }
        received_into! {
            [$($part: RecvBuf),*] ($($part,)*), $($part::HAS_BOOLS)||*,
            |it| Buffer::joined(&[$(it.$index.writable()),*]), { $(it.$index.mend();)* };
        }

        // SAFETY: a tuple is its parts and padding.
        unsafe impl<$($part: Data),*> Data for ($($part,)*) {
            const SHAPE: Shape = Shape::fields::<Self>(&[$((std::mem::offset_of!(Self, $index), &$part::SHAPE)),*]);
        }
    )*};
}

/// Gives a macro the parts of each tuple that is a buffer.
macro_rules! for_tuples {
    ($each:ident) => {
        $each! {
            (A 0, B 1)
            (A 0, B 1, C 2)
            (A 0, B 1, C 2, D 3)
            (A 0, B 1, C 2, D 3, E 4)
            (A 0, B 1, C 2, D 3, E 4, F 5)
        }
    };
}
pub(crate) use for_tuples;

for_tuples!(tuples);

// SAFETY: it has no bytes.
unsafe impl Data for () {
    const SHAPE: Shape = Shape::fields::<Self>(&[]);
}

// SAFETY: an array is its items and nothing else.
unsafe impl<T: Data, const N: usize> Data for [T; N] {
    const SHAPE: Shape = Shape::array(&T::SHAPE, N);
}

crate::__buffers_of_one!([<T: Data, const N: usize>] [T; N],);

// SAFETY: it has no bytes.
unsafe impl<T: Send + Sync + ?Sized + 'static> Data for PhantomData<T> {
    const SHAPE: Shape = Shape::fields::<Self>(&[]);
}

crate::__buffers_of_one!([<T: Send + Sync + ?Sized + 'static>] PhantomData<T>,);
