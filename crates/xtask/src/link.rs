//! Turns an ABI's static library into the shared one, with exactly the symbols of the table.

use crate::steps::{is_stale, run, write};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use table::Abi;

pub fn soname(abi: Abi) -> &'static str {
    match abi {
        Abi::Mpich => "libmpi.so.12",
        Abi::Standard => "libmpi_abi.so.1",
    }
}

/// The symbols are unversioned, as MPICH's are. The patterns match only what the ABI crates define.
const EXPORTS: &str = "{ global: MPI_*; PMPI_*; MPIX_*; PMPIX_*; MPIR_*; MPII_*; campion_*; local: *; };\n";

/// A linker script that gives each `PMPI_` function its `MPI_` name too, for a profiler to replace.
fn aliases(abi: Abi) -> String {
    let functions = table::functions().into_iter().filter(|function| function.is_in(abi));
    let aliases = functions.map(|function| format!("EXTERN(P{0})\n{0} = P{0};\n", function.name));
    aliases.chain(["EXTERN(campion_attributes_in)\n".into()]).collect()
}

pub fn c_compiler() -> Command {
    Command::new(std::env::var_os("CC").unwrap_or_else(|| "cc".into()))
}

/// Links the library in `folder`, where cargo has put the static one.
pub fn shared_library(abi: Abi, folder: &Path) -> Result<PathBuf> {
    let archive = folder.join(format!("libcampion_abi_{}.a", abi.name()));
    let (script, exports) = (folder.join(format!("{}.ld", abi.name())), folder.join("exports.map"));
    write(&script, &aliases(abi))?;
    write(&exports, EXPORTS)?;
    let library = folder.join(soname(abi));
    if is_stale(&library, &[&archive, &script, &exports]) {
        // An interrupted link must not leave something that looks up to date.
        let fresh = library.with_extension("new");
        run(c_compiler()
            .args(["-shared", "-static-libgcc", "-o"])
            .args([&fresh, &script, &archive])
            .args(["-Xlinker", "--version-script", "-Xlinker"])
            .arg(&exports)
            .arg(format!("-Wl,-soname,{}", soname(abi)))
            // Never unloaded, since threads and exit handlers may still run its code.
            .arg("-Wl,--gc-sections,--as-needed,--no-undefined,--strip-debug,-z,nodelete,-z,noexecstack")
            .args(["-lpthread", "-ldl", "-lrt", "-lm"]))?;
        std::fs::rename(fresh, &library)?;
    }
    Ok(library)
}
