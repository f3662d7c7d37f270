//! A thread's stack as addresses, and the frames of it that a user wants to see.

use crate::frame::{Frame, Owner, file_name};
use crate::modules::{self, Location};
use crate::{python, symbols, unwind};

/// The starts of the names of Campion's functions and those of Rust's and Cython's run-time libraries, and of tools' wrappers.
const OWN_FUNCTIONS: [&str; 10] =
    ["campion", "std::", "core::", "alloc::", "__rust", "__Pyx_", "MPI_", "PMPI_", "MPIX_", "PMPIX_"];
/// The starts of the names of files that are part of Campion or of the system.
const OWN_FILES: [&str; 6] = ["libmpifort", "libmpichfort", "libmpi_", "libc.so", "libpthread", "ld-linux"];
/// A program's outermost function.
const MAINS: [&str; 3] = ["main", "MAIN__", "_QQmain"];
/// Stands for the interpreter's frames where it runs no Python code, as in a handler for `atexit`.
const OUTSIDE_SCRIPT: &str = "Python, outside the script";
/// Rust's run-time library calls `main` and each thread's closure from this.
const RUST_START: &str = "__rust_begin_short_backtrace";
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
        self.frames_in(|_| true)
    }

    /// It reads no library's file if the program's own has a line.
    pub(crate) fn users_frame(&self) -> Option<Frame> {
        let is_users = |frame: &Frame| frame.source.is_some() && frame.owner == Owner::Program;
        self.frames_in(|it| it.is_executable).into_iter().find(is_users).or_else(|| {
            let mut frames = self.frames();
            users(&frames).map(|own| frames.swap_remove(own))
        })
    }

    fn frames_in(&self, is_wanted: fn(&Location) -> bool) -> Vec<Frame> {
        let path = |address| modules::locate(address).map(|it| it.path);
        let own = modules::locate(Self::here as fn() -> Self as usize).filter(|it| !it.is_executable);
        let is_own = |Location { path, .. }: &Location| {
            own.as_ref().is_some_and(|own| own.path == *path)
                || path.contains("/mpi4py/")
                || OWN_FILES.iter().any(|it| file_name(path).starts_with(it))
        };
        // A program that has the interpreter linked in has frames of its own there too.
        let is_python = |path: &String| !self.lines.is_empty() || file_name(path).contains("python");
        let interpreter = python::interpreter().and_then(path).filter(is_python);
        let mut locations: Vec<_> = self.addresses.iter().filter_map(|&it| modules::locate(it)).collect();
        let entry = locations.iter().position(|it| Some(&it.path) == interpreter.as_ref());
        let mut scripts: Vec<_> = self.lines.iter().map(python::frame).collect();
        if entry.is_some() && scripts.is_empty() {
            let (function, module) = (OUTSIDE_SCRIPT.to_owned(), String::new());
            scripts.push(Frame { function, source: None, module, owner: Owner::Program });
        }
        locations.truncate(entry.unwrap_or(usize::MAX));
        let wanted = locations.iter().filter(|it| is_wanted(it) && !is_own(it));
        up_to_main(wanted.flat_map(symbols::frames_at))
            .filter(|it| !is_own_function(it))
            .chain(scripts)
            .collect()
    }

    /// Such as " at ring.c:12", and then, each after a line break, the libraries' frames that are within that one
    /// and the program's that are around it. It is empty if no frame is known.
    pub fn story(&self) -> String {
        let frames = self.frames();
        let Some(own) = users(&frames) else { return String::new() };
        let through = list("through", frames[..own].iter().rev(), " > ");
        let callers = frames[own + 1..].iter().filter(|it| it.owner == frames[own].owner);
        headline(&frames[own]) + &through + &list("called from", callers, " < ")
    }
}

/// The text for a crash. The first word is its heading, and each other is a frame, or `FILE+0xADDRESS`.
pub fn backtrace(mut words: impl Iterator<Item = impl AsRef<str>>) -> String {
    let heading = words.next().map(|it| it.as_ref().to_owned()).unwrap_or_default();
    let mut lines = Vec::<(String, usize)>::new();
    let mut add = |line: String| match lines.last_mut() {
        Some((last, times)) if *last == line => *times += 1,
        _ => lines.push((line, 1)),
    };
    for word in words {
        let address = word.as_ref().rsplit_once("+0x").and_then(|(path, offset)| {
            Some(Location {
                path: path.into(),
                offset: usize::from_str_radix(offset, 16).ok()?,
                is_executable: false,
            })
        });
        let frames = address.as_ref().map(symbols::frames_at).unwrap_or_default();
        frames
            .iter()
            .map(Frame::to_string)
            .chain(address.is_none().then(|| word.as_ref().into()))
            .for_each(&mut add);
        if frames.iter().any(is_outermost) {
            break;
        }
    }
    let line = |(line, times): &(String, usize)| match times {
        1 => format!("    {line}\n"),
        _ => format!("    {line} ({times} times)\n"),
    };
    format!("{heading}\n{}", String::from_iter(lines.iter().map(line)))
}

fn is_outermost(Frame { function, .. }: &Frame) -> bool {
    MAINS.contains(&function.as_str()) || function.contains(RUST_START)
}

fn up_to_main(frames: impl Iterator<Item = Frame>) -> impl Iterator<Item = Frame> {
    frames.scan(false, |has_ended, frame| {
        (!std::mem::replace(has_ended, is_outermost(&frame))).then_some(frame)
    })
}

fn is_own_function(Frame { function, source, .. }: &Frame) -> bool {
    let name = function.trim_start_matches(['<', '&']);
    let is_binding = source.is_none() && ["mpi_", "pmpi_", "__mpi"].iter().any(|it| name.starts_with(it));
    let is_ours = OWN_FUNCTIONS.iter().any(|it| name.starts_with(it))
        || name.contains(" as campion")
        || name.contains(RUST_START);
    is_binding || is_ours || source.as_ref().is_some_and(|(path, _)| path.starts_with("/rustc/"))
}

/// Which frame is most likely the user's own line.
pub(crate) fn users(frames: &[Frame]) -> Option<usize> {
    let is_vague = |frame: &Frame| frame.source.is_none() && frame.function != OUTSIDE_SCRIPT;
    (0..frames.len()).min_by_key(|&it| (is_vague(&frames[it]), frames[it].owner != Owner::Program))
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
