//! Objects of libfabric's. Each keeps open those that it depends on, so they close in the right order.

use std::ffi::c_int;

use super::abi::{Any, Fid};
use crate::network::rdma::Remote;

/// A positive error number of libfabric's.
pub type Code = c_int;

pub fn checked(result: impl TryInto<c_int>) -> Result<(), Code> {
    if let Ok(error @ ..0) = result.try_into() { Err(-error) } else { Ok(()) }
}

/// Calls an operation from a table of the object's class, as the inline functions of libfabric's headers do.
/// A provider in software may do its sending inside any of them.
macro_rules! call {
    ($object:expr, $class:ident.$table:ident.$operation:ident($($argument:expr),*)) => {
        os::valgrind::sending(&[], || {
            ((*(*$object.fid.cast::<$class>()).$table).$operation)($object.fid, $($argument),*)
        })
    };
}
pub(super) use call;

pub type Handle = std::sync::Arc<Object>;

pub struct Object {
    pub fid: Fid,
    _parents: Vec<Handle>,
}

// SAFETY: FI_THREAD_DOMAIN asks only that calls do not overlap, and one network has all the objects of a domain.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

impl Object {
    /// The parents include all that the object will be bound to.
    ///
    /// # Safety
    /// If `open` returns 0, it has stored an open object.
    pub unsafe fn open(parents: &[&Handle], open: impl FnOnce(*mut Fid) -> c_int) -> Result<Handle, Code> {
        let mut fid = std::ptr::null_mut();
        checked(open(&mut fid))
            .map(|()| Self { fid, _parents: parents.iter().copied().cloned().collect() }.into())
    }

    pub fn bind(&self, to: &Handle, flags: u64) -> Result<(), Code> {
        // SAFETY: both are open, and every class has this operation.
        checked(unsafe { ((*(*self.fid).ops).bind)(self.fid, to.fid, flags) })
    }

    /// # Safety
    /// `argument` is what the command takes.
    pub unsafe fn control(&self, command: c_int, argument: Any) -> Result<(), Code> {
        // SAFETY: every class has this operation.
        checked(unsafe { ((*(*self.fid).ops).control)(self.fid, command, argument) })
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: it is open, and never used again.
        unsafe { ((*(*self.fid).ops).close)(self.fid) };
    }
}

/// Registered memory.
pub struct Region {
    pub(super) object: Handle,
    pub(super) span: os::Span,
    pub(super) access: u64,
    pub remote: Remote,
}
