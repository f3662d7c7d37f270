//! The types that a body can ask for, and how each is made from a C argument.
//!
//! The generated export converts each argument to whatever type the body declares, and an error
//! from that names the argument. These types trust the C caller as the standard does: a pointer
//! that is not null is valid for what the call is documented to do with it. So bodies need no
//! `unsafe` for their arguments.

mod array;
pub mod fortran_array;
mod out;
mod status;
mod text;

pub use array::{Array, RawArray, Slice};
pub use out::{Out, RawOut, Scalar};
pub use status::{RawStatus, RawStatuses, Status, Statuses};
pub use text::{OutText, RawStrings, RawText, Strings, Text};

use crate::errors::fail;
use crate::handles::{Object, Ref};
use crate::{ABI, Class, Error, Handle, Result};
use std::ffi::c_int;
use std::marker::PhantomData;

/// A type that a body can declare for an argument that C passes as `Raw`.
pub trait Argument<Raw>: Sized {
    /// # Safety
    /// `raw` is an argument of an MPI call in progress, and the result ends with that call.
    unsafe fn take(raw: Raw, name: &'static str) -> Result<Self>;
}

/// Implements [`Argument`] for each `Raw => Type, |raw, name| conversion;`.
macro_rules! arguments {
    ($($raw:ty => $type:ty, |$value:pat_param, $name:pat_param| $conversion:expr;)*) => {$(
        impl Argument<$raw> for $type {
            #[inline]
            unsafe fn take($value: $raw, $name: &'static str) -> Result<Self> {
                $conversion
            }
        }
    )*};
}
use arguments;

/// A buffer's address, or a pointer that is only kept. A body may declare it as `usize` too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address(pub usize);

arguments! {
    c_int => c_int, |raw, _| Ok(raw);
    c_int => i64, |raw, _| Ok(raw.into());
    c_int => bool, |raw, _| Ok(raw != 0);
    c_int => usize, |raw, name| count(raw.into(), name);
    i64 => i64, |raw, _| Ok(raw);
    i64 => isize, |raw, _| Ok(raw as isize);
    i64 => usize, |raw, name| count(raw, name);
    Handle => Handle, |raw, _| Ok(raw);
    Address => Address, |raw, _| Ok(raw);
    Address => usize, |raw, _| Ok(raw.0);
    Address => *mut u8, |raw, _| Ok(raw.0 as _);
    Address => *const u8, |raw, _| Ok(raw.0 as _);
    Callback => Option<Callback>, |raw, _| Ok((raw.address != 0).then_some(raw));
    Callback => Callback, |raw, name| not_null(raw.address, name).map(|()| raw);
}

/// Refuses a negative count with `MPI_ERR_COUNT`.
#[inline]
pub fn count(value: i64, name: &str) -> Result<usize> {
    usize::try_from(value).map_err(|_| Error::argument(Class::Count, name, value, "it cannot be negative"))
}

#[inline]
fn not_null(address: usize, name: &str) -> Result {
    #[cold]
    fn refuse(name: &str) -> Result {
        fail!(Arg, "{name} is a null pointer")
    }
    if address == 0 { refuse(name) } else { Ok(()) }
}

impl<T: Object> Argument<Handle> for Ref<T> {
    #[inline]
    unsafe fn take(raw: Handle, name: &'static str) -> Result<Self> {
        Ref::find(raw, name)
    }
}

/// The null handle is `None`.
impl<T: Object> Argument<Handle> for Option<Ref<T>> {
    #[inline]
    unsafe fn take(raw: Handle, name: &'static str) -> Result<Self> {
        if raw == T::KIND.null() { Ok(None) } else { Ref::find(raw, name).map(Some) }
    }
}

/// A handle that is looked up only where it matters, such as at the root.
pub struct Lazy<T> {
    pub handle: Handle,
    name: &'static str,
    object: PhantomData<T>,
}

impl<T: Object> Lazy<T> {
    #[inline]
    pub fn get(&self) -> Result<Ref<T>> {
        Ref::find(self.handle, self.name)
    }
}

impl<T> Argument<Handle> for Lazy<T> {
    #[inline]
    unsafe fn take(handle: Handle, name: &'static str) -> Result<Self> {
        Ok(Self { handle, name, object: PhantomData })
    }
}

/// A function of the user's.
#[derive(Debug, Clone, Copy)]
pub struct Callback {
    pub address: usize,
    /// It came through a `_c` function, so its counts are 64 bits wide.
    pub is_large: bool,
}

impl Callback {
    #[inline]
    pub fn new(address: usize, is_large: bool) -> Self {
        Self { address, is_large }
    }

    /// The function as `F`. Pass a handle as `handle.to_wide()`, or a pointer to such a `usize`:
    /// that suits both widths of handle on the little-endian machines that Campion runs on.
    ///
    /// # Safety
    /// `F` is the `extern "C" fn` type that the standard gives this callback.
    #[inline]
    pub unsafe fn cast<F: Copy>(self) -> F {
        const { assert!(size_of::<F>() == size_of::<usize>() && cfg!(target_endian = "little")) };
        // SAFETY: the caller promises the type, and the size is checked.
        unsafe { std::mem::transmute_copy(&self.address) }
    }
}

/// A message of no items may name the null datatype, as it may in MPICH.
#[inline(always)]
pub fn type_of_items(datatype: Handle, is_empty: bool) -> Handle {
    if is_empty && datatype == ABI.MPI_DATATYPE_NULL { ABI.MPI_BYTE } else { datatype }
}
