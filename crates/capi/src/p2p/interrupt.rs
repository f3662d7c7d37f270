//! Interrupts, by which one thread ends the receives of others.

use super::checked::{Given, Way};
use super::origin;
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::lock;
use crate::prelude::*;
use crate::process::engine;
use crate::requests::{FROM_NOBODY, report};
use engine::Interrupt;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

const NULL: c_int = 0;

struct Interrupts {
    by_handle: BTreeMap<c_int, Arc<Interrupt>>,
    last_handle: c_int,
}

static ALL: Mutex<Interrupts> = Mutex::new(Interrupts { by_handle: BTreeMap::new(), last_handle: NULL });

fn unknown(interrupt: c_int) -> Error {
    let why = "it has been freed, or is not from MPIX_Interrupt_create";
    Error::argument(Class::Arg, "interrupt", interrupt.into(), why)
}

fn find(interrupt: c_int) -> Result<Arc<Interrupt>> {
    lock(&ALL).by_handle.get(&interrupt).cloned().ok_or_else(|| unknown(interrupt))
}

pub fn MPIX_Interrupt_create(interrupt: Out) -> Result {
    let Interrupts { by_handle, last_handle } = &mut *lock(&ALL);
    while *last_handle == NULL || by_handle.contains_key(last_handle) {
        *last_handle = last_handle.wrapping_add(1);
    }
    let handle = *last_handle;
    *last_handle = handle.wrapping_add(1);
    by_handle.insert(handle, Arc::default());
    interrupt.give(handle)
}

pub fn MPIX_Interrupt_raise(interrupt: c_int) -> Result {
    let engine = engine()?;
    find(interrupt)?.raise(|| engine);
    Ok(())
}

pub fn MPIX_Interrupt_is_raised(interrupt: c_int, flag: Out) -> Result {
    flag.give(find(interrupt)?.is_raised())
}

/// It raises the interrupt first, since nothing could end a receive that still waits with it.
pub fn MPIX_Interrupt_free(interrupt: Out) -> Result {
    MPIX_Interrupt_raise(interrupt.get())?;
    lock(&ALL).by_handle.remove(&interrupt.get());
    interrupt.give(NULL)
}

#[rustfmt::skip]
pub fn MPIX_Recv_until(
    buf: Address, count: usize, datatype: Ref<Type>, source: c_int, tag: c_int, comm: Ref<Communicator>,
    interrupt: c_int, interrupted: Out, status: Option<Status>,
) -> Result {
    let call = "MPIX_Recv_until";
    interrupted.set(false);
    let (buffer, stop) = (Given(Way::From(source), buf, count, datatype).buffer(call)?, find(interrupt)?);
    let outcome = match origin(source, tag)? {
        Some((source, tag)) => comm.recv_until(call, &stop, &buffer, source, tag),
        None => Ok(engine::Status { cancelled: stop.is_raised(), ..FROM_NOBODY }).into(),
    };
    interrupted.set(outcome.status.cancelled);
    report(outcome, status)
}
