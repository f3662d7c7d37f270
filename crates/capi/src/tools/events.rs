//! Events: the steps of a message. They have one source, and take no hints.

use super::delivery::{self, Elements, Hooks, Instance, Registration, Safety, review};
use super::{count, give_index, leave, nth, put, put_bytes, put_text, ready};
use crate::info::Info;
use crate::prelude::*;
use engine::Step;
use std::mem::offset_of;

/// Each one's step, name and description.
pub(super) static EVENTS: [(Step, &str, &str); 4] = [
    (Step::Sent, "message_sent", "A send has started."),
    (Step::Posted, "receive_posted", "A receive has found no message, and waits for one."),
    (Step::Unexpected, "message_unexpected", "A message has found no receive, and waits for one."),
    (Step::Matched, "message_matched", "A receive has met its message."),
];

/// The enumeration that names the elements of every event. Those of the settings have lower handles.
pub(super) const ENUMERATION: Handle = Handle(1 << 16);
pub(super) const ELEMENTS: [&str; 5] = ["communicator", "peer", "tag", "collective", "bytes"];

static SOURCES: [(&str, &str); 1] = [("process", "This process's events, on its host's steady clock.")];

fn hooks<T>(registration: Handle, work: impl FnOnce(&mut Hooks) -> T) -> Result<T> {
    ready()?;
    Registration::with(registration, work)
        .ok_or_else(|| Error::new(Class::ToolInvalidHandle, "it is no registration"))
}

fn instance(handle: Handle) -> Result<Instance> {
    ready()?;
    delivery::instance(handle)
        .ok_or_else(|| Error::new(Class::ToolInvalidHandle, "its callback has returned"))
}

fn safety(value: c_int) -> Result<Safety> {
    let found = Safety::ALL.into_iter().find(|safety| safety.value() == value);
    found.ok_or_else(|| {
        Error::argument(Class::ToolInvalid, "cb_safety", value.into(), "there is no such level")
    })
}

fn no_hints(info: Option<Out>) -> Result {
    info.map_or(Ok(()), |info| Info::default().give(info))
}

/// The last one frees the registrations that are left.
pub fn MPI_T_finalize() -> Result {
    leave(|| {
        Registration::free(|_| true, None);
        review();
    })
}

pub fn MPI_T_source_get_num(num_sources: Out) -> Result {
    count(SOURCES.len(), num_sources)
}

pub fn MPI_T_source_get_info(
    source_index: c_int,
    name: OutText,
    name_len: Option<Out>,
    desc: OutText,
    desc_len: Option<Out>,
    ordering: Option<Out>,
    ticks_per_second: Option<Out>,
    max_ticks: Option<Out>,
    info: Option<Out>,
) -> Result {
    let (title, about) = nth(&SOURCES, source_index)?;
    put(ordering, ABI.MPI_T_SOURCE_ORDERED);
    put(ticks_per_second, 1_000_000_000);
    put(max_ticks, i64::MAX);
    put_text(name, name_len, title)?;
    put_text(desc, desc_len, about)?;
    no_hints(info)
}

pub fn MPI_T_source_get_timestamp(source_index: c_int, timestamp: Out) -> Result {
    nth(&SOURCES, source_index)?;
    timestamp.give(journal::now())
}

pub fn MPI_T_event_get_num(num_events: Out) -> Result {
    count(EVENTS.len(), num_events)
}

pub fn MPI_T_event_get_index(name: String, event_index: Out) -> Result {
    give_index(EVENTS.iter().position(|event| event.1 == name), event_index)
}

