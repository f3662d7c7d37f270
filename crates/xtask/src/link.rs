//! Turns an ABI's static library into the shared one, with exactly the symbols of the table.

use crate::steps::{is_stale, run, write};
use crate::target;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use table::{Abi, Function, Value};

/// The symbols are unversioned, as MPICH's are. The patterns match only what the ABI crates define.
const EXPORTS: &str =
    "{ global: MPI_*; PMPI_*; MPIX_*; PMPIX_*; MPIR_*; MPII_*; OMPI_*; ompi_*; campion_*; local: *; };\n";

/// Open MPI 4 has the persistent collectives under `MPIX_`.
pub fn was_extension(function: &Function) -> bool {
    ["collectives", "topologies"].contains(&function.chapter) && function.name.ends_with("_init")
}

/// The names that Open MPI has of its own, each with the symbol that it stands for.
fn open_mpi_aliases() -> Vec<(String, String)> {
    let mut aliases = vec![("ompi_op_set_cxx_callback".into(), "PMPII_Op_set_cxx".into())];
    for name in table::functions().into_iter().filter(was_extension).map(|it| it.name) {
        aliases.extend(["MPIX", "PMPIX"].map(|prefix| (name.replace("MPI", prefix), format!("P{name}"))));
    }
    for constant in table::constants() {
        if let Value::Function(name) = constant.value(Abi::OpenMpi) {
            let original =
                ["COMM_", "TYPE_", "WIN_"].iter().fold(name.to_owned(), |it, kind| it.replace(kind, ""));
            aliases.extend((original != name).then(|| (name.into(), original)));
        }
    }
    aliases
}

/// A linker script that gives each `PMPI_` function its `MPI_` name too, for a profiler to replace.
fn aliases(abi: Abi) -> String {
    let functions = table::functions().into_iter().filter(|function| function.is_in(abi));
    let own = functions.map(|function| (function.name.clone(), format!("P{}", function.name)));
    let aliases = own.chain(if abi == Abi::OpenMpi { open_mpi_aliases() } else { Vec::new() });
    let lines = aliases.map(|(name, original)| format!("EXTERN({original})\n{name} = {original};\n"));
    lines.chain(["EXTERN(campion_attributes_in)\n".into()]).collect()
}

pub fn c_compiler() -> Command {
    Command::new(target::c_compiler())
}

/// Links the library in `folder`, where cargo has put the static one.
pub fn shared_library(abi: Abi, folder: &Path) -> Result<PathBuf> {
    let archive = folder.join(format!("libcampion_abi_{}.a", abi.name()));
    let (script, exports) = (folder.join(format!("{}.ld", abi.name())), folder.join("exports.map"));
    write(&script, &aliases(abi))?;
    write(&exports, EXPORTS)?;
    let library = folder.join(abi.soname());
    if is_stale(&library, &[&archive, &script, &exports]) {
        // An interrupted link must not leave something that looks up to date.
        let fresh = library.with_extension("new");
        run(c_compiler()
            .args(["-shared", "-static-libgcc", "-o"])
            .args([&fresh, &script, &archive])
            .args(["-Xlinker", "--version-script", "-Xlinker"])
            .arg(&exports)
            .arg(format!("-Wl,-soname,{}", abi.soname()))
            // Never unloaded, since threads and exit handlers may still run its code.
            .arg("-Wl,--gc-sections,--as-needed,--no-undefined,--strip-debug,-z,nodelete,-z,noexecstack")
            .args(["-lpthread", "-ldl", "-lrt", "-lm"]))?;
        std::fs::rename(fresh, &library)?;
    }
    Ok(library)
}

/// Links a library in `folder` that has only its name, and perhaps loads `needed` from beside itself.
pub fn empty_library(soname: &str, needed: Option<&Path>, folder: &Path) -> Result<PathBuf> {
    let library = folder.join(soname);
    if is_stale(&library, &[]) {
        run(c_compiler()
            .args(["-shared", "-nostdlib", "-o"])
            .arg(&library)
            .arg(format!(
                "-Wl,-soname,{soname},-rpath,$ORIGIN,--disable-new-dtags,--no-as-needed,-z,noexecstack"
            ))
            .args(needed)
            .args(["-x", "c", "/dev/null"]))?;
    }
    Ok(library)
}
