//! Performance variables: the engine's counts of traffic, and the lengths of its queues.

use super::{count, find, give_index, nth, put, put_bytes, put_text, ready};
use crate::lock;
use crate::prelude::*;
use engine::{Counters, Way};
use std::sync::Mutex;

pub(super) struct Variable {
    name: &'static str,
    /// A level is always running and cannot be written. The others count while they are started.
    is_level: bool,
    about: &'static str,
    read: fn(&Counters) -> u64,
}

macro_rules! variables {
    ($($name:ident, $is_level:literal, $about:literal;)* @ways $($way:ident, $label:literal, $how:literal;)*) => {
        &[
            $(Variable { name: stringify!($name), is_level: $is_level, about: $about, read: |all| all.$name },)*
            $(Variable { name: $label, is_level: false, about: $how, read: |all| all.ways[Way::$way as usize] },)*
        ]
    };
}

pub(super) static VARIABLES: &[Variable] = variables! {
    messages_sent, false, "Messages that this process has sent, those inside collectives included.";
    bytes_sent, false, "The bytes of those messages.";
    messages_received, false, "Messages that this process has received, those inside collectives included.";
    bytes_received, false, "The bytes of those messages.";
    posted_receives, true, "Receives that wait for a message.";
    unexpected_messages, true, "Messages that have arrived and wait for a receive.";
    unexpected_bytes, true, "The memory that those messages take.";
    network_staged_bytes, false, "Bytes sent over a network by way of Campion's buffers, headers included.";
    network_direct_bytes, false, "Bytes fetched over a network straight from the sender's buffer into the receiver's.";
    rdma_get_bytes, false, "Bytes that gets have read from other ranks' windows by RDMA.";
    rdma_put_bytes, false, "Bytes that puts have written to other ranks' windows by RDMA.";
    fabric_atomics, false, "Integers in windows on which this process has used the fabric's atomics.";
    @ways
    Inline, "messages_inline", "Messages sent eagerly in the cells of a ring.";
    Buffered, "messages_buffered", "Messages sent eagerly through a buffer.";
    Pipelined, "messages_pipelined", "Messages sent by rendezvous, in frames.";
    Direct, "messages_direct", "Messages sent by rendezvous, from buffer to buffer.";
};

impl Variable {
    fn class(&self) -> c_int {
        if self.is_level { ABI.MPI_T_PVAR_CLASS_LEVEL } else { ABI.MPI_T_PVAR_CLASS_COUNTER }
    }

    fn now(&self) -> u64 {
        crate::process::engine().map_or(0, |engine| (self.read)(&engine.counters()))
    }
}

/// A pointer to an empty one would lie past its block, which LeakSanitizer would then take for lost.
pub struct Experiment {
    _filler: u8,
}

impl Object for Experiment {
    const KIND: Kind = Kind::PerformanceSession;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Experiment> = Table::new();
        &TABLE
    }
}

pub struct Gauge {
    session: Handle,
    variable: &'static Variable,
    reading: Mutex<Reading>,
}

struct Reading {
    value: u64,
    /// While it runs, the engine's count when `value` was brought up to date.
    since: Option<u64>,
}

impl Object for Gauge {
    const KIND: Kind = Kind::PerformanceHandle;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Gauge> = Table::new();
        &TABLE
    }
}

impl Gauge {
    /// Brings the reading up to date, and lends it with the engine's count.
    fn with<R>(&self, work: impl FnOnce(&mut Reading, u64) -> R) -> R {
        let (mut reading, now) = (lock(&self.reading), self.variable.now());
        if let Some(since) = reading.since {
            *reading =
                Reading { value: reading.value.wrapping_add(now.wrapping_sub(since)), since: Some(now) };
        }
        work(&mut reading, now)
    }
}

fn gauge(session: Handle, handle: Handle) -> Result<Ref<Gauge>> {
    find::<Experiment>(session)?;
    Some(find::<Gauge>(handle)?)
        .filter(|it| it.session == session)
        .ok_or_else(|| Gauge::KIND.refuse(handle, "handle"))
}

fn gauges(session: Handle) -> Result<impl Iterator<Item = Ref<Gauge>>> {
    find::<Experiment>(session)?;
    Ok(Gauge::table().all().into_iter().filter(move |gauge| gauge.session == session))
}

fn counter(session: Handle, handle: Handle, refusal: Class) -> Result<Ref<Gauge>> {
    let gauge = gauge(session, handle)?;
    if gauge.variable.is_level { Err(Error::new(refusal, "the variable is a level")) } else { Ok(gauge) }
}

