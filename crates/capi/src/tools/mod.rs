//! The tool information interface, `MPI_T`. Its calls return their class and raise nothing.

pub mod categories;
pub mod control;
mod delivery;
pub mod events;
pub mod performance;

use crate::prelude::*;
use crate::process::ThreadLevel;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static USERS: AtomicUsize = AtomicUsize::new(0);

fn ready() -> Result {
    if USERS.load(Relaxed) == 0 {
        fail!(ToolNotInitialized, "call MPI_T_init_thread first");
    }
    Ok(())
}

/// Undoes one `MPI_T_init_thread`. `end` runs before the last is undone.
fn leave(end: fn()) -> Result {
    (USERS.load(Relaxed) == 1).then(end);
    USERS.fetch_update(Relaxed, Relaxed, |users| users.checked_sub(1)).map_or_else(|_| ready(), |_| Ok(()))
}

pub fn MPI_T_init_thread(required: c_int, provided: Out) -> Result {
    USERS.fetch_add(1, Relaxed);
    provided.give(ThreadLevel::at_least(required).value())
}

fn nth<T>(all: &[T], index: c_int) -> Result<&T> {
    ready()?;
    all.get(index as usize)
        .ok_or_else(|| Error::argument(Class::ToolInvalidIndex, "index", index.into(), "there is none"))
}

fn count(count: usize, out: Out) -> Result {
    ready()?;
    out.give(count)
}

fn give_index(found: Option<usize>, index: Out) -> Result {
    ready()?;
    index.give(found.ok_or_else(|| Error::new(Class::ToolInvalidName, "nothing has this name"))?)
}

fn find<T: Object>(handle: Handle) -> Result<Ref<T>> {
    ready()?;
    Ref::find(handle, "handle")
}

/// In this interface the user may pass null for any output that is not wanted.
fn put(out: Option<Out>, value: impl Scalar) {
    out.inspect(|out| out.set(value));
}

/// Writes what fits, and gives the length with its terminator: of all of it, if there is no room.
fn put_text(out: OutText, len: Option<Out>, text: &str) -> Result {
    let Some(len) = len else { return Ok(()) };
    let written =
        if out.is_null() || len.get::<c_int>() <= 0 { text.len() } else { out.set(text, len.get())? };
    len.give(written + 1)
}

fn put_bytes(buf: Address, bytes: &[u8]) -> Result {
    if buf.0 == 0 {
        fail!(ToolInvalid, "buf is a null pointer");
    }
    // SAFETY: the C caller passed room for the variable.
    unsafe { (buf.0 as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    Ok(())
}
