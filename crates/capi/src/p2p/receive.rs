//! Receives, alone and together with a send.

use super::checked::{self, Given, Way};
use super::{destination, origin, send};
use crate::check;
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::prelude::*;
use crate::requests::{self, FROM_NOBODY, report};
use datatype::{Buffer, Scratch};
use engine::{Comm, Mode, Outcome, RequestId};
use hazards::Term;

type End = Option<(u32, u32)>;

#[inline(always)]
fn start(comm: &Comm, buffer: &Buffer, from: End) -> Result<RequestId> {
    match from {
        Some((source, tag)) => Ok(comm.irecv(buffer, source, tag)?),
        None => Ok(comm.engine().completed(from_nobody(comm))),
    }
}

#[inline(always)]
fn receive(comm: &Comm, buffer: &Buffer, from: End) -> Outcome {
    match from {
        Some((source, tag)) => comm.recv(buffer, source, tag),
        None => from_nobody(comm),
    }
}

#[inline(never)]
fn from_nobody(comm: &Comm) -> Outcome {
    comm.check_not_revoked().map(|()| FROM_NOBODY).into()
}

fn exchange(comm: &Comm, data: &Buffer, to: End, into: &Buffer, from: End, status: Option<Status>) -> Result {
    let outcome = match (to, from) {
        (Some(to), Some(from)) => comm.sendrecv(data, to, into, from),
        (Some((dest, tag)), None) => comm.send(data, dest, tag, Mode::Standard).map(|()| FROM_NOBODY).into(),
        (None, _) => receive(comm, into, from),
    };
    report(outcome, status)
}

/// `copy` owns `data`, if that is not the user's.
fn start_exchange(
    comm: &Comm,
    data: &Buffer,
    to: End,
    into: &Buffer,
    from: End,
    copy: Option<Scratch>,
) -> Result<RequestId> {
    from.map(|(source, tag)| comm.check_source(source, tag)).transpose()?;
    let (send, receive) = (send::start(comm, data, to, Some(Mode::Standard))?, start(comm, into, from)?);
    if send == RequestId::SENT {
        return Ok(receive);
    }
    let engine = comm.engine().clone();
    engine.complete_at_finalize(receive);
    Ok(comm.start_task(async move {
        let (received, sent) = (engine.completion(receive).await, engine.completion(send).await);
        drop(copy);
        Outcome { status: received.status, error: received.error.or(sent.error) }
    }))
}

fn packed_copy(buffer: &Buffer) -> (Buffer, Scratch) {
    let scratch = Scratch::bytes(buffer.len());
    let copy = scratch.elements().buffer();
    copy.copy_from(buffer);
    (copy, scratch)
}

#[inline(always)]
pub fn MPI_Recv(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    source: c_int,
    tag: c_int,
    comm: Ref<Communicator>,
    status: Option<Status>,
) -> Result {
    let into = Given(Way::From(source), buf, count, datatype);
    report(receive(&comm, &into.buffer("MPI_Recv")?, origin(source, tag)?), status)
}

#[inline]
pub fn MPI_Irecv(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    source: c_int,
    tag: c_int,
    comm: Ref<Communicator>,
    request: Out,
) -> Result {
    if check::is_on() {
        let start = move |buffer: &Buffer| start(&comm, buffer, origin(source, tag)?);
        return Given(Way::From(source), buf, count, datatype).start("MPI_Irecv", request, start);
    }
    requests::give(start(&comm, &datatype.buffer(buf, count)?, origin(source, tag)?)?, request)
}

pub fn MPI_Recv_init(
    buf: Address,
    count: usize,
    datatype: Ref<Type>,
    source: c_int,
    tag: c_int,
    comm: Ref<Communicator>,
    request: Out,
) -> Result {
    let (comm, into, from) =
        (comm.comm.clone(), Given(Way::From(source), buf, count, datatype), origin(source, tag)?);
    from.map(|(source, tag)| comm.check_source(source, tag)).transpose()?;
    into.init("MPI_Recv_init", (comm.id(), request), move |buffer| start(&comm, buffer, from))
}

#[rustfmt::skip]
pub fn MPI_Sendrecv(
    sendbuf: Address, sendcount: usize, sendtype: Ref<Type>, dest: c_int, sendtag: c_int,
    recvbuf: Address, recvcount: usize, recvtype: Ref<Type>, source: c_int, recvtag: c_int,
    comm: Ref<Communicator>, status: Option<Status>,
) -> Result {
    let (data, into) = if check::is_on() {
        let (data, into) = (Given(Way::To(dest), sendbuf, sendcount, sendtype), Given(Way::From(source), recvbuf, recvcount, recvtype));
        checked::exchange_now("MPI_Sendrecv", data, into)?
    } else {
        (sendtype.buffer(sendbuf, sendcount)?, recvtype.buffer(recvbuf, recvcount)?)
    };
    exchange(&comm, &data, destination(dest, sendtag)?, &into, origin(source, recvtag)?, status)
}

#[rustfmt::skip]
pub fn MPI_Isendrecv(
    sendbuf: Address, sendcount: usize, sendtype: Ref<Type>, dest: c_int, sendtag: c_int,
    recvbuf: Address, recvcount: usize, recvtype: Ref<Type>, source: c_int, recvtag: c_int,
    comm: Ref<Communicator>, request: Out,
) -> Result {
    let (to, from) = (destination(dest, sendtag)?, origin(source, recvtag)?);
    if check::is_on() {
        let (data, into) = (Given(Way::To(dest), sendbuf, sendcount, sendtype), Given(Way::From(source), recvbuf, recvcount, recvtype));
        let (loan, data, into) = checked::exchange("MPI_Isendrecv", Term::Pending, Some(data), into)?;
        return requests::give_lending(loan, request, || start_exchange(&comm, &data, to, &into, from, None));
    }
    let (data, into) = (sendtype.buffer(sendbuf, sendcount)?, recvtype.buffer(recvbuf, recvcount)?);
    requests::give(start_exchange(&comm, &data, to, &into, from, None)?, request)
}

#[rustfmt::skip]
pub fn MPI_Sendrecv_replace(
    buf: Address, count: usize, datatype: Ref<Type>, dest: c_int, sendtag: c_int, source: c_int, recvtag: c_int,
    comm: Ref<Communicator>, status: Option<Status>,
) -> Result {
    let into = Given(Way::From(source), buf, count, datatype).buffer("MPI_Sendrecv_replace")?;
    let (data, _copy) = packed_copy(&into);
    exchange(&comm, &data, destination(dest, sendtag)?, &into, origin(source, recvtag)?, status)
}

#[rustfmt::skip]
pub fn MPI_Isendrecv_replace(
    buf: Address, count: usize, datatype: Ref<Type>, dest: c_int, sendtag: c_int, source: c_int, recvtag: c_int,
    comm: Ref<Communicator>, request: Out,
) -> Result {
    let (to, from) = (destination(dest, sendtag)?, origin(source, recvtag)?);
    let start = |into: &Buffer| {
        let (data, copy) = packed_copy(into);
        start_exchange(&comm, &data, to, into, from, Some(copy))
    };
    if check::is_on() {
        let given = Given(Way::From(source), buf, count, datatype);
        let (loan, _, into) = checked::exchange("MPI_Isendrecv_replace", Term::Pending, None, given)?;
        return requests::give_lending(loan, request, || start(&into));
    }
    requests::give(start(&datatype.buffer(buf, count)?)?, request)
}
