//! Turns a program as the user named it into what this host will execute.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use bootstrap::control::{TICKET, Ticket};
use bootstrap::decoy;

use super::linkage;
use super::trouble::Trouble;
use crate::plan::{Program, is_named};
use crate::protocol::{Debugger, Start};
use crate::system::{Image, find_program};

type Environment = BTreeMap<OsString, OsString>;

/// Beside the ticket, the names under which scripts written for MPICH and Open MPI look for their place.
/// `OMPI_UNIVERSE_SIZE` is left out, since Open MPI's launcher would then refuse to run beneath a rank.
pub fn rank_variables(ticket: Ticket, size: usize, local_rank: usize, local_ranks: usize) -> Vec<String> {
    let places: [(&[&str], &dyn std::fmt::Display); 5] = [
        (&[TICKET], &ticket),
        (&["PMI_RANK", "OMPI_COMM_WORLD_RANK"], &ticket.member.rank),
        (&["PMI_SIZE", "OMPI_COMM_WORLD_SIZE"], &size),
        (&["MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK"], &local_rank),
        (&["MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"], &local_ranks),
    ];
    places.iter().flat_map(|(names, value)| names.iter().map(move |name| format!("{name}={value}"))).collect()
}

/// Under `LD_AUDIT` the libraries that a program starts with must fit into this, as jemalloc does.
const STATIC_TLS: &str = "glibc.rtld.optional_static_tls=4096";

pub struct Prepared {
    pub image: Image,
    pub path: PathBuf,
    /// Whether another MPI library could start beneath it, and make each rank a job of one.
    pub needs_decoy: bool,
}

pub fn prepare(start: &Start, program: &Program, host: &str) -> Result<Prepared, Trouble> {
    let folder = program.folder.as_deref().unwrap_or(Path::new("."));
    if !folder.is_dir() {
        let folder = folder.display();
        return Err(Trouble(1, format!("there is no folder {folder} on {host}; choose another with -wdir")));
    }
    let mut environment = environment(start, program, folder);
    let name = &program.command[0];
    let search = chain(program.search.as_deref(), environment.get(OsStr::new("PATH")));
    let Some(path) = find_program(name, &search, folder) else {
        let name = name.display();
        return Err(Trouble(
            127,
            format!("cannot run {name} on {host}: no such program; check its name and PATH"),
        ));
    };
    if let Some(libraries) = start.libraries.as_ref().filter(|_| start.redirect) {
        // Any argument may be the real program, behind a wrapper such as `env` or `numactl`.
        let find = |word: &OsStr| find_program(word, &search, folder);
        let shadowed = linkage::to_preload(&program.command, find, libraries)?;
        if !shadowed.is_empty() || !linkage::is_mpi_program(&path) {
            // The module stays out of what Valgrind runs.
            let is_valgrind =
                |word: &OsString| Path::new(word).file_stem().is_some_and(|stem| stem == "valgrind");
            let module =
                linkage::audit_module(libraries).filter(|_| !program.command.iter().any(is_valgrind));
            redirect(&mut environment, module, &shadowed)?;
        }
    }
    let alone = environment.get(OsStr::new(settings::ALONE.name));
    let is_alone = alone.is_some_and(|value| settings::is_on(&value.to_string_lossy()));
    let needs_decoy = start.world.placement.size() > 1 && !is_alone;
    if needs_decoy {
        environment.remove(OsStr::new(decoy::COMPONENT.0));
    }
    Ok(Prepared { image: Image::new(&path, &program.command, environment, folder)?, path, needs_decoy })
}

/// The program behind a debugger. That gets its path, since it would not search as [`prepare`] does.
pub fn prepare_debugger(
    start: &Start,
    program: &Program,
    path: &Path,
    debugger: &Debugger,
    host: &str,
) -> Result<Prepared, Trouble> {
    let words = debugger.command.iter().map(Into::into).chain([path.into()]);
    let command = words.chain(program.command[1..].iter().cloned()).collect();
    prepare(start, &Program { command, ..program.clone() }, host)
}

/// Has every process beneath a rank load Campion's libraries or, failing that, those that are seen to need it.
fn redirect(
    environment: &mut Environment,
    module: Option<PathBuf>,
    shadowed: &[PathBuf],
) -> crate::Result<()> {
    if let Some(module) = module {
        prepend(environment, "LD_AUDIT", &module);
        prepend(environment, "GLIBC_TUNABLES", Path::new(STATIC_TLS));
        return Ok(());
    }
    for library in shadowed {
        if library.as_os_str().as_encoded_bytes().contains(&b' ') {
            let library = library.display();
            crate::refuse!("the loader cannot preload {library}; move Campion to a path without spaces");
        }
        prepend(environment, "LD_PRELOAD", library);
    }
    Ok(())
}

fn environment(start: &Start, program: &Program, folder: &Path) -> Environment {
    let mut environment: Environment = std::env::vars_os().collect();
    let forwarded = start.environment.iter().filter(|_| !program.named_variables_only);
    environment.extend(forwarded.cloned());
    environment.retain(|variable, _| !program.withheld.iter().any(|name| is_named(variable, name)));
    environment.extend(program.environment.iter().cloned());
    for name in bootstrap::foreign::OFFERS {
        environment.remove(OsStr::new(name));
    }
    environment.retain(|name, value| !name.to_str().is_some_and(|name| decoy::is_decoy(name, value)));
    environment.insert("PWD".into(), folder.into());
    if let Some(libraries) = &start.libraries {
        prepend(&mut environment, "LD_LIBRARY_PATH", libraries);
    }
    environment
}

/// Joins two search paths. An empty entry would mean the current folder, so none is made.
fn chain(first: Option<&OsStr>, second: Option<&OsString>) -> OsString {
    let parts = first.into_iter().chain(second.map(OsString::as_os_str)).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(OsStr::new(":"))
}

fn prepend(environment: &mut Environment, name: &str, entry: &Path) {
    let old = environment.get(OsStr::new(name));
    if old.is_none_or(|old| std::env::split_paths(old).next().as_deref() != Some(entry)) {
        environment.insert(name.into(), chain(Some(entry.as_os_str()), old));
    }
}

/// Explains why the kernel would not start a program.
pub fn refused(program: &Program, host: &str, error: &io::Error) -> Trouble {
    let cause = match error.raw_os_error() {
        Some(libc::EACCES) => "it is not an executable file; check its path, or try chmod +x".to_owned(),
        Some(libc::ENOEXEC) => {
            "it is neither a program for this machine nor a script that starts with #!".to_owned()
        }
        Some(libc::ENOENT) => {
            "its interpreter is missing; check its #! line, also for a carriage return".to_owned()
        }
        Some(libc::EAGAIN) => "too many processes; ask for fewer ranks or raise `ulimit -u`".to_owned(),
        _ => error.to_string(),
    };
    Trouble(126, format!("cannot run {} on {host}: {cause}", program.command[0].display()))
}
