//! Safe wrappers for the few system calls and special instructions that Campion needs.

pub mod cache;
pub mod fortran;
pub mod futex;
pub mod handover;
pub mod idle;
mod mapping;
pub mod memory;
pub mod numa;
pub mod remote_memory;
pub mod sanitizer;
mod shared_memory;
mod silence;
mod span;
pub mod thread;
pub mod valgrind;

pub use mapping::Mapping;
pub use shared_memory::{SharedMemory, fits_in_a_file, memfd};
pub use silence::Silence;
pub use span::{Span, Spans, window};

/// Tells the compiler to keep the branch that calls it out of the usual path.
#[cold]
#[inline]
pub fn rarely() {}

/// Turns a system call's negative result into the error in `errno`.
fn checked<T: Default + PartialOrd>(result: T) -> std::io::Result<T> {
    if result < T::default() { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}

/// Makes a system call again for as long as signals interrupt it.
pub fn retried(mut call: impl FnMut() -> isize) -> std::io::Result<usize> {
    loop {
        match checked(call()) {
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            result => return result.map(isize::unsigned_abs),
        }
    }
}

/// Up to 256 bytes from the kernel's generator.
pub fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    rustix::rand::getrandom(&mut bytes[..], rustix::rand::GetRandomFlags::empty())?;
    Ok(bytes)
}
