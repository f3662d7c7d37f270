//! Handles and statuses as integers, and what the ABI says of itself and of Fortran.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::info::Info;
use crate::prelude::*;

/// Serves every kind of handle, and `c2f` too.
pub fn MPI_Comm_toint(handle: Handle) -> c_int {
    handle.to_integer()
}

/// Serves every kind of handle, and `f2c` too.
pub fn MPI_Comm_fromint(kind: Kind, handle: c_int) -> Handle {
    Handle::from_integer(kind, handle)
}

/// A status has the same words in C and in both forms of Fortran.
fn status_words() -> usize {
    ABI.MPI_F_STATUS_SIZE as usize
}

pub fn MPI_Status_c2f(c_status: Status, f_status: Array) -> Result {
    f_status.write(&(0..status_words()).map(|index| c_status.word(index)).collect::<Vec<_>>())
}

pub fn MPI_Status_f2c(f_status: Array, c_status: Status) -> Result {
    f_status
        .read(status_words())?
        .into_iter()
        .enumerate()
        .for_each(|(index, word)| c_status.set_word(index, word));
    Ok(())
}

pub fn MPI_Status_f2f08(from: Array, to: Array) -> Result {
    to.write(&from.read::<c_int>(status_words())?)
}

pub fn MPI_Status_f082f(from: Array, to: Array) -> Result {
    MPI_Status_f2f08(from, to)
}

/// Both are -1 in a library that lacks the standard ABI.
pub fn MPI_Abi_get_version(abi_major: Out, abi_minor: Out) -> Result {
    abi_major.set(ABI.MPI_ABI_VERSION);
    abi_minor.give(ABI.MPI_ABI_SUBVERSION)
}

pub fn MPI_Abi_get_info(info: Out) -> Result {
    Info::from_iter(["aint", "count", "offset"].map(|name| (format!("mpi_{name}_size"), 8))).give(info)
}

/// Fortran's types are fixed when the library is built: they are gfortran's defaults.
fn fortran_info() -> Info {
    let sizes = [("logical", 4), ("integer", 4), ("real", 4), ("double_precision", 8)];
    let info = Info::from_iter(sizes.map(|(name, size)| (format!("mpi_{name}_size"), size)));
    let optional: [(&str, &[u8]); 4] = [
        ("logical", &[1, 2, 4, 8, 16]),
        ("integer", &[1, 2, 4, 8, 16]),
        ("real", &[2, 4, 8, 16]),
        ("complex", &[4, 8, 16, 32]),
    ];
    for (name, sizes) in optional {
        sizes.iter().for_each(|size| info.set(&format!("mpi_{name}{size}_supported"), true));
    }
    info.set("mpi_double_complex_supported", true);
    info
}

/// Outside the standard ABI the header that a program was built with decides which optional types it can name,
/// so the library says nothing of Fortran until the program has.
static FORTRAN_IS_DESCRIBED: AtomicBool = AtomicBool::new(false);

fn knows_fortran() -> bool {
    ABI.MPI_ABI_VERSION > 0 || FORTRAN_IS_DESCRIBED.load(Ordering::Relaxed)
}

pub fn MPI_Abi_get_fortran_info(info: Out) -> Result {
    if knows_fortran() { fortran_info().give(info) } else { info.give(ABI.MPI_INFO_NULL) }
}

pub fn MPI_Abi_set_fortran_info(info: Ref<Info>) -> Result {
    if knows_fortran() {
        fail!(Abi, "Fortran's types are already set, to those of gfortran");
    }
    for (key, size) in fortran_info().pairs().into_iter().filter(|(key, _)| key.ends_with("_size")) {
        if let Some(given) = info.get(&key).filter(|given| *given != size) {
            fail!(Abi, "{key} is {given}, but it can only be {size}, as by default in gfortran");
        }
    }
    FORTRAN_IS_DESCRIBED.store(true, Ordering::Relaxed);
    Ok(())
}

pub fn MPI_Abi_get_fortran_booleans(
    logical_size: usize,
    truth: *mut u8,
    falsehood: *mut u8,
    is_set: Out,
) -> Result {
    if ![1, 2, 4, 8, 16].contains(&logical_size) {
        fail!(Arg, "logical_size is {logical_size}; a LOGICAL has 1, 2, 4, 8 or 16 bytes");
    }
    for (target, value) in [(truth, 1u128), (falsehood, 0)] {
        if target.is_null() {
            fail!(Arg, "logical_true or logical_false is a null pointer");
        }
        // SAFETY: the C caller passed `logical_size` bytes.
        unsafe { target.copy_from_nonoverlapping(value.to_le_bytes().as_ptr(), logical_size) };
    }
    is_set.give(true)
}

pub fn MPI_Abi_set_fortran_booleans(_logical_size: usize, _truth: Address, _falsehood: Address) -> Result {
    fail!(Abi, "Fortran's .TRUE. and .FALSE. are already set, to those of gfortran")
}
