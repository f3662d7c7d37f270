//! The variables by which `mpiexec` keeps another MPI library from making each rank a job of one.

use std::ffi::{CString, OsStr};
use std::os::fd::RawFd;

/// A library of MPICH's family greets its launcher on this descriptor, and so gives itself away.
pub const DESCRIPTOR: &str = "PMI_FD";

/// Open MPI looks for this component as it starts, and stops with its name. No job script chooses a timer.
pub const COMPONENT: (&str, &str) = (
    "OMPI_MCA_timer",
    "This program has started an Open MPI that Campion's mpiexec could not stand in for (as when it is \
     linked statically or older than release 3); rebuild it with Campion's mpicc",
);

/// Spelt with zeros in front, as no real launcher does.
pub fn descriptor_value(descriptor: RawFd) -> String {
    format!("00{descriptor}")
}

pub fn is_decoy(name: &str, value: &OsStr) -> bool {
    (name == DESCRIPTOR && value.as_encoded_bytes().starts_with(b"00"))
        || (name == COMPONENT.0 && value == COMPONENT.1)
}

/// A rank's own children are meant to be jobs of one, on any library. The variables are renamed where they
/// stand, since removing them would move others under a thread that reads the environment.
pub(crate) fn disarm() {
    for name in [DESCRIPTOR, COMPONENT.0] {
        if std::env::var_os(name).is_some_and(|value| is_decoy(name, &value)) {
            let name = CString::new(name).expect("the name has no NUL");
            // SAFETY: a value follows its name and a sign, in memory that exec or setenv made writable.
            unsafe {
                let value = libc::getenv(name.as_ptr());
                if !value.is_null() {
                    value.sub(2).write(b'_' as libc::c_char);
                }
            }
        }
    }
}
