//! Builds the libraries and commands, and lays out the installed tree.

use crate::steps::{VERSION, is_stale, run, workspace, write};
use crate::{c, cxx, fortran, link, loader, target};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use table::Abi;

pub struct Install {
    prefix: PathBuf,
    profile: String,
    abis: Vec<Abi>,
    has_fortran: bool,
    /// Where cargo puts what it builds.
    built: PathBuf,
}

/// The flags that a language and ABI need, and the commands and packages that supply them.
struct Toolchain {
    wrappers: &'static [(&'static str, &'static str, &'static str)],
    packages: &'static [&'static str],
    flags: &'static str,
    libraries: &'static str,
    /// What its wrappers do before they run the compiler.
    prelude: fn() -> String,
}

const MPICH: Toolchain = Toolchain {
    wrappers: &[("mpicc", "CC", "cc"), ("mpicxx", "CXX", "c++"), ("mpic++", "CXX", "c++")],
    packages: &["campion", "mpi", "mpi-c", "mpi-cxx", "mpich", "ompi", "ompi-c", "ompi-cxx"],
    flags: "",
    libraries: "-lmpi",
    prelude: String::new,
};

const STANDARD: Toolchain = Toolchain {
    wrappers: &[("mpicc_abi", "CC", "cc"), ("mpicxx_abi", "CXX", "c++")],
    packages: &["mpi_abi"],
    flags: "-DMPI_ABI",
    libraries: "-lmpi_abi",
    prelude: String::new,
};

const OPEN_MPI: Toolchain = Toolchain {
    wrappers: &[("mpicc_openmpi", "CC", "cc"), ("mpicxx_openmpi", "CXX", "c++")],
    packages: &["mpi_openmpi"],
    flags: "-DMPIX_ABI_OPENMPI",
    libraries: "-l:libmpi.so.40",
    prelude: String::new,
};

const FORTRAN: Toolchain = Toolchain {
    wrappers: &[("mpifort", "FC", "@FC@"), ("mpif90", "F90", "@FC@"), ("mpif77", "F77", "@FC@")],
    packages: &["mpi-fort", "ompi-fort"],
    // With mpif.h, one procedure is called with buffers of many types.
    flags: "-fallow-argument-mismatch",
    libraries: "-lmpifort -lmpi",
    prelude: fortran::wrapper_prelude,
};

