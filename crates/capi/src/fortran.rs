//! What the Fortran library needs beyond the C interface to pass attributes.

use std::cell::Cell;

/// The language of a call on attributes, which decides how values and callbacks are passed.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Language {
    #[default]
    C,
    Fortran,
    /// The functions of MPI-1, whose attributes are default `INTEGER`s.
    Fortran77,
}

thread_local! {
    static CALLER: Cell<Language> = const { Cell::new(Language::C) };
}

impl Language {
    /// It can be asked once, so that calls from a callback count as C again.
    pub fn of_caller() -> Self {
        CALLER.take()
    }
}

/// Says that this thread's next call on attributes is in `language`. That call then goes through
/// the C function, where a profiler sees it.
#[unsafe(no_mangle)]
pub extern "C" fn campion_attributes_in(language: Language) {
    CALLER.set(language);
}
