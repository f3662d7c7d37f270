//! A thread's stack as addresses, and the frames of it that a user wants to see.

use crate::frame::{Frame, Owner, file_name};
use crate::modules::{self, Location};
use crate::{python, symbols, unwind};

/// The starts of the names of Campion's functions and those of Rust's run-time library, and of tools' wrappers.
const OWN_FUNCTIONS: [&str; 9] =
    ["campion", "std::", "core::", "alloc::", "__rust", "MPI_", "PMPI_", "MPIX_", "PMPIX_"];
/// The starts of the names of files that are part of Campion or of the system.
const OWN_FILES: [&str; 6] = ["libmpifort", "libmpichfort", "libmpi_", "libc.so", "libpthread", "ld-linux"];
/// A program's outermost function.
const MAINS: [&str; 3] = ["main", "MAIN__", "_QQmain"];
const FRAMES_SHOWN: usize = 4;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stack {
    pub(crate) addresses: Vec<usize>,
    pub(crate) lines: python::Lines,
}

impl Stack {
    /// For something that is reported at once. See [`Place::here`](crate::Place::here) about locks.
    pub fn here() -> Self {
        let mut addresses = Vec::new();
        unwind::walk(|call| addresses.push(call.address()));
        Self { addresses, lines: python::lines() }
    }

    /// From the innermost, without those of Campion, mpi4py and the interpreter. It reads the program's files.
    pub(crate) fn frames(&self) -> Vec<Frame> {
        let path = |address| modules::locate(address).map(|it| it.path);
        let own = modules::locate(Self::here as fn() -> Self as usize).filter(|it| !it.is_executable);
        let is_own = |Location { path, .. }: &Location| {
            own.as_ref().is_some_and(|own| own.path == *path)
                || path.contains("/mpi4py/")
                || OWN_FILES.iter().any(|it| file_name(path).starts_with(it))
        };
        let interpreter = python::interpreter().filter(|_| !self.lines.is_empty()).and_then(path);
        let locations = self.addresses.iter().filter_map(|&address| modules::locate(address));
        let locations = locations.take_while(|it| Some(&it.path) != interpreter.as_ref());
        let native = up_to_main(locations.filter(|it| !is_own(it)).flat_map(|it| symbols::frames_at(&it)));
        native.filter(|it| !is_own_function(it)).chain(self.lines.iter().map(python::frame)).collect()
    }

    /// Such as " at ring.c:12", and then, each after a line break, the libraries' frames that are within that one
    /// and the program's that are around it.
    pub fn story(&self) -> String {
        let frames = self.frames();
        let Some(own) = users(&frames) else { return String::new() };
        let through = list("through", frames[..own].iter().rev(), " > ");
        let callers = frames[own + 1..].iter().filter(|it| it.owner == frames[own].owner);
        headline(&frames[own]) + &through + &list("called from", callers, " < ")
    }
}

pub(crate) fn up_to_main(frames: impl Iterator<Item = Frame>) -> impl Iterator<Item = Frame> {
    frames.scan(false, |has_ended, frame| {
        let is_main = MAINS.contains(&&*frame.function) || frame.function.starts_with("std::rt::lang_start");
        (!std::mem::replace(has_ended, is_main)).then_some(frame)
    })
}

fn is_own_function(Frame { function, source, .. }: &Frame) -> bool {
    let name = function.trim_start_matches(['<', '&']);
    let is_binding = source.is_none() && ["mpi_", "pmpi_", "__mpi"].iter().any(|it| name.starts_with(it));
    let is_ours = OWN_FUNCTIONS.iter().any(|it| name.starts_with(it)) || name.contains(" as campion");
    is_binding || is_ours || source.as_ref().is_some_and(|(path, _)| path.starts_with("/rustc/"))
}

/// Which frame is most likely the user's own line.
pub(crate) fn users(frames: &[Frame]) -> Option<usize> {
    (0..frames.len()).min_by_key(|&it| (frames[it].source.is_none(), frames[it].owner != Owner::Program))
}

pub(crate) fn headline(frame: &Frame) -> String {
    frame.line().map_or_else(|| format!(" in {}", frame.name()), |line| format!(" at {line}"))
}

/// The first few, and the last.
fn list<'a>(label: &str, frames: impl Iterator<Item = &'a Frame>, separator: &str) -> String {
    let mut words: Vec<_> = frames.map(Frame::to_string).collect();
    words.dedup();
    if words.len() > FRAMES_SHOWN + 1 {
        words.splice(FRAMES_SHOWN - 1..words.len() - 1, ["...".to_owned()]);
    }
    if words.is_empty() { String::new() } else { format!("\n{label} {}", words.join(separator)) }
}
