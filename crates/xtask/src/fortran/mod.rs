//! The Fortran bindings: `mpif.h`, the `mpi` and `mpi_f08` modules, `libmpifort`, and Open MPI's libraries.
//!
//! The modules hold only constants and interfaces. Each procedure is a C function, generated here,
//! that converts its arguments and calls the C library.

mod aliases;
mod constants;
mod entries;
mod interfaces;
mod procedure;
mod types;

use crate::steps::{is_stale, run, write};
use crate::{link, target};
use anyhow::Result;
use procedure::{Procedure, Style};
use std::path::{Path, PathBuf};
use std::process::Command;
use table::Abi;

pub const SONAME: &str = "libmpifort.so.12";
/// It has all of Open MPI's Fortran symbols, so the libraries of that ABI's modules only name it.
const OPEN_MPI_SONAME: &str = "libmpi_mpifh.so.40";
pub const OPEN_MPI_MODULES: [&str; 2] = ["libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"];
pub const INCLUDES: [&str; 6] =
    ["mpif.h", "mpif-ext.h", "mpi.mod", "mpi_ext.mod", "mpi_f08.mod", "mpi_f08_ext.mod"];

/// The other `mpi_f08`, within the build's folder, and the folder that it is installed in.
pub const FOR_COMPONENTS: (&str, &str) = ("components/mpi_f08.mod", "include/components");

/// What the wrappers run, on the machine that they are for.
pub fn wrapped_compiler() -> String {
    if target::is_foreign() { "gfortran".into() } else { target::fortran_compiler() }
}

/// The bindings rely on gfortran's symbol names, module files and array descriptors.
pub fn has_compiler() -> bool {
    Command::new(target::fortran_compiler())
        .arg("--version")
        .output()
        .is_ok_and(|output| output.stdout.starts_with(b"GNU Fortran"))
}

/// What the compiler wrappers do before they compile Fortran.
pub fn wrapper_prelude() -> String {
    let lasting =
        Procedure::all(Abi::Mpich, Style::F08).filter(|it| it.keeps_array() && !it.function.is_large());
    let names: Vec<_> = lasting.map(|it| it.function.name.to_lowercase()).collect();
    include_str!("../../templates/fortran_prelude.sh").replace("@LASTING@", &names.join("|"))
}

/// Fills in what the modules of both ABIs have.
fn with_handles(template: &str) -> String {
    template
        .replace("@HANDLE_TYPES@", &types::declarations())
        .replace("@HANDLE_PROCEDURES@", &types::procedures())
}

const EXTENSIONS: &str = include_str!("../../fortran/mpif-ext.h");

/// Where programs written for Open MPI look for the calls that survive a death.
fn extension_modules() -> String {
    let calls =
        table::functions().into_iter().filter(|it| it.in_fortran && it.name.starts_with("MPIX_Comm_"));
    let calls = calls.flat_map(|it| procedure::PREFIXES.map(|prefix| format!("{prefix}{}", it.name)));
    let names: Vec<_> = calls.chain(constants::RECOVERY.map(|(name, _)| name.to_owned())).collect();
    let module =
        |base| format!("module {base}_ext\nuse {base}, only: {}\n{EXTENSIONS}end module\n", names.join(", "));
    ["mpi", "mpi_f08"].map(module).concat()
}

/// The files that only one ABI has. Open MPI's has no interfaces, since its programs come compiled.
fn own_sources(abi: Abi) -> Vec<(&'static str, String)> {
    if abi == Abi::OpenMpi {
        let modules = with_handles(include_str!("../../fortran/types_openmpi.f90"));
        return vec![
            ("modules.f90", modules.replace("@HANDLES@", &constants::for_open_mpi())),
            ("blocks_openmpi.h", include_str!("../../fortran/blocks_openmpi.h").into()),
        ];
    }
    let common = with_handles(include_str!("../../fortran/modules.f90"))
        .replace("@F08_CONSTANTS@", &constants::for_f08())
        .replace("@CONSTANTS@", &constants::classic());
    let modules = |is_bound, classic: &str| {
        common
            .replace("@F08_INTERFACES@", &interfaces::all(Style::F08, is_bound))
            .replace("@INTERFACES@", classic)
    };
    vec![
        ("modules.f90", modules(false, &interfaces::all(Style::Classic, false)) + &extension_modules()),
        ("components/modules.f90", modules(true, "")),
        ("blocks_mpich.h", include_str!("../../fortran/blocks_mpich.h").into()),
        ("mpif.h", constants::include_file()),
        ("mpif-ext.h", EXTENSIONS.into()),
    ]
}

/// Builds an ABI's library in `folder`, against the installed C library under `prefix`. MPICH's has [`INCLUDES`].
pub fn build(abi: Abi, folder: &Path, prefix: &Path, is_optimised: bool) -> Result<PathBuf> {
    let (entries, aliases) = entries::all(abi);
    let shared = [
        ("entries.c", &*entries),
        ("arguments.c", include_str!("../../fortran/arguments.c")),
        ("sentinels.c", include_str!("../../fortran/sentinels.c")),
        ("arrays.h", include_str!("../../fortran/arrays.h")),
        ("callbacks.c", include_str!("../../fortran/callbacks.c")),
        ("runtime.h", include_str!("../../fortran/runtime.h")),
        ("aliases.ld", &aliases::script(abi, aliases)),
    ];
    let mut sources = Vec::new();
    for (name, text) in own_sources(abi).into_iter().chain(shared.map(|(name, text)| (name, text.into()))) {
        write(&folder.join(name), &text)?;
        sources.push(folder.join(name));
    }

    let soname = if abi == Abi::OpenMpi { OPEN_MPI_SONAME } else { SONAME };
    let library = folder.join(soname);
    if is_stale(&library, &sources.iter().map(PathBuf::as_path).collect::<Vec<_>>()) {
        let (prefix, level) = (prefix.canonicalize()?, if is_optimised { "-O1" } else { "-O0" });
        for folder in sources.iter().filter(|it| it.ends_with("modules.f90")).filter_map(|it| it.parent()) {
            let flags = [level, "-fPIC", "-ffree-line-length-none", "-c", "modules.f90"];
            run(Command::new(target::fortran_compiler()).current_dir(folder).args(flags))?;
        }
        run(link::c_compiler()
            .current_dir(folder)
            .args((abi == Abi::OpenMpi).then_some("-DMPIX_ABI_OPENMPI"))
            .args([level, "-fPIC", "-shared", "-o", soname, "-I"])
            .arg(prefix.join("include"))
            .args(["entries.c", "arguments.c", "sentinels.c", "callbacks.c", "modules.o", "aliases.ld"])
            .arg(prefix.join("lib").join(abi.soname()))
            .arg("-ldl")
            .arg(format!("-Wl,-soname,{soname},-rpath,$ORIGIN,--enable-new-dtags,--no-undefined")))?;
    }
    Ok(library)
}
