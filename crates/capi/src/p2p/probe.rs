//! Probes, and messages that a probe has matched.

use super::checked::{Given, Way};
use super::origin;
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::prelude::*;
use crate::process::engine;
use crate::requests::{self, FROM_NOBODY, report};
use datatype::Buffer;
use engine::{CommId, Engine, HEAD_LIMIT, MessageId, Probed};

/// A message's handle is the engine's id with these bits above it, and so costs nothing to make.
const MESSAGE: u32 = (Kind::Message as u32) << 28;

pub(crate) fn comm_of(message: Handle) -> Option<CommId> {
    engine().ok()?.comm_of_matched(MessageId(message.0 ^ MESSAGE))
}

#[inline]
fn give(probed: Option<Probed>, message: Out, status: Option<Status>) -> Result {
    message.set(probed.map_or(ABI.MPI_MESSAGE_NO_PROC, |it| Handle(it.id.0 | MESSAGE)));
    report(Ok(probed.map_or(FROM_NOBODY, |it| it.status)).into(), status)
}

/// What `call` gives for a message; `None` for `MPI_MESSAGE_NO_PROC`.
#[inline(always)]
pub(super) fn with_message<T>(
    message: Handle,
    call: impl FnOnce(&'static Engine, MessageId) -> Option<T>,
) -> Result<Option<T>> {
    if message == ABI.MPI_MESSAGE_NO_PROC {
        return Ok(None);
    }
    call(engine()?, MessageId(message.0 ^ MESSAGE))
        .map(Some)
        .ok_or_else(|| Kind::Message.refuse(message, "message"))
}

pub fn MPI_Probe(source: c_int, tag: c_int, comm: Ref<Communicator>, status: Option<Status>) -> Result {
    report(
        origin(source, tag)?.map_or(Ok(FROM_NOBODY), |(source, tag)| comm.probe(source, tag)).into(),
        status,
    )
}

pub fn MPI_Iprobe(
    source: c_int,
    tag: c_int,
    comm: Ref<Communicator>,
    flag: Out,
    status: Option<Status>,
) -> Result {
    let found =
        origin(source, tag)?.map_or(Ok(Some(FROM_NOBODY)), |(source, tag)| comm.iprobe(source, tag))?;
    flag.set(found.is_some());
    found.map_or(Ok(()), |found| report(Ok(found).into(), status))
}

#[inline]
pub fn MPI_Mprobe(
    source: c_int,
    tag: c_int,
    comm: Ref<Communicator>,
    message: Out,
    status: Option<Status>,
) -> Result {
    give(
        origin(source, tag)?.map(|(source, tag)| comm.match_message(source, tag)).transpose()?,
        message,
        status,
    )
}

pub fn MPI_Improbe(
    source: c_int,
    tag: c_int,
    comm: Ref<Communicator>,
    flag: Out,
    message: Out,
    status: Option<Status>,
) -> Result {
    let found = origin(source, tag)?.map(|(source, tag)| comm.try_match_message(source, tag)).transpose()?;
    flag.set(!matches!(found, Some(None)));
    match found {
        Some(None) => message.give(ABI.MPI_MESSAGE_NULL),
        found => give(found.flatten(), message, status),
    }
}

#[inline]
pub fn MPI_Mrecv(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    message: Out,
    status: Option<Status>,
) -> Result {
    let buffer = Given(Way::Matched(message.get()), buf, count, datatype).buffer("MPI_Mrecv")?;
    let outcome = with_message(message.get(), |engine, id| engine.receive_matched(id, &buffer))?;
    message.set(ABI.MPI_MESSAGE_NULL);
    report(outcome.unwrap_or_else(|| Ok(FROM_NOBODY).into()), status)
}

pub fn MPI_Imrecv(buf: Address, count: usize, datatype: Ref<Type>, message: Out, request: Out) -> Result {
    let start = |buffer: &Buffer| {
        let id = with_message(message.get(), |engine, id| engine.start_matched(id, buffer))?;
        message.set(ABI.MPI_MESSAGE_NULL);
        id.map_or_else(|| Ok(engine()?.completed(Ok(FROM_NOBODY).into())), Ok)
    };
    if crate::check::is_on() {
        return Given(Way::Matched(message.get()), buf, count, datatype).start("MPI_Imrecv", request, start);
    }
    requests::give(start(&datatype.buffer(buf, count)?)?, request)
}

/// Reads the head of a matched message, which stays to be received. The status counts what was read.
pub fn MPIX_Mpeek(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    message: Handle,
    status: Option<Status>,
) -> Result {
    let (buffer, mut head) = (datatype.buffer(buf, count)?, [0; HEAD_LIMIT]);
    let Some(head) = head.get_mut(..buffer.len()) else {
        fail!(
            Count,
            "count is {count}, which is {} bytes; at most {HEAD_LIMIT} can be read ahead",
            buffer.len()
        );
    };
    let read = with_message(message, |engine, id| engine.peek_matched(id, head))?.unwrap_or(FROM_NOBODY);
    buffer.unpack(0, &head[..read.len]);
    report(Ok(read).into(), status)
}
