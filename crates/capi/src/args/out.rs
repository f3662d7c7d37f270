//! A pointer to one integer or handle, of either width.

use super::{Argument, arguments, not_null};
use crate::handles::{Object, Ref};
use crate::{ABI, Error, Handle, Result, abi};
use std::sync::Arc;

/// What fits an integer or handle of C's.
pub trait Scalar: Copy {
    fn from_narrow(raw: i32) -> Self;
    fn from_wide(raw: i64) -> Self;
    /// A number that does not fit an `int` becomes `MPI_UNDEFINED`, as the standard asks of sizes.
    fn narrow(self) -> i32;
    fn wide(self) -> i64;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        #[allow(clippy::unnecessary_cast, clippy::useless_conversion)]
        impl Scalar for $type {
            #[inline] fn from_narrow(raw: i32) -> Self { raw as Self }
            #[inline] fn from_wide(raw: i64) -> Self { raw as Self }
            #[inline] fn narrow(self) -> i32 { i32::try_from(self).unwrap_or(ABI.MPI_UNDEFINED) }
            #[inline] fn wide(self) -> i64 { self as i64 }
        }
    )*};
}
integers!(i32 u32 i64 u64 isize usize);

#[rustfmt::skip]
impl Scalar for bool {
    #[inline] fn from_narrow(raw: i32) -> Self { raw != 0 }
    #[inline] fn from_wide(raw: i64) -> Self { raw != 0 }
    #[inline] fn narrow(self) -> i32 { self.into() }
    #[inline] fn wide(self) -> i64 { self.into() }
}

#[rustfmt::skip]
impl Scalar for Handle {
    #[inline] fn from_narrow(raw: i32) -> Self { Self(raw as u32) }
    #[inline] fn from_wide(raw: i64) -> Self { Handle::from_wide(raw as usize) }
    #[inline] fn narrow(self) -> i32 { self.0 as i32 }
    #[inline] fn wide(self) -> i64 { self.to_wide() as i64 }
}

/// An address, and whether it holds 64 bits.
pub struct RawOut(pub usize, pub bool);

impl RawOut {
    /// Leaves a communicator that could not be made null, unless the variable holds the one it was made `from`.
    ///
    /// # Safety
    /// As for [`Argument::take`].
    pub unsafe fn clear_comm(self, from: Handle) {
        let out = Out { address: self.0, is_wide: self.1 };
        if self.0 != 0 && out.get::<Handle>() != from {
            out.set(ABI.MPI_COMM_NULL);
        }
    }

    /// The handle that it points at, for choosing an error handler.
    ///
    /// # Safety
    /// As for [`Argument::take`].
    pub unsafe fn handle(self) -> Handle {
        if self.0 == 0 { Handle(u32::MAX) } else { Out { address: self.0, is_wide: self.1 }.get() }
    }
}

/// An output, or an input that is also an output. It is not null; `Option<Out>` may be.
#[derive(Clone, Copy)]
pub struct Out {
    pub(super) address: usize,
    pub(super) is_wide: bool,
}

arguments! {
    RawOut => Out, |raw, name| not_null(raw.0, name).map(|()| Out { address: raw.0, is_wide: raw.1 });
    RawOut => Option<Out>, |raw, _| Ok((raw.0 != 0).then_some(Out { address: raw.0, is_wide: raw.1 }));
}

impl Out {
    #[inline]
    pub fn get<T: Scalar>(self) -> T {
        // SAFETY: the C caller passed the address of a value of this width.
        unsafe {
            match self.is_wide {
                true => T::from_wide((self.address as *const i64).read_unaligned()),
                false => T::from_narrow((self.address as *const i32).read_unaligned()),
            }
        }
    }

    #[inline]
    pub fn set(self, value: impl Scalar) {
        // SAFETY: the C caller passed the address of a value of this width.
        unsafe {
            match self.is_wide {
                true => (self.address as *mut i64).write_unaligned(value.wide()),
                false => (self.address as *mut i32).write_unaligned(value.narrow()),
            }
        }
    }

    /// Sets the value as the last step of a body.
    #[inline]
    pub fn give(self, value: impl Scalar) -> Result {
        self.set(value);
        Ok(())
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        self.is_wide
    }

    pub fn address(self) -> usize {
        self.address
    }
}

impl<T: Object> Ref<T> {
    /// The object behind the argument of a call that frees it. A predefined one is refused.
    pub fn to_free(handle: Out, name: &str) -> Result<Self> {
        let found = Self::find(handle.get(), name)?;
        match abi::predefined_name(T::KIND, found.handle()) {
            Some(known) => Err(Error::new(
                T::KIND.describe().0,
                format_args!("{name} is {known}, which cannot be freed"),
            )),
            None => Ok(found),
        }
    }

    /// Frees the user's handle and sets it to null. Gives the object if no hold on it is left.
    pub fn free(self, handle: Out) -> Option<Arc<T>> {
        handle.set(T::KIND.null());
        if self.handle().is_predefined() { None } else { T::table().release(self.handle()) }
    }
}
