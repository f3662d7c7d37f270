//! The Fortran bindings: `mpif.h`, the `mpi` and `mpi_f08` modules, and `libmpifort`.
//!
//! The modules hold only constants and interfaces. Each procedure is a C function, generated here,
//! that converts its arguments and calls the C library.

mod aliases;
mod constants;
mod entries;
mod interfaces;
mod procedure;
mod types;

use crate::link;
use crate::steps::{is_stale, run, write};
use anyhow::Result;
use procedure::{Procedure, Style};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const SONAME: &str = "libmpifort.so.12";
pub const INCLUDES: [&str; 3] = ["mpif.h", "mpi.mod", "mpi_f08.mod"];

/// The other `mpi_f08`, within the build's folder, and the folder that it is installed in.
pub const FOR_COMPONENTS: (&str, &str) = ("components/mpi_f08.mod", "include/components");

pub fn compiler() -> String {
    std::env::var("FC").unwrap_or_else(|_| "gfortran".into())
}

/// The bindings rely on gfortran's symbol names, module files and array descriptors.
pub fn has_compiler() -> bool {
    Command::new(compiler())
        .arg("--version")
        .output()
        .is_ok_and(|output| output.stdout.starts_with(b"GNU Fortran"))
}

/// What the compiler wrappers do before they compile Fortran.
pub fn wrapper_prelude() -> String {
    let lasting = Procedure::all(Style::F08).filter(|it| it.keeps_array() && !it.function.is_large());
    let names: Vec<_> = lasting.map(|it| it.function.name.to_lowercase()).collect();
    include_str!("../../templates/fortran_prelude.sh").replace("@LASTING@", &names.join("|"))
}

/// Builds the library and [`INCLUDES`] in `folder`, against the installed C library under `prefix`.
pub fn build(folder: &Path, prefix: &Path, is_optimised: bool) -> Result<PathBuf> {
    let common = include_str!("../../fortran/modules.f90")
        .replace("@HANDLE_TYPES@", &types::declarations())
        .replace("@HANDLE_PROCEDURES@", &types::procedures())
        .replace("@F08_CONSTANTS@", &constants::for_f08())
        .replace("@CONSTANTS@", &constants::classic());
    let modules = |is_bound, classic: &str| {
        common
            .replace("@F08_INTERFACES@", &interfaces::all(Style::F08, is_bound))
            .replace("@INTERFACES@", classic)
    };
    let (entries, aliases) = entries::all();
    let files = [
        ("modules.f90", &*modules(false, &interfaces::all(Style::Classic, false))),
        ("components/modules.f90", &modules(true, "")),
        ("entries.c", &entries),
        ("arguments.c", include_str!("../../fortran/arguments.c")),
        ("sentinels.c", include_str!("../../fortran/sentinels.c")),
        ("arrays.h", include_str!("../../fortran/arrays.h")),
        ("callbacks.c", include_str!("../../fortran/callbacks.c")),
        ("runtime.h", include_str!("../../fortran/runtime.h")),
        ("aliases.ld", &aliases::script(aliases)),
        ("mpif.h", &constants::include_file()),
    ];
    let mut sources = Vec::new();
    for (name, text) in files {
        write(&folder.join(name), text)?;
        sources.push(folder.join(name));
    }

    let library = folder.join(SONAME);
    if is_stale(&library, &sources.iter().map(PathBuf::as_path).collect::<Vec<_>>()) {
        let (prefix, level) = (prefix.canonicalize()?, if is_optimised { "-O1" } else { "-O0" });
        for folder in [folder, &folder.join("components")] {
            let flags = [level, "-fPIC", "-ffree-line-length-none", "-c", "modules.f90"];
            run(Command::new(compiler()).current_dir(folder).args(flags))?;
        }
        run(link::c_compiler()
            .current_dir(folder)
            .args([level, "-fPIC", "-shared", "-o", SONAME, "-I"])
            .arg(prefix.join("include"))
            .args(["entries.c", "arguments.c", "sentinels.c", "callbacks.c", "modules.o", "aliases.ld"])
            .arg(prefix.join("lib/libmpi.so"))
            .arg("-ldl")
            .arg(format!("-Wl,-soname,{SONAME},-rpath,$ORIGIN,--enable-new-dtags,--no-undefined")))?;
    }
    Ok(library)
}
