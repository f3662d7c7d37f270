//! Memory that passes between the program and its pools with no copy.

use super::{Agent, with};
use crate::lock;
use crate::prelude::*;
use pool::Payload;
use std::collections::BTreeMap;
use std::sync::Mutex;

enum Loan {
    /// From `MPIX_Pool_alloc`, with the size that was asked for.
    Blank(Vec<u8>, usize),
    /// Once for each call of `MPIX_Pool_retain`.
    Retained(Vec<Payload>),
}

/// By address. They outlive their pools.
static LOANS: Mutex<BTreeMap<usize, Loan>> = Mutex::new(BTreeMap::new());

/// The caller's bytes: taken over if they are from `MPIX_Pool_alloc`, and else copied.
pub(super) fn adopt(agent: &Agent, name: &str, buffer: Address, size: i64) -> Result<Payload> {
    let (start, size) = (buffer.contiguous(name)?, count(size, "size")?);
    let mut loans = lock(&LOANS);
    if let Some(Loan::Blank(bytes, room)) = loans.get_mut(&start) {
        let (mut bytes, room) = (std::mem::take(bytes), *room);
        loans.remove(&start);
        if size > room {
            fail!(Count, "size is {size}, but {name} was allocated with {room} bytes");
        }
        // SAFETY: the allocation has that room, and the C caller has filled it.
        unsafe { bytes.set_len(size) };
        bytes.shrink_to(size + size / 8);
        return Ok(bytes.into());
    }
    drop(loans);
    match start {
        _ if size == 0 => Ok(Payload::default()),
        0 => fail!(Buffer, "{name} is a null pointer, but size is {size}"),
        _ => {
            let mut bytes = blank(agent, size)?;
            // SAFETY: the C caller passes `size` readable bytes.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(start as *const u8, size) });
            Ok(bytes.into())
        }
    }
}

fn blank(agent: &Agent, size: usize) -> Result<Vec<u8>> {
    let mut bytes = agent.pool.spare_buffer(size);
    if bytes.try_reserve_exact(size.max(1)).is_err() {
        fail!(NoMem, "there is no memory for {size} bytes");
    }
    Ok(bytes)
}

pub fn MPIX_Pool_alloc(pool: c_int, size: usize, baseptr: Out) -> Result {
    with(pool, |agent| {
        let mut bytes = blank(agent, size)?;
        let start = bytes.as_mut_ptr() as usize;
        lock(&LOANS).insert(start, Loan::Blank(bytes, size));
        baseptr.give(start)
    })
}

pub fn MPIX_Pool_retain(pool: c_int, bytes: usize) -> Result {
    with(pool, |agent| {
        let Some(payload) = agent.shown_at(bytes) else {
            fail!(Arg, "bytes is not the start of a payload, input or result that is valid and not empty")
        };
        if let Loan::Retained(shares) = lock(&LOANS).entry(bytes).or_insert(Loan::Retained(Vec::new())) {
            shares.push(payload);
        }
        Ok(())
    })
}

pub fn MPIX_Pool_release(bytes: usize) -> Result {
    let mut loans = lock(&LOANS);
    match loans.get_mut(&bytes) {
        Some(Loan::Retained(shares)) if shares.len() > 1 => drop(shares.pop()),
        Some(_) => drop(loans.remove(&bytes)),
        None => fail!(Arg, "bytes has neither been retained nor come from MPIX_Pool_alloc"),
    }
    Ok(())
}
