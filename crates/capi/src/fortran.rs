//! What the Fortran library needs beyond the C interface to pass attributes and callbacks.

use crate::Handle;
use std::cell::Cell;

/// The language of a call on attributes, or of one that takes a callback, which decides how values and callbacks are passed.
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

    /// A handle as a callback in this language takes it.
    pub(crate) fn pass(self, handle: Handle) -> usize {
        if self == Self::C { handle.to_wide() } else { handle.to_integer() as usize }
    }
}

/// Says that this thread's next such call is in `language`. That call then goes through
/// the C function, where a profiler sees it.
#[unsafe(no_mangle)]
pub extern "C" fn campion_attributes_in(language: Language) {
    CALLER.set(language);
}
