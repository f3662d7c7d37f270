//! An object of libfabric's, closed when it is dropped.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::abi::{Any, Fid};

/// A positive error number of libfabric's.
pub type Code = c_int;

#[inline]
pub fn checked(result: impl TryInto<c_int>) -> Result<(), Code> {
    match result.try_into() {
        Ok(error @ ..0) => Err(-error),
        _ => Ok(()),
    }
}

pub struct Object(pub Fid);

impl Object {
    /// # Safety
    /// If `open` returns 0, it has stored an open object.
    pub unsafe fn open(open: impl FnOnce(*mut Fid) -> c_int) -> Result<Self, Code> {
        let mut fid = null_mut();
        checked(open(&mut fid)).map(|()| Self(fid))
    }

    /// # Safety
    /// `T` is the structure of the object's class.
    #[inline]
    pub unsafe fn class<T>(&self) -> &T {
        // SAFETY: as the caller promises.
        unsafe { &*self.0.cast() }
    }

    pub fn bind(&self, to: &Self, flags: u64) -> Result<(), Code> {
        // SAFETY: both are open, and every class has this operation.
        checked(unsafe { ((*(*self.0).ops).bind)(self.0, to.0, flags) })
    }

    /// # Safety
    /// `argument` is what the command takes.
    pub unsafe fn control(&self, command: c_int, argument: Any) -> Result<(), Code> {
        // SAFETY: every class has this operation.
        checked(unsafe { ((*(*self.0).ops).control)(self.0, command, argument) })
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: it is open, and never used again.
        unsafe { ((*(*self.0).ops).close)(self.0) };
    }
}
