//! Sends: four modes, each blocking, non-blocking and persistent.

use super::checked::{Given, Way};
use super::destination;
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::prelude::*;
use crate::{attached, check, requests};
use datatype::Buffer;
use engine::{Comm, Mode, RequestId};

/// `None` is the buffered mode.
#[inline(always)]
pub(super) fn start(
    comm: &Comm,
    buffer: &Buffer,
    to: Option<(u32, u32)>,
    mode: Option<Mode>,
) -> Result<RequestId> {
    match (to, mode) {
        (None, _) => Ok(comm.check_not_revoked().map(|()| RequestId::SENT)?),
        (Some((dest, tag)), Some(mode)) => Ok(comm.isend(buffer, dest, tag, mode)?),
        (Some((dest, tag)), None) => attached::send(comm, buffer, dest, tag).map(|()| RequestId::SENT),
    }
}

#[inline(always)]
fn send(comm: &Comm, buffer: &Buffer, to: Option<(u32, u32)>, mode: Option<Mode>) -> Result {
    match (to, mode) {
        (Some((dest, tag)), Some(mode)) => Ok(comm.send(buffer, dest, tag, mode)?),
        _ => start(comm, buffer, to, mode).map(drop),
    }
}

fn init(
    call: &'static str,
    comm: &Comm,
    data: Given,
    to: Option<(u32, u32)>,
    mode: Option<Mode>,
    request: Out,
) -> Result {
    to.map(|(dest, tag)| comm.check_destination(dest, tag)).transpose()?;
    let comm = comm.clone();
    data.init(call, (comm.id(), request), move |buffer| start(&comm, buffer, to, mode))
}

macro_rules! modes {
    ($($mode:expr => fn $send:ident, fn $start:ident, fn $init:ident;)*) => {$(
        #[inline]
        pub fn $send(buf: Address, count: usize, datatype: Ref<Type>, dest: c_int, tag: c_int, comm: Ref<Communicator>) -> Result {
            send(&comm, &Given(Way::To(dest), buf, count, datatype).buffer(stringify!($send))?, destination(dest, tag)?, $mode)
        }

        #[inline]
        pub fn $start(
            buf: Address, count: usize, datatype: Ref<Type>, dest: c_int, tag: c_int, comm: Ref<Communicator>, request: Out,
        ) -> Result {
            if check::is_on() {
                let start = move |buffer: &Buffer| start(&comm, buffer, destination(dest, tag)?, $mode);
                return Given(Way::To(dest), buf, count, datatype).start(stringify!($start), request, start);
            }
            requests::give(start(&comm, &datatype.buffer(buf, count)?, destination(dest, tag)?, $mode)?, request)
        }

        pub fn $init(
            buf: Address, count: usize, datatype: Ref<Type>, dest: c_int, tag: c_int, comm: Ref<Communicator>, request: Out,
        ) -> Result {
            init(stringify!($init), &comm, Given(Way::To(dest), buf, count, datatype), destination(dest, tag)?, $mode, request)
        }
    )*};
}

modes! {
    Some(Mode::Standard) => fn MPI_Send, fn MPI_Isend, fn MPI_Send_init;
    Some(Mode::Standard) => fn MPI_Rsend, fn MPI_Irsend, fn MPI_Rsend_init;
    Some(Mode::Synchronous) => fn MPI_Ssend, fn MPI_Issend, fn MPI_Ssend_init;
    None => fn MPI_Bsend, fn MPI_Ibsend, fn MPI_Bsend_init;
}
