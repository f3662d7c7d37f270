//! The two things that the Fortran library needs beyond the C interface.

use crate::errors::{Blame, raise};
use crate::prelude::*;
use std::cell::Cell;
use std::ffi::{CStr, c_char};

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

/// Raises an error that the Fortran library has found, and gives its code.
///
/// # Safety
/// `call` and `text` are strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn campion_raise(class: c_int, call: *const c_char, text: *const c_char) -> c_int {
    // SAFETY: the caller promises it.
    let [call, text] = [call, text].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    raise(Error::new(Class::from_value(class).unwrap_or(Class::Other), text), &call, Blame::Process)
}
