//! The machine that the build is for, and its compilers.

use std::env::{consts::ARCH, var};

/// The Makefile's `TARGET`, if that is set.
pub fn triple() -> Option<String> {
    var("XTASK_TARGET").ok().filter(|triple| !triple.is_empty())
}

pub fn processor() -> String {
    triple().and_then(|triple| Some(triple.split_once('-')?.0.into())).unwrap_or_else(|| ARCH.into())
}

/// Whether this machine cannot run what is built.
pub fn is_foreign() -> bool {
    processor() != ARCH
}

/// The compiler that `variable` names, or else this machine's, or else GNU's cross compiler.
fn compiler(variable: &str, native: &str, gnu: &str) -> String {
    let usual = || if is_foreign() { format!("{}-linux-gnu-{gnu}", processor()) } else { native.into() };
    var(variable).unwrap_or_else(|_| usual())
}

pub fn c_compiler() -> String {
    compiler("CC", "cc", "gcc")
}

pub fn cxx_compiler() -> String {
    compiler("CXX", "c++", "g++")
}

pub fn fortran_compiler() -> String {
    compiler("FC", "gfortran", "gfortran")
}
