//! `libmpi_abi.so.1`: the standard ABI of MPI 5.0. Every handle is as wide as a pointer.

/// A status holds source, tag and error, and then five words of ours.
const STATUS_SIZE_WORD: usize = 3;

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
