//! An id and an array as one message.

use super::checked::{Given, Way};
use super::probe::with_message;
use super::{destination, origin};
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::prelude::*;
use crate::requests::{self, FROM_NOBODY, report};
use datatype::Buffer;
use engine::{HeadRoom, Headed, RequestId};

const ID_LEN: usize = size_of::<i64>();

type PlaceFunction = unsafe extern "C" fn(id: i64, count: i64, extra_state: usize) -> usize;

#[rustfmt::skip]
pub fn MPIX_Send_with_id(
    id: i64, buf: Address, count: usize, datatype: Ref<Type>, dest: c_int, tag: c_int, comm: Ref<Communicator>,
) -> Result {
    let array = Given(Way::To(dest), buf, count, datatype).buffer("MPIX_Send_with_id")?;
    Ok(match destination(dest, tag)? {
        Some((dest, tag)) => comm.send_headed(&id.to_ne_bytes(), &array, dest, tag),
        None => comm.check_not_revoked(),
    }?)
}

#[rustfmt::skip]
pub fn MPIX_Isend_with_id(
    id: i64, buf: Address, count: usize, datatype: Ref<Type>, dest: c_int, tag: c_int, comm: Ref<Communicator>,
    request: Out,
) -> Result {
    let start = |array: &Buffer| {
        Ok(match destination(dest, tag)? {
            Some((dest, tag)) => comm.isend_headed(&id.to_ne_bytes(), array, dest, tag),
            None => comm.check_not_revoked().map(|()| RequestId::SENT),
        }?)
    };
    if crate::check::is_on() {
        return Given(Way::To(dest), buf, count, datatype).start("MPIX_Isend_with_id", request, start);
    }
    requests::give(start(&datatype.buffer(buf, count)?)?, request)
}

#[inline(always)]
#[rustfmt::skip]
pub fn MPIX_Recv_with_id(
    id: Out, place_fn: Callback, extra_state: usize, datatype: Ref<Type>, source: c_int, tag: c_int,
    comm: Ref<Communicator>, status: Option<Status>,
) -> Result {
    let (call, mut room) = ("MPIX_Recv_with_id", HeadRoom::default());
    datatype.committed()?;
    let Some(from) = origin(source, tag)? else {
        comm.check_not_revoked()?;
        return from_nobody(id, status);
    };
    land(call, comm.match_headed(call, &mut room, ID_LEN, from)?, id, (place_fn, extra_state), datatype, status)
}

#[rustfmt::skip]
pub fn MPIX_Mrecv_with_id(
    id: Out, place_fn: Callback, extra_state: usize, datatype: Ref<Type>, message: Out, status: Option<Status>,
) -> Result {
    let mut room = HeadRoom::default();
    datatype.committed()?;
    let headed = with_message(message.get(), |engine, it| engine.headed(it, &mut room, ID_LEN))?;
    message.set(ABI.MPI_MESSAGE_NULL);
    match headed {
        Some(headed) => land("MPIX_Mrecv_with_id", headed, id, (place_fn, extra_state), datatype, status),
        None => from_nobody(id, status),
    }
}

fn from_nobody(id: Out, status: Option<Status>) -> Result {
    id.set(0);
    report(Ok(FROM_NOBODY).into(), status)
}

#[inline(always)]
fn land(
    call: &'static str,
    message: Headed<'_>,
    id_out: Out,
    (place_fn, extra_state): (Callback, usize),
    datatype: Ref<Type>,
    status: Option<Status>,
) -> Result {
    let (len, size) = (message.array_len(), datatype.map().size());
    report(Ok(engine::Status { len, ..message.status() }).into(), status)?;
    // Most items are so, and dividing takes as long as the rest of a short receive.
    let count = if size.is_power_of_two() { len >> size.ilog2() } else { len.checked_div(size).unwrap_or(0) };
    let (Ok(id), true) = (message.head().try_into().map(i64::from_ne_bytes), count * size == len) else {
        let reason = format!(
            "that is not an id of {ID_LEN} and whole items of {size}; send it with MPIX_Send_with_id"
        );
        return Err(message.refuse(&reason).into());
    };
    id_out.set(id);
    // SAFETY: that is the callback's type in the table.
    let place = unsafe { place_fn.cast::<PlaceFunction>()(id, count as i64, extra_state) };
    let array = match (count, place) {
        (0, _) => Ok(Buffer::empty()),
        (_, 0) => {
            return Err(message
                .refuse(&format!("place_fn has no place for id {id} and {count} items"))
                .into());
        }
        _ => Given(Way::From(message.status().source as c_int), Address(place), count, datatype).buffer(call),
    };
    match array {
        Ok(array) => Ok(message.land(array).map(drop)?),
        Err(_) => Err(message.refuse(&format!("place_fn gave {place:#x}, which is no address")).into()),
    }
}
