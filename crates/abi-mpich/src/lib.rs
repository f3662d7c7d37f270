//! `libmpi.so.12`: MPICH's ABI. Handles are 32-bit integers, except those of files and tools.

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
