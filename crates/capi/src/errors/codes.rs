//! Error codes: ours, which carry a recent error's text, and those that the user adds.
//!
//! A code of ours is its class plus a multiple of [`STEP`], so the class outlives the text. Open MPI's
//! ABI has no room for such codes, and its programs compare with classes, so there the code is the class.
//! So it is in every ABI for the errors that programs recover from. Such a code has the text of its latest error.
//! The user's classes and codes count up from `MPI_ERR_LASTCODE`.

use super::class::Class;
use crate::abi::Family;
use crate::{ABI, lock};
use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

const STEP: c_int = 128;
/// Lower multiples would collide with the tool interface's classes in the standard ABI.
const FIRST_SERIAL: c_int = 8;
/// How many texts are kept: all that the standard ABI has codes for.
const KEPT: usize = 120;

pub(crate) struct Added {
    pub(crate) class: c_int,
    pub(crate) text: Option<String>,
}

/// Each error's code, thread and text.
static RECENT: Mutex<VecDeque<(c_int, usize, String)>> = Mutex::new(VecDeque::new());
pub(crate) static ADDED: Mutex<BTreeMap<c_int, Added>> = Mutex::new(BTreeMap::new());
pub(crate) static LAST_CLASS: AtomicI32 = AtomicI32::new(0);

/// Whether a class is one of User-Level Failure Mitigation's.
pub(crate) fn calls_for_recovery(class: c_int) -> bool {
    [ABI.MPIX_ERR_PROC_FAILED, ABI.MPIX_ERR_PROC_FAILED_PENDING, ABI.MPIX_ERR_REVOKED].contains(&class)
}

pub(super) fn remember(class: Class, text: String) -> c_int {
    static SERIAL: AtomicI32 = AtomicI32::new(FIRST_SERIAL);
    let (mut recent, mut code) = (lock(&RECENT), class.value());
    if ABI.family != Family::OpenMpi && !calls_for_recovery(code) {
        let serial = SERIAL.load(Relaxed);
        SERIAL.store(if serial < ABI.MPI_ERR_LASTCODE / STEP { serial + 1 } else { FIRST_SERIAL }, Relaxed);
        code += serial * STEP;
    }
    if recent.len() == KEPT {
        recent.pop_front();
    }
    recent.push_back((code, os::thread::id(), text));
    code
}

fn predefined_class(code: c_int) -> Option<Class> {
    let is_ours = (FIRST_SERIAL * STEP..=ABI.MPI_ERR_LASTCODE).contains(&code);
    match code {
        _ if code == ABI.MPI_ERR_LASTCODE => Some(Class::Unknown),
        _ if is_ours => Class::from_value(code % STEP).filter(|class| *class != Class::Success),
        _ => Class::from_value(code),
    }
}

pub fn class_of(code: c_int) -> Option<c_int> {
    match predefined_class(code) {
        _ if code == ABI.MPI_ERR_LASTCODE => Some(code),
        Some(class) => Some(class.value()),
        None => lock(&ADDED).get(&code).map(|added| added.class),
    }
}

pub fn text_of(code: c_int) -> Option<String> {
    let Some(class) = predefined_class(code) else {
        return lock(&ADDED).get(&code).map(|added| added.text.clone().unwrap_or_default());
    };
    let recent = lock(&RECENT);
    // The last of equals: so this thread's latest error with that code, or else any thread's.
    let latest = recent.iter().filter(|it| it.0 == code).max_by_key(|it| it.1 == os::thread::id());
    Some(latest.map_or_else(|| format!("{} ({})", class.meaning(), class.name()), |it| it.2.clone()))
}

/// The value of the attribute `MPI_LASTUSEDCODE`, which the user reads in place.
pub fn last_used() -> &'static AtomicI32 {
    LAST_CLASS.fetch_max(ABI.MPI_ERR_LASTCODE, Relaxed);
    &LAST_CLASS
}
