//! `libmpi.so.40`: the ABI of Open MPI 4.1 and 5.0. A predefined handle is the address of an exported object.
//!
//! The predefined callbacks are functions in this ABI. The link step gives these three all their names.

/// A status holds source, tag and error, a word that is not used, and then two of ours.
const STATUS_SIZE_WORD: usize = 4;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

#[unsafe(no_mangle)]
pub extern "C" fn OMPI_C_MPI_DUP_FN(
    _object: usize,
    _keyval: c_int,
    _extra_state: usize,
    value: usize,
    copy: &mut usize,
    flag: &mut c_int,
) -> c_int {
    (*copy, *flag) = (value, 1);
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn OMPI_C_MPI_NULL_COPY_FN(
    _object: usize,
    _keyval: c_int,
    _extra_state: usize,
    _value: usize,
    _copy: usize,
    flag: &mut c_int,
) -> c_int {
    *flag = 0;
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn OMPI_C_MPI_NULL_DELETE_FN(
    _object: usize,
    _keyval: c_int,
    _value: usize,
    _state: usize,
) -> c_int {
    0
}
