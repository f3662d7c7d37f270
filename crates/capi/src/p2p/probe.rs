//! Probes, and messages that a probe has matched.

use super::origin;
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::lock;
use crate::prelude::*;
use crate::process::engine;
use crate::requests::{self, FROM_NOBODY, report};
use engine::{HEAD_LIMIT, Matched};
use std::sync::Mutex;

/// `None` for `MPI_MESSAGE_NO_PROC`.
pub struct Message(Mutex<Option<Matched>>);

impl Object for Message {
    const KIND: Kind = Kind::Message;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Message> = Table::new();
        &TABLE
    }

    fn predefined(_name: &'static str) -> Option<Self> {
        Some(Self(Mutex::new(None)))
    }
}

impl Message {
    pub(crate) fn comm(&self) -> Option<engine::CommId> {
        lock(&self.0).as_ref().map(|matched| matched.comm().id())
    }
}

fn give(matched: Option<Matched>, message: Out, status: Option<Status>) -> Result {
    let found = matched.as_ref().map_or(FROM_NOBODY, Matched::status);
    message.set(match matched {
        Some(_) => Ref::new(Message(Mutex::new(matched)))?.handle(),
        None => ABI.MPI_MESSAGE_NO_PROC,
    });
    report(Ok(found).into(), status)
}

fn take(message: Out) -> Result<Option<Matched>> {
    let found = Ref::<Message>::find(message.get(), "message")?;
    let matched = lock(&found.0).take();
    found.free(message);
    Ok(matched)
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

pub fn MPI_Mprobe(
    source: c_int,
    tag: c_int,
    comm: Ref<Communicator>,
    message: Out,
    status: Option<Status>,
) -> Result {
    give(origin(source, tag)?.map(|(source, tag)| comm.mprobe(source, tag)).transpose()?, message, status)
}

pub fn MPI_Improbe(
    source: c_int,
    tag: c_int,
    comm: Ref<Communicator>,
    flag: Out,
    message: Out,
    status: Option<Status>,
) -> Result {
    let found = origin(source, tag)?.map(|(source, tag)| comm.improbe(source, tag)).transpose()?;
    flag.set(!matches!(found, Some(None)));
    match found {
        Some(None) => message.give(ABI.MPI_MESSAGE_NULL),
        found => give(found.flatten(), message, status),
    }
}

pub fn MPI_Mrecv(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    message: Out,
    status: Option<Status>,
) -> Result {
    let buffer = datatype.message("MPI_Mrecv", buf, count)?;
    report(take(message)?.map_or(Ok(FROM_NOBODY).into(), |matched| matched.recv(&buffer)), status)
}

pub fn MPI_Imrecv(buf: Address, count: usize, datatype: Ref<Type>, message: Out, request: Out) -> Result {
    let (engine, buffer) = (engine()?, datatype.message("MPI_Imrecv", buf, count)?);
    let id = take(message)?
        .map_or_else(|| engine.completed(Ok(FROM_NOBODY).into()), |matched| matched.irecv(&buffer));
    requests::give(id, request)
}

/// Reads the head of a matched message, which stays to be received. The status counts what was read.
pub fn MPIX_Mpeek(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    message: Ref<Message>,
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
    let read = lock(&message.0)
        .as_ref()
        .map(|matched| engine::Status { len: matched.read_head(head), ..matched.status() });
    let read = read.unwrap_or(FROM_NOBODY);
    buffer.unpack(0, &head[..read.len]);
    report(Ok(read).into(), status)
}