pub fn MPI_T_event_get_info(
    event_index: c_int,
    name: OutText,
    name_len: Option<Out>,
    verbosity: Option<Out>,
    datatypes: Array,
    displacements: Array,
    num_elements: Option<Out>,
    enumtype: Option<Out>,
    info: Option<Out>,
    desc: OutText,
    desc_len: Option<Out>,
    bind: Option<Out>,
) -> Result {
    let (_, title, about) = nth(&EVENTS, event_index)?;
    let room = num_elements.map_or(0, Out::get::<c_int>).clamp(0, ELEMENTS.len() as c_int) as usize;
    let room_in = |array: Array| if array.address() == 0 { 0 } else { room };
    let types = [ABI.MPI_INT, ABI.MPI_INT, ABI.MPI_INT, ABI.MPI_INT, ABI.MPI_COUNT];
    datatypes.write(&types[..room_in(datatypes)])?;
    displacements.write(&[0, 4, 8, 12, offset_of!(Elements, bytes)][..room_in(displacements)])?;
    put(num_elements, ELEMENTS.len());
    put(verbosity, ABI.MPI_T_VERBOSITY_USER_BASIC);
    put(enumtype, ENUMERATION);
    put(bind, ABI.MPI_T_BIND_NO_OBJECT);
    put_text(name, name_len, title)?;
    put_text(desc, desc_len, about)?;
    no_hints(info)
}

pub fn MPI_T_event_handle_alloc(
    event_index: c_int,
    _object: Address,
    _info: Handle,
    registration: Out,
) -> Result {
    registration.give(Registration::add(nth(&EVENTS, event_index)?.0))
}

pub fn MPI_T_event_handle_free(registration: Handle, user_data: usize, function: Option<Callback>) -> Result {
    hooks(registration, |_| ())?;
    Registration::free(|it| it == registration, function.map(|function| (function, user_data)));
    review();
    Ok(())
}

pub fn MPI_T_event_register_callback(
    registration: Handle,
    cb_safety: c_int,
    _info: Handle,
    user_data: usize,
    function: Option<Callback>,
) -> Result {
    hooks(registration, |_| ())?;
    let safety = safety(cb_safety)?;
    // What has happened already is for the callbacks that there were.
    delivery::deliver();
    hooks(registration, |hooks| match function {
        Some(function) => hooks.by_safety.insert(safety, (function, user_data)),
        None => hooks.by_safety.remove(&safety),
    })?;
    review();
    Ok(())
}

pub fn MPI_T_event_set_dropped_handler(registration: Handle, function: Option<Callback>) -> Result {
    hooks(registration, |hooks| hooks.on_dropped = function)
}

pub fn MPI_T_event_handle_set_info(registration: Handle, _info: Handle) -> Result {
    hooks(registration, |_| ())
}

pub fn MPI_T_event_handle_get_info(registration: Handle, info_used: Out) -> Result {
    hooks(registration, |_| ())?;
    no_hints(Some(info_used))
}

pub fn MPI_T_event_callback_set_info(registration: Handle, cb_safety: c_int, _info: Handle) -> Result {
    hooks(registration, |_| ())?;
    safety(cb_safety).map(drop)
}

pub fn MPI_T_event_callback_get_info(registration: Handle, cb_safety: c_int, info_used: Out) -> Result {
    hooks(registration, |_| ())?;
    safety(cb_safety)?;
    no_hints(Some(info_used))
}

fn bytes_of(Elements { integers, bytes }: Elements) -> [Vec<u8>; ELEMENTS.len()] {
    let [comm, peer, tag, collective] = integers.map(|it| it.to_ne_bytes().into());
    [comm, peer, tag, collective, bytes.to_ne_bytes().into()]
}

pub fn MPI_T_event_read(event_instance: Handle, element_index: c_int, buffer: Address) -> Result {
    put_bytes(buffer, nth(&bytes_of(instance(event_instance)?.elements), element_index)?)
}

pub fn MPI_T_event_copy(event_instance: Handle, buffer: Address) -> Result {
    put_bytes(buffer, &bytes_of(instance(event_instance)?.elements).concat())
}

pub fn MPI_T_event_get_timestamp(event_instance: Handle, event_timestamp: Out) -> Result {
    event_timestamp.give(instance(event_instance)?.time)
}

pub fn MPI_T_event_get_source(event_instance: Handle, source_index: Out) -> Result {
    instance(event_instance)?;
    source_index.give(0)
}
