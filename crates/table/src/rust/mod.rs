//! The Rust code that build scripts make from the table.

mod constants;
mod exports;
mod traced;

use crate::Abi;
use crate::bodies::{self, Bodies};
use std::path::Path;

/// The build script of `capi`: the struct of constants, and the error classes.
pub fn build_constants() {
    println!("cargo::rerun-if-changed=build.rs");
    emit("constants.rs", &constants::declaration());
    emit("classes.rs", &constants::classes());
}

/// The build script of an ABI's crate: the constants' values, and an export for each function.
pub fn build_exports(abi: Abi) {
    println!("cargo::rerun-if-changed={}", bodies::folder().display());
    emit("exports.rs", &(exports::all(abi, &Bodies::find()) + &constants::definition(abi)));
}

fn emit(name: &str, code: &str) {
    let folder = std::env::var_os("OUT_DIR").expect("cargo runs build scripts");
    std::fs::write(Path::new(&folder).join(name), code).expect("cargo's output folder is writable");
}
