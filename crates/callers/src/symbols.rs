//! Turns an address in a file into functions and lines.

use std::cell::RefCell;
use std::collections::BTreeMap;

use addr2line::Loader;
use cpp_demangle::DemangleOptions;

use crate::frame::{Frame, Owner};
use crate::modules::Location;

/// Code from such sources is a library's, though it has been compiled into the program.
const INSTALLED: [&str; 6] =
    ["/usr/include/", "/usr/local/include/", "/include/c++/", "/rustc/", "/.cargo/", "/rustlib/"];

thread_local!(static FILES: RefCell<BTreeMap<String, Option<Loader>>> = const { RefCell::new(BTreeMap::new()) });

/// At least one frame, and more where functions have been inlined, from the innermost.
pub fn frames_at(location: &Location) -> Vec<Frame> {
    let open = || Loader::new(&location.path).ok();
    let kept = FILES.try_with(|files| {
        read(files.borrow_mut().entry(location.path.clone()).or_insert_with(open).as_ref(), location)
    });
    kept.unwrap_or_else(|_| read(open().as_ref(), location))
}

fn read(file: Option<&Loader>, location: &Location) -> Vec<Frame> {
    let address = location.offset as u64;
    let frame = |name: Option<&str>, source: Option<(String, u32)>| {
        let is_installed = source.iter().any(|(path, _)| INSTALLED.iter().any(|it| path.contains(it)));
        let owner = if location.is_executable && !is_installed { Owner::Program } else { Owner::Library };
        Frame {
            function: name.map(demangled).unwrap_or_default(),
            source,
            module: location.path.clone(),
            owner,
        }
    };
    let symbol = file.and_then(|file| file.find_symbol(address));
    let (mut frames, mut found) = (Vec::new(), file.and_then(|file| file.find_frames(address).ok()));
    while let Some(it) = found.as_mut().and_then(|found| found.next().ok()?) {
        let name = it.function.as_ref().and_then(|function| function.raw_name().ok());
        let source = it.location.and_then(|it| Some((it.file?.to_owned(), it.line?)));
        frames.push(frame(name.as_deref().or(symbol), source));
    }
    if frames.is_empty() { vec![frame(symbol, None)] } else { frames }
}

fn demangled(name: &str) -> String {
    let rust = rustc_demangle::try_demangle(name).ok().map(|it| format!("{it:#}"));
    let cxx = || {
        let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?;
        let text = symbol.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()?;
        Some(without_template_arguments(&text))
    };
    let fortran =
        || name.strip_prefix("__")?.split_once("_MOD_").map(|(module, it)| format!("{module}::{it}"));
    rust.or_else(cxx).or_else(fortran).or_else(|| cython(name)).unwrap_or_else(|| name.to_owned())
}

/// In `__pyx_pw_8petsc4py_5PETSc_3Vec_91norm` each part has its length in front, and the last a serial number.
fn cython(name: &str) -> Option<String> {
    let (mut rest, mut text) = (name.strip_prefix("__pyx_")?.split_once('_')?.1, String::new());
    loop {
        let part = rest.trim_start_matches(|it: char| it.is_ascii_digit());
        let split = rest[..rest.len() - part.len()].parse().ok().and_then(|len| part.split_at_checked(len));
        match split.and_then(|(part, after)| Some((part, after.strip_prefix('_')?))) {
            Some((part, after)) => (text, rest) = (text + part + ".", after),
            None => return Some(text + part),
        }
    }
}

/// They can fill a screen.
fn without_template_arguments(name: &str) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for letter in name.chars() {
        match letter {
            '<' if !text.trim_end_matches('<').ends_with("operator") => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => text.push(letter),
            _ => {}
        }
    }
    text
}
