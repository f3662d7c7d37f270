//! `libmpi.so.12`: MPICH's ABI. Handles are 32-bit integers, except those of files and tools.

use std::sync::atomic::AtomicUsize;

/// A status holds two words of ours, and then source, tag and error.
const STATUS_SIZE_WORD: usize = 0;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

/// What `MPI_COMM_DUP_FN` and its kin stand for in this ABI.
///
/// # Safety
/// `copy` and `flag` are writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn MPIR_Dup_fn(
    _object: c_int,
    _keyval: c_int,
    _extra_state: usize,
    value: usize,
    copy: *mut usize,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: the caller promises it.
    unsafe { (*copy, *flag) = (value, 1) };
    0
}

// The Fortran library stores the addresses of its sentinels here when it is loaded.
#[unsafe(no_mangle)]
pub static MPI_F_STATUS_IGNORE: AtomicUsize = AtomicUsize::new(0);
#[unsafe(no_mangle)]
pub static MPI_F_STATUSES_IGNORE: AtomicUsize = AtomicUsize::new(0);
#[unsafe(no_mangle)]
pub static MPI_F08_STATUS_IGNORE: AtomicUsize = AtomicUsize::new(0);
#[unsafe(no_mangle)]
pub static MPI_F08_STATUSES_IGNORE: AtomicUsize = AtomicUsize::new(0);
