//! Turns a program as the user named it into what this host will execute.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use bootstrap::control::{TICKET, Ticket};

use super::{Trouble, linkage};
use crate::plan::Program;
use crate::protocol::Start;
use crate::system::{Image, find_program};

type Environment = BTreeMap<OsString, OsString>;

/// Beside the ticket, the names under which scripts written for MPICH look for their place.
const RANK_VARIABLES: [&str; 5] = [TICKET, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"];

pub fn rank_variables(ticket: Ticket, size: usize, seat: usize, seats: usize) -> Vec<String> {
    let values: [&dyn std::fmt::Display; 5] = [&ticket, &ticket.member.rank, &size, &seat, &seats];
    RANK_VARIABLES.iter().zip(values).map(|(name, value)| format!("{name}={value}")).collect()
}

pub fn prepare(start: &Start, program: &Program, host: &str) -> Result<Image, Trouble> {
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
        for library in linkage::to_preload(&program.command, find, libraries)? {
            prepend(&mut environment, "LD_PRELOAD", &library);
        }
    }
    Ok(Image::new(&path, &program.command, environment, folder)?)
}

fn environment(start: &Start, program: &Program, folder: &Path) -> Environment {
    let mut environment: Environment = std::env::vars_os().collect();
    let forwarded = start.environment.iter().filter(|_| !program.named_variables_only);
    environment.extend(forwarded.chain(&program.environment).cloned());
    for name in RANK_VARIABLES.iter().chain(&bootstrap::foreign::OFFERS) {
        environment.remove(OsStr::new(name));
    }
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
        Some(libc::ENOSYS) => "mpiexec needs Linux 5.3 or later".to_owned(),
        _ => error.to_string(),
    };
    Trouble(126, format!("cannot run {} on {host}: {cause}", program.command[0].display()))
}
