//! Quick tries at the commonest calls. An export whose body has an `_express` twin runs that first,
//! on the raw arguments, and goes on to the body unless it says that it has done the job. So these
//! check nothing that they can leave to the body, and never fail.

use crate::args::RawStatus;
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::prelude::*;
use crate::requests;
use datatype::Buffer;
use engine::RequestId;
use std::mem::ManuallyDrop;

/// The buffer, if the arguments are valid and it is one run. A macro, so that it never lies in memory.
macro_rules! dense {
    ($buf:ident, $count:ident, $datatype:ident, $measure:ident) => {{
        let len = Ref::<Type>::existing($datatype)?.$measure($buf, $count)?;
        // SAFETY: the C caller lends this memory until the operation completes.
        ManuallyDrop::new(unsafe { Buffer::bytes($buf.0 as *mut u8, len) })
    }};
}

/// `None` for a null pointer.
#[inline(always)]
fn output(raw: RawOut) -> Option<Out> {
    // SAFETY: it is an argument of the call in progress.
    unsafe { Argument::take(raw, "") }.ok()?
}

#[inline(always)]
pub fn MPI_Send_express(
    buf: Address,
    count: i64,
    datatype: Handle,
    dest: c_int,
    tag: c_int,
    comm: Handle,
) -> Option<()> {
    Ref::<Communicator>::existing(comm)?
        .try_send(&*dense!(buf, count, datatype, dense_or_huge), dest as u32, tag as u32)
        .then_some(())
}

#[inline(always)]
pub fn MPI_Isend_express(
    buf: Address,
    count: i64,
    datatype: Handle,
    dest: c_int,
    tag: c_int,
    comm: Handle,
    request: RawOut,
) -> Option<()> {
    requests::give(RequestId::SENT, output(request)?).ok()?;
    MPI_Send_express(buf, count, datatype, dest, tag, comm)
}

#[inline(always)]
pub fn MPIX_Send_with_id_express(
    id: i64,
    buf: Address,
    count: i64,
    datatype: Handle,
    dest: c_int,
    tag: c_int,
    comm: Handle,
) -> Option<()> {
    let array = dense!(buf, count, datatype, dense_bytes);
    Ref::<Communicator>::existing(comm)?
        .try_send_headed(id.to_ne_bytes(), &array, dest as u32, tag as u32)
        .then_some(())
}

/// Wildcards, whose values depend on the ABI, are left to the body.
#[inline(always)]
pub fn MPI_Irecv_express(
    buf: Address,
    count: i64,
    datatype: Handle,
    source: c_int,
    tag: c_int,
    comm: Handle,
    request: RawOut,
) -> Option<()> {
    let request = output(request)?;
    let comm = Ref::<Communicator>::existing(comm)?;
    let id = comm.try_irecv(&*dense!(buf, count, datatype, dense_bytes), source as u32, tag as u32)?;
    requests::give(id, request).ok()
}

#[inline(always)]
pub fn MPI_Iprobe_express(
    source: c_int,
    tag: c_int,
    comm: Handle,
    flag: RawOut,
    status: RawStatus,
) -> Option<()> {
    let (comm, flag) = (Ref::<Communicator>::existing(comm)?, output(flag)?);
    // SAFETY: it is an argument of the call in progress.
    let _: Option<Status> = unsafe { Argument::take(status, "") }.ok()?;
    let (source, tag) = super::origin(source, tag).ok()??;
    (!comm.engine().is_watched() && comm.pass_idle_probe(source, tag)).then(|| flag.set(false))
}
