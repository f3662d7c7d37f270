//! The body of each function of MPI's C interface, written once for all ABIs and both count widths.
//!
//! A body is a `pub fn` with the C function's name, in a public module. The ABI crates find it and
//! generate its exports. `docs/contributing/c-interface.md` says how to write one.
#![allow(non_snake_case, clippy::too_many_arguments)]

// What all chapters share.
pub mod abi;
mod addresses;
mod allocator;
pub mod args;
pub mod attention;
pub mod attributes;
pub mod cxx;
pub mod errors;
pub mod fortran;
pub mod handles;
pub mod names;
pub mod tracing;

// The chapters of the standard.
mod attached;
mod check;
pub mod collectives;
pub mod comm;
pub mod completion;
mod convention;
pub mod datatypes;
pub mod dynamic;
pub mod environment;
pub mod error_codes;
pub mod files;
pub mod group;
pub mod handlers;
pub mod info;
pub mod languages;
pub mod lifecycle;
pub mod operations;
pub mod p2p;
pub mod pool;
pub mod process;
pub mod requests;
pub mod route;
pub mod session;
pub mod tools;
pub mod topologies;
pub mod windows;

pub use abi::{ABI, Handle};
pub use errors::{Class, Error, Result};
pub use hazards::windows::converse;

/// What nearly every body uses.
pub(crate) mod prelude {
    pub use crate::abi::{Family, Kind};
    pub use crate::args::*;
    pub(crate) use crate::errors::fail;
    pub use crate::handles::{Object, Ref, Table};
    pub use crate::{ABI, Class, Error, Handle, Result};
    pub use std::ffi::c_int;
}

/// Locks a mutex. A panic ends the process, so none is ever poisoned.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