/// Changes one counter, or all of the session's.
fn change(session: Handle, handle: Handle, refusal: Class, work: fn(&mut Reading, u64)) -> Result {
    match handle == ABI.MPI_T_PVAR_ALL_HANDLES {
        true => gauges(session)?.filter(|gauge| !gauge.variable.is_level).for_each(|gauge| gauge.with(work)),
        false => counter(session, handle, refusal)?.with(work),
    }
    Ok(())
}

pub fn MPI_T_pvar_get_num(num_pvar: Out) -> Result {
    count(VARIABLES.len(), num_pvar)
}

pub fn MPI_T_pvar_get_index(name: String, var_class: c_int, pvar_index: Out) -> Result {
    give_index(VARIABLES.iter().position(|it| it.name == name && it.class() == var_class), pvar_index)
}

pub fn MPI_T_pvar_get_info(
    pvar_index: c_int,
    name: OutText,
    name_len: Option<Out>,
    verbosity: Option<Out>,
    var_class: Option<Out>,
    datatype: Option<Out>,
    enumtype: Option<Out>,
    desc: OutText,
    desc_len: Option<Out>,
    bind: Option<Out>,
    readonly: Option<Out>,
    continuous: Option<Out>,
    atomic: Option<Out>,
) -> Result {
    let variable = nth(VARIABLES, pvar_index)?;
    put(verbosity, ABI.MPI_T_VERBOSITY_USER_BASIC);
    put(var_class, variable.class());
    put(datatype, ABI.MPI_UNSIGNED_LONG_LONG);
    put(enumtype, ABI.MPI_T_ENUM_NULL);
    put(bind, ABI.MPI_T_BIND_NO_OBJECT);
    put(readonly, variable.is_level);
    put(continuous, variable.is_level);
    put(atomic, !variable.is_level);
    put_text(name, name_len, variable.name)?;
    put_text(desc, desc_len, variable.about)
}

pub fn MPI_T_pvar_session_create(session: Out) -> Result {
    ready()?;
    session.give(Ref::new(Experiment { _filler: 0 })?.handle())
}

pub fn MPI_T_pvar_session_free(session: Out) -> Result {
    gauges(session.get())?.for_each(|gauge| drop(Gauge::table().release(gauge.handle())));
    find::<Experiment>(session.get())?.free(session);
    Ok(())
}

pub fn MPI_T_pvar_handle_alloc(
    session: Handle,
    pvar_index: c_int,
    _object: Address,
    handle: Out,
    count: Out,
) -> Result {
    find::<Experiment>(session)?;
    let variable = nth(VARIABLES, pvar_index)?;
    let reading = Mutex::new(Reading { value: 0, since: variable.is_level.then_some(0) });
    handle.set(Ref::new(Gauge { session, variable, reading })?.handle());
    count.give(1)
}

pub fn MPI_T_pvar_handle_free(session: Handle, handle: Out) -> Result {
    gauge(session, handle.get())?.free(handle);
    Ok(())
}

pub fn MPI_T_pvar_start(session: Handle, handle: Handle) -> Result {
    change(session, handle, Class::ToolPvarNoStartstop, |reading, now| reading.since = Some(now))
}

pub fn MPI_T_pvar_stop(session: Handle, handle: Handle) -> Result {
    change(session, handle, Class::ToolPvarNoStartstop, |reading, _| reading.since = None)
}

pub fn MPI_T_pvar_reset(session: Handle, handle: Handle) -> Result {
    change(session, handle, Class::ToolPvarNoWrite, |reading, _| reading.value = 0)
}

pub fn MPI_T_pvar_read(session: Handle, handle: Handle, buf: Address) -> Result {
    gauge(session, handle)?.with(|reading, _| put_bytes(buf, &reading.value.to_ne_bytes()))
}

pub fn MPI_T_pvar_readreset(session: Handle, handle: Handle, buf: Address) -> Result {
    let counter = counter(session, handle, Class::ToolPvarNoWrite)?;
    counter.with(|reading, _| put_bytes(buf, &reading.value.to_ne_bytes()).map(|()| reading.value = 0))
}

pub fn MPI_T_pvar_write(session: Handle, handle: Handle, buf: *const u8) -> Result {
    let counter = counter(session, handle, Class::ToolPvarNoWrite)?;
    // SAFETY: the C caller passed a value of the variable's type.
    let Some(&value) = (unsafe { buf.cast::<u64>().as_ref() }) else {
        fail!(ToolInvalid, "buf is a null pointer")
    };
    counter.with(|reading, _| reading.value = value);
    Ok(())
}
