//! The Fortran bindings: `mpif.h`, the `mpi` and `mpi_f08` modules, and `libmpifort`.
//!
//! The modules hold only constants and interfaces. Each procedure is a C function, generated here,
//! that converts its arguments and calls the C library.

mod aliases;
mod constants;
mod entries;
mod interfaces;
mod types;

use crate::{is_stale, link, run, write};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use table::{Function, Kind, Parameter};

pub const SONAME: &str = "libmpifort.so.12";
pub const INCLUDES: [&str; 3] = ["mpif.h", "mpi.mod", "mpi_f08.mod"];

/// The other `mpi_f08`, within the build's folder, and the folder that it is installed in.
pub const FOR_COMPONENTS: (&str, &str) = ("components/mpi_f08.mod", "include/components");
/// Each procedure has a profiling name too.
const PREFIXES: [&str; 2] = ["", "P"];

/// The two conventions for a procedure.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// `mpif.h` and the `mpi` module.
    Classic,
    F08,
}

/// A function as Fortran sees it in one style.
struct Procedure {
    function: Function,
    style: Style,
}

impl Procedure {
    fn all(style: Style) -> impl Iterator<Item = Self> {
        table::functions().into_iter().map(move |function| Self { function, style }).filter(Self::exists)
    }

    fn exists(&self) -> bool {
        let function = &self.function;
        function.in_fortran
            && match self.style {
                Style::Classic => !function.is_large(),
                Style::F08 => {
                    !self.has_narrow_addresses()
                        && function.name != "MPI_Attr_delete"
                        && function.name != "MPI_Keyval_free"
                }
            }
    }

    /// MPI-1's functions hold addresses and attributes in a default `INTEGER`.
    fn has_narrow_addresses(&self) -> bool {
        self.function.chapter == "removed"
            || ["MPI_Attr_get", "MPI_Attr_put", "MPI_Keyval_create"].contains(&self.function.name.as_str())
    }

    /// Fortran has no `argc` and `argv` to pass.
    fn omits(&self, parameter: &Parameter) -> bool {
        ["argc", "argv"].contains(&parameter.name) && self.function.name != "MPI_Comm_spawn"
    }

    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.function.parameters.iter().filter(|parameter| !self.omits(parameter))
    }

    fn has_ierror(&self) -> bool {
        self.function.returns.is_none() && !self.function.returns_void && !self.function.is_variadic
    }

    fn has_buffer(&self) -> bool {
        self.parameters().any(|parameter| parameter.kind == Kind::Buffer)
    }

    /// Whether it takes a buffer as a descriptor, and may use that memory after it has returned.
    fn keeps_array(&self) -> bool {
        let function = &self.function;
        let lasts = function.chapter == "one-sided"
            || ["_begin", "_end", "ttach", "Get_address"].iter().any(|part| function.name.contains(part))
            || function.parameters.iter().any(|parameter| parameter.kind == Kind::Handle("Request"));
        self.style == Style::F08 && self.has_buffer() && lasts
    }

    /// The standard's specific name, from which the symbol is made.
    fn specific(&self) -> String {
        let suffix = match self.style {
            Style::Classic => "",
            Style::F08 if self.has_buffer() => "_f08ts",
            Style::F08 => "_f08",
        };
        self.function.name.clone() + suffix
    }
}

/// gfortran's symbol for an external procedure.
fn symbol(name: &str) -> String {
    name.to_lowercase() + "_"
}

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
