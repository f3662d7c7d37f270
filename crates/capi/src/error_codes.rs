//! The calls that explain error codes, and that add and remove the program's own.

use crate::errors::codes::{ADDED, Added, LAST_CLASS, class_of, text_of};
use crate::lock;
use crate::prelude::*;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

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
