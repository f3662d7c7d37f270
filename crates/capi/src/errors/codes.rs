//! Error codes: ours, which carry a recent error's text, and those that the user adds.
//!
//! A code of ours is its class plus a multiple of [`STEP`], so the class outlives the text.
//! The user's classes and codes count up from `MPI_ERR_LASTCODE`.

use crate::lock;
use crate::prelude::*;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

const STEP: c_int = 128;
/// Lower multiples would collide with the tool interface's classes in the standard ABI.
const FIRST_SERIAL: c_int = 8;
/// How many texts are kept: all that the standard ABI has codes for.
const KEPT: usize = 120;

struct Added {
    class: c_int,
    text: Option<String>,
}

static RECENT: Mutex<VecDeque<(c_int, String)>> = Mutex::new(VecDeque::new());
static ADDED: Mutex<BTreeMap<c_int, Added>> = Mutex::new(BTreeMap::new());
static LAST_CLASS: AtomicI32 = AtomicI32::new(0);

pub(super) fn remember(class: Class, text: String) -> c_int {
    let mut recent = lock(&RECENT);
    let serial = recent.back().map(|(code, _)| code / STEP + 1);
    let serial = serial.filter(|serial| *serial <= ABI.MPI_ERR_LASTCODE / STEP).unwrap_or(FIRST_SERIAL);
    if recent.len() == KEPT {
        recent.pop_front();
    }
    let code = serial * STEP + class.value();
    recent.push_back((code, text));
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
    let recent = lock(&RECENT).iter().find(|(known, _)| *known == code).map(|(_, text)| text.clone());
    Some(recent.unwrap_or_else(|| format!("{} ({})", class.meaning(), class.name())))
}

/// The value of the attribute `MPI_LASTUSEDCODE`, which the user reads in place.
pub fn last_used() -> &'static AtomicI32 {
    LAST_CLASS.fetch_max(ABI.MPI_ERR_LASTCODE, Relaxed);
    &LAST_CLASS
}

fn unknown(name: &str, code: c_int) -> Error {
    Error::argument(Class::Arg, name, code.into(), "there is no such error code")
}

pub fn MPI_Error_class(errorcode: c_int, errorclass: Out) -> Result {
    errorclass.give(class_of(errorcode).ok_or_else(|| unknown("errorcode", errorcode))?)
}

pub fn MPI_Error_string(errorcode: c_int, string: OutText, resultlen: Out) -> Result {
    let text = text_of(errorcode).ok_or_else(|| unknown("errorcode", errorcode))?;
    resultlen.give(string.set(text, ABI.MPI_MAX_ERROR_STRING)?)
}

/// Changes the user's codes, and then brings `MPI_LASTUSEDCODE` up to date.
fn change(work: impl FnOnce(&mut BTreeMap<c_int, Added>) -> Result) -> Result {
    let mut added = lock(&ADDED);
    work(&mut added)?;
    let last = added.iter().rfind(|(code, added)| **code == added.class);
    LAST_CLASS.store(last.map_or(ABI.MPI_ERR_LASTCODE, |(code, _)| *code), Relaxed);
    Ok(())
}

fn add(class: Option<c_int>, out: Out) -> Result {
    change(|added| {
        let code = added.last_key_value().map_or(ABI.MPI_ERR_LASTCODE, |(code, _)| *code) + 1;
        added.insert(code, Added { class: class.unwrap_or(code), text: None });
        out.give(code)
    })
}

fn added<'a>(all: &'a mut BTreeMap<c_int, Added>, name: &str, code: c_int) -> Result<&'a mut Added> {
    all.get_mut(&code)
        .ok_or_else(|| Error::argument(Class::Arg, name, code.into(), "the program has not added it"))
}

pub fn MPI_Add_error_class(errorclass: Out) -> Result {
    add(None, errorclass)
}

pub fn MPI_Add_error_code(errorclass: c_int, errorcode: Out) -> Result {
    if errorclass == 0 || class_of(errorclass) != Some(errorclass) {
        fail!(Arg, "errorclass is {errorclass}, which is no error class");
    }
    add(Some(errorclass), errorcode)
}

pub fn MPI_Add_error_string(errorcode: c_int, string: String) -> Result {
    if string.len() > ABI.MPI_MAX_ERROR_STRING as usize {
        fail!(Arg, "string has {} bytes; the most is {}", string.len(), ABI.MPI_MAX_ERROR_STRING);
    }
    added(&mut lock(&ADDED), "errorcode", errorcode)?.text = Some(string);
    Ok(())
}

pub fn MPI_Remove_error_string(errorcode: c_int) -> Result {
    match added(&mut lock(&ADDED), "errorcode", errorcode)?.text.take() {
        Some(_) => Ok(()),
        None => fail!(Arg, "errorcode is {errorcode}, which has no string"),
    }
}

fn remove(name: &str, code: c_int, is_class: bool) -> Result {
    change(|all| {
        let has_codes = all.iter().any(|(other, added)| *other != code && added.class == code);
        let entry = added(all, name, code)?;
        let why = match (entry.class == code, is_class) {
            (true, false) => "it is a class, for MPI_Remove_error_class",
            (false, true) => "it is a code, for MPI_Remove_error_code",
            _ if entry.text.is_some() => "remove its string first",
            _ if has_codes => "remove its codes first",
            _ => {
                all.remove(&code);
                return Ok(());
            }
        };
        Err(Error::argument(Class::Arg, name, code.into(), why))
    })
}

pub fn MPI_Remove_error_code(errorcode: c_int) -> Result {
    remove("errorcode", errorcode, false)
}

pub fn MPI_Remove_error_class(errorclass: c_int) -> Result {
    remove("errorclass", errorclass, true)
}
