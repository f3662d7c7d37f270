//! `libmpi_cxx.so.40`, which C++ programs that were built for Open MPI 4 load.

use crate::steps::{is_stale, run, write};
use crate::target;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use table::Abi;

const SONAME: &str = "libmpi_cxx.so.40";

fn compiler() -> Command {
    Command::new(target::cxx_compiler())
}

pub fn has_compiler() -> bool {
    compiler().arg("--version").output().is_ok_and(|output| output.status.success())
}

/// Builds it in `folder`, against the installed C library under `prefix`.
pub fn build(folder: &Path, prefix: &Path) -> Result<PathBuf> {
    let (source, library) = (folder.join("bindings.cpp"), folder.join(SONAME));
    write(&source, include_str!("../cxx/bindings.cpp"))?;
    if is_stale(&library, &[&source]) {
        run(compiler()
            .args([
                "-std=c++17",
                "-O1",
                "-fPIC",
                "-shared",
                "-fno-exceptions",
                "-fvisibility-inlines-hidden",
                "-o",
            ])
            .args([&library, &source])
            .arg("-I")
            .arg(prefix.join("include"))
            .arg(prefix.join("lib").join(Abi::OpenMpi.soname()))
            .arg(format!("-Wl,-soname,{SONAME},-rpath,$ORIGIN,--enable-new-dtags,--no-undefined")))?;
    }
    Ok(library)
}
