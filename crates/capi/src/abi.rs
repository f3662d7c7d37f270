//! The ABI that this library is linked for.
//!
//! The choice is made by the linker and not by a type parameter, so the bodies are compiled once
//! for both libraries. Link-time optimisation still folds each constant into the code that reads it.

use crate::handles::{Handle, Kind};
use std::ffi::c_int;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

// SAFETY: each ABI crate defines this symbol as an immutable `Abi`, and a library holds one of them.
unsafe extern "Rust" {
    /// Every constant under its C name: `ABI.MPI_ANY_SOURCE`, `ABI.MPI_COMM_WORLD`.
    #[link_name = "CAMPION_LINKED_ABI"]
    pub safe static ABI: Abi;
}