impl Install {
    pub fn new(prefix: &str, profile: &str, abis: &str) -> Result<Self> {
        let named = |name: &str| {
            Abi::named(name).with_context(|| {
                format!("ABIS has {name:?}; set it to mpich,standard,openmpi,fortran or a part of that")
            })
        };
        ensure!(!prefix.is_empty(), "PREFIX is empty; set it to the folder to install in");
        let mut built =
            std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| workspace().join("target"), PathBuf::from);
        built.extend(target::triple());
        Ok(Self {
            prefix: prefix.into(),
            profile: profile.to_owned(),
            has_fortran: abis.contains("fortran"),
            abis: abis
                .split([',', ' '])
                .filter(|name| *name != "fortran")
                .map(named)
                .collect::<Result<_>>()?,
            built: built.join(if profile == "dev" { "debug" } else { profile }),
        })
    }

    pub fn run(&self) -> Result<()> {
        let has_launcher = workspace().join("crates/mpiexec").exists();
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo
            .args(["build", "--profile", &self.profile, "--manifest-path"])
            .arg(workspace().join("Cargo.toml"));
        if let Some(triple) = target::triple() {
            let linker = format!("target.{triple}.linker={:?}", target::c_compiler());
            cargo.args(["--target", &triple, "--config", &linker]);
        }
        cargo.args(has_launcher.then_some("-pcampion-mpiexec"));
        run(cargo.args(self.abis.iter().map(|abi| format!("-pcampion-abi-{}", abi.name()))))?;

        for folder in ["bin", "include", "lib"].map(|folder| self.prefix.join(folder)) {
            let remedy =
                || format!("cannot make {}; set PREFIX to a folder that you can write", folder.display());
            fs::create_dir_all(&folder).with_context(remedy)?;
        }
        if has_launcher {
            self.copy(&self.built.join("mpiexec"), "bin")?;
            self.copy(&self.built.join("campion"), "bin")?;
            self.alias("bin", "mpiexec", &["mpirun"])?;
            self.manuals()?;
            for (platform, module) in loader::build(&self.built.join("loader"))? {
                let folder = format!("lib/campion/{platform}");
                fs::create_dir_all(self.prefix.join(&folder))?;
                self.copy(&module, &folder)?;
            }
        }
        write(&self.prefix.join("include/mpi.h"), &c::header(Abi::Mpich))?;
        write(&self.prefix.join("include/mpi_abi.h"), &c::header(Abi::Standard))?;
        write(&self.prefix.join("include/mpi_openmpi.h"), &c::header(Abi::OpenMpi))?;
        write(&self.prefix.join("include/mpi-ext.h"), include_str!("../templates/mpi-ext.h"))?;
        write(&self.prefix.join("include/campion_pool.h"), &c::pool_header())?;
        self.python("python/campion")?;
        for &abi in &self.abis {
            self.copy(&link::shared_library(abi, &self.built)?, "lib")?;
            let (aliases, toolchain): (&[_], _) = match abi {
                Abi::Mpich => (&["libmpi.so", "libmpich.so", "libmpich.so.12"], MPICH),
                Abi::Standard => (&["libmpi_abi.so"], STANDARD),
                Abi::OpenMpi => (&[], OPEN_MPI),
            };
            self.alias("lib", abi.soname(), aliases)?;
            self.toolchain(&toolchain)?;
        }
        let has_fortran = self.has_fortran && fortran::has_compiler();
        if self.has_fortran && !has_fortran {
            eprintln!(
                "Left out mpifort, mpif.h, the Fortran modules and their libraries: install gfortran, or name it in FC."
            );
        }
        if has_fortran && self.abis.contains(&Abi::Mpich) {
            self.fortran()?;
        }
        if self.abis.contains(&Abi::OpenMpi) {
            self.beside_open_mpi(has_fortran)?;
        }
        Ok(())
    }

    /// The other libraries that programs built for Open MPI load.
    fn beside_open_mpi(&self, has_fortran: bool) -> Result<()> {
        let folder = self.built.join("openmpi");
        fs::create_dir_all(&folder)?;
        // Apart, since Open MPI's own commands need the real ones.
        let apart = "lib/campion/stand-ins";
        fs::create_dir_all(self.prefix.join(apart))?;
        for name in ["libopen-pal.so.40", "libopen-pal.so.80", "libopen-rte.so.40"] {
            self.copy(&link::empty_library(name, None, &folder)?, apart)?;
        }
        if cxx::has_compiler() {
            self.copy(&cxx::build(&folder, &self.prefix)?, "lib")?;
        } else {
            eprintln!(
                "Left out libmpi_cxx, for C++ programs built for Open MPI 4: install g++, or name it in CXX."
            );
        }
        if has_fortran {
            let library = fortran::build(Abi::OpenMpi, &folder, &self.prefix, self.profile != "dev")?;
            self.copy(&library, "lib")?;
            for name in fortran::OPEN_MPI_MODULES {
                self.copy(&link::empty_library(name, Some(&library), &folder)?, "lib")?;
            }
        }
        Ok(())
    }

    fn fortran(&self) -> Result<()> {
        let folder = self.built.join("fortran");
        self.copy(&fortran::build(Abi::Mpich, &folder, &self.prefix, self.profile != "dev")?, "lib")?;
        self.alias("lib", fortran::SONAME, &["libmpifort.so", "libmpichfort.so", "libmpichfort.so.12"])?;
        fortran::INCLUDES.iter().try_for_each(|name| self.copy(&folder.join(name), "include"))?;
        let (module, place) = fortran::FOR_COMPONENTS;
        fs::create_dir_all(self.prefix.join(place))?;
        self.copy(&folder.join(module), place)?;
        self.toolchain(&FORTRAN)?;
        Ok(())
    }

    /// A folder of the Python package, and those in it.
    fn python(&self, folder: &str) -> Result<()> {
        let place = format!("lib/{folder}");
        fs::create_dir_all(self.prefix.join(&place))?;
        for entry in workspace().join(folder).read_dir()? {
            let entry = entry?;
            match entry.file_name().to_string_lossy() {
                name if name == "__pycache__" => {}
                name if entry.path().is_dir() => self.python(&format!("{folder}/{name}"))?,
                _ => self.copy(&entry.path(), &place)?,
            }
        }
        Ok(())
    }

    /// Manual pages and completion scripts, which `campion` writes from its own tables.
    fn manuals(&self) -> Result<()> {
        if target::is_foreign() {
            eprintln!(
                "Left out the manual pages and completions: `campion` writes them, and cannot run here."
            );
            return Ok(());
        }
        for (arguments, file) in [
            (["manual", "mpiexec"], "man/man1/mpiexec.1"),
            (["manual", "campion"], "man/man1/campion.1"),
            (["completion", "bash"], "bash-completion/completions/campion"),
            (["completion", "zsh"], "zsh/site-functions/_campion"),
            (["completion", "fish"], "fish/vendor_conf.d/campion.fish"),
        ] {
            let output = Command::new(self.built.join("campion")).args(arguments).output()?;
            ensure!(output.status.success(), "campion {} failed", arguments.join(" "));
            write(&self.prefix.join("share").join(file), &String::from_utf8(output.stdout)?)?;
        }
        self.alias("share/man/man1", "mpiexec.1", &["mpirun.1"])?;
        self.alias("share/bash-completion/completions", "campion", &["mpiexec", "mpirun"])
    }

    /// Replaces the file rather than writing into it, since running programs may have it mapped.
    fn copy(&self, source: &Path, folder: &str) -> Result<()> {
        let target = self.prefix.join(folder).join(source.file_name().context("a file has a name")?);
        let size = |path: &Path| path.metadata().map(|file| file.len()).ok();
        if is_stale(&target, &[source]) || size(source) != size(&target) {
            let fresh = target.with_extension("new");
            let copied = fs::copy(source, &fresh).and_then(|_| fs::rename(&fresh, &target));
            copied.with_context(|| format!("cannot copy {} to {}", source.display(), target.display()))?;
        }
        Ok(())
    }

    fn alias(&self, folder: &str, original: &str, aliases: &[&str]) -> Result<()> {
        for path in aliases.iter().map(|alias| self.prefix.join(folder).join(alias)) {
            if !fs::read_link(&path).is_ok_and(|old| old == Path::new(original)) {
                let fresh = path.with_extension("new");
                let linked = symlink(original, &fresh).and_then(|()| fs::rename(&fresh, &path));
                linked.with_context(|| format!("cannot make the link {}", path.display()))?;
            }
        }
        Ok(())
    }

    fn toolchain(&self, toolchain: &Toolchain) -> Result<()> {
        let fill = |template: &str| {
            template
                .replace("@VERSION@", VERSION)
                .replace("@FLAGS@", toolchain.flags)
                .replace("@LIBRARIES@", toolchain.libraries)
        };
        for (name, variable, compiler) in toolchain.wrappers {
            let script = fill(include_str!("../templates/wrapper.sh"));
            let path = self.prefix.join("bin").join(name);
            write(
                &path,
                &script
                    .replace("@PRELUDE@", &(toolchain.prelude)())
                    .replace("@VARIABLE@", variable)
                    .replace("@COMPILER@", &compiler.replace("@FC@", &fortran::wrapped_compiler())),
            )?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
        }
        for &name in toolchain.packages {
            // Builds that ask for an MPI by any other name compare its version with the standard's or the others'.
            let version = if name == "campion" { VERSION } else { "5.0.0" };
            write(
                &self.prefix.join(format!("lib/pkgconfig/{name}.pc")),
                &fill(&include_str!("../templates/package.pc").replace("@VERSION@", version)),
            )?;
        }
        Ok(())
    }
}
