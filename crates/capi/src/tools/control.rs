//! Control variables: Campion's settings. A tool may change them until MPI is initialized.

use super::{count, events, find, give_index, nth, put, put_bytes, put_text, ready};
use crate::prelude::*;
use settings::{ALL, Kind as Sort, Setting};
use std::ffi::CStr;
use std::sync::OnceLock;

/// The room for a setting that is text, with its terminator.
const TEXT_ROOM: usize = 4096;

pub struct Control(&'static Setting);

impl Object for Control {
    const KIND: Kind = Kind::ControlHandle;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Control> = Table::new();
        &TABLE
    }
}

/// Whether the tool first asked while it could still write. A variable's scope may not change later.
fn came_in_time() -> bool {
    static IN_TIME: OnceLock<bool> = OnceLock::new();
    *IN_TIME.get_or_init(|| crate::process::engine().is_err())
}

pub fn MPI_T_cvar_get_num(num_cvar: Out) -> Result {
    count(ALL.len(), num_cvar)
}

pub fn MPI_T_cvar_get_index(name: String, cvar_index: Out) -> Result {
    give_index(ALL.iter().position(|setting| setting.name == name), cvar_index)
}

pub fn MPI_T_cvar_get_info(
    cvar_index: c_int,
    name: OutText,
    name_len: Option<Out>,
    verbosity: Option<Out>,
    datatype: Option<Out>,
    enumtype: Option<Out>,
    desc: OutText,
    desc_len: Option<Out>,
    bind: Option<Out>,
    scope: Option<Out>,
) -> Result {
    let setting = nth(ALL, cvar_index)?;
    let (type_of, words) = match setting.kind {
        Sort::Switch => (ABI.MPI_INT, ABI.MPI_T_ENUM_NULL),
        // An enumeration's handle is one more than the index of its setting.
        Sort::Choice(_) => (ABI.MPI_INT, Handle(cvar_index as u32 + 1)),
        Sort::Number => (ABI.MPI_UNSIGNED_LONG_LONG, ABI.MPI_T_ENUM_NULL),
        Sort::Text => (ABI.MPI_CHAR, ABI.MPI_T_ENUM_NULL),
    };
    put(verbosity, ABI.MPI_T_VERBOSITY_USER_BASIC);
    put(datatype, type_of);
    put(enumtype, words);
    put(bind, ABI.MPI_T_BIND_NO_OBJECT);
    put(scope, if came_in_time() { ABI.MPI_T_SCOPE_ALL_EQ } else { ABI.MPI_T_SCOPE_READONLY });
    put_text(name, name_len, setting.name)?;
    put_text(desc, desc_len, setting.about)
}

pub fn MPI_T_cvar_handle_alloc(cvar_index: c_int, _object: Address, handle: Out, count: Out) -> Result {
    let setting = nth(ALL, cvar_index)?;
    count.set(if matches!(setting.kind, Sort::Text) { TEXT_ROOM } else { 1 });
    handle.give(Ref::new(Control(setting))?.handle())
}

pub fn MPI_T_cvar_handle_free(handle: Out) -> Result {
    find::<Control>(handle.get())?.free(handle);
    Ok(())
}

pub fn MPI_T_cvar_read(handle: Handle, buf: Address) -> Result {
    let setting = find::<Control>(handle)?.0;
    setting.check().map_err(|problem| Error::new(Class::ToolInvalid, problem))?;
    let text = setting.text();
    match setting.kind {
        Sort::Switch => put_bytes(buf, &c_int::from(setting.is_on()).to_ne_bytes()),
        Sort::Number => put_bytes(buf, &setting.number().to_ne_bytes()),
        Sort::Choice(words) => {
            put_bytes(buf, &(words.iter().take_while(|word| **word != text).count() as c_int).to_ne_bytes())
        }
        Sort::Text => put_bytes(buf, &text.bytes().take(TEXT_ROOM - 1).chain([0]).collect::<Vec<_>>()),
    }
}

pub fn MPI_T_cvar_write(handle: Handle, buf: *const u8) -> Result {
    let setting = find::<Control>(handle)?.0;
    if crate::process::engine().is_ok() {
        fail!(ToolCvarSetNotNow, "{} can be set only before MPI is initialized", setting.name);
    }
    // SAFETY: the C caller passed a value of the variable's type.
    let read = |buf: *const u8| unsafe {
        match setting.kind {
            Sort::Switch => Some(u8::from(buf.cast::<c_int>().read() != 0).to_string()),
            Sort::Number => Some(buf.cast::<u64>().read().to_string()),
            Sort::Choice(words) => {
                words.get(buf.cast::<c_int>().read() as usize).map(|word| (*word).to_owned())
            }
            Sort::Text => Some(CStr::from_ptr(buf.cast()).to_string_lossy().into_owned()),
        }
    };
    let Some(text) = (!buf.is_null()).then_some(buf).and_then(read) else {
        fail!(ToolInvalid, "buf holds no value of {}", setting.name);
    };
    setting.set(text);
    Ok(())
}

fn enumeration(handle: Handle) -> Result<(&'static str, &'static [&'static str])> {
    ready()?;
    match ALL.get(handle.0.wrapping_sub(1) as usize) {
        Some(Setting { name, kind: Sort::Choice(words), .. }) => Ok((name, words)),
        _ if handle == events::ENUMERATION => Ok(("event_elements", &events::ELEMENTS)),
        _ => fail!(ToolInvalidHandle, "enumtype is {handle}, which is no enumeration"),
    }
}

pub fn MPI_T_enum_get_info(
    enumtype: Handle,
    num: Option<Out>,
    name: OutText,
    name_len: Option<Out>,
) -> Result {
    let (setting, words) = enumeration(enumtype)?;
    put(num, words.len());
    put_text(name, name_len, setting)
}

pub fn MPI_T_enum_get_item(
    enumtype: Handle,
    index: c_int,
    value: Option<Out>,
    name: OutText,
    name_len: Option<Out>,
) -> Result {
    let word = nth(enumeration(enumtype)?.1, index)?;
    put(value, index);
    put_text(name, name_len, word)
}
