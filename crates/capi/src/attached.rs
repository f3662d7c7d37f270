//! The buffers for buffered sends, by the process, session or communicator that each is attached to.

use crate::prelude::*;
use crate::process::engine;
use crate::{lock, requests};
use datatype::Buffer;
use engine::{Comm, CommId, RequestId, SendBuffer};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Owner {
    Process,
    Session(u32),
    Comm(CommId),
}

struct Attached {
    address: usize,
    size: usize,
    sends: SendBuffer,
}

static ATTACHED: Mutex<BTreeMap<Owner, Arc<Attached>>> = Mutex::new(BTreeMap::new());

pub(crate) fn send(comm: &Comm, buffer: &Buffer, dest: u32, tag: u32) -> Result {
    comm.check_destination(dest, tag)?;
    let owners = [Owner::Comm(comm.id()), Owner::Session(comm.session().id()), Owner::Process];
    let Some(attached) = owners.iter().find_map(|owner| lock(&ATTACHED).get(owner).cloned()) else {
        fail!(
            Buffer,
            "no buffer is attached for a message of {} bytes; call MPI_Buffer_attach",
            buffer.len()
        );
    };
    Ok(attached.sends.send(comm, buffer, dest, tag)?)
}

impl Owner {
    pub(crate) fn attach(self, address: usize, size: i64) -> Result {
        let automatic = address == ABI.MPI_BUFFER_AUTOMATIC;
        let size = match usize::try_from(size) {
            _ if automatic => 0,
            Err(_) => fail!(Arg, "size is {size}; it cannot be negative"),
            Ok(1..) if address == 0 => fail!(Buffer, "buffer is a null pointer, but size is {size}"),
            Ok(size) => size,
        };
        let mut all = lock(&ATTACHED);
        if all.contains_key(&self) {
            fail!(Buffer, "a buffer is attached already; detach it first");
        }
        all.insert(
            self,
            Arc::new(Attached {
                address,
                size,
                sends: SendBuffer::new(if automatic { usize::MAX } else { size }),
            }),
        );
        Ok(())
    }

    pub(crate) fn start_flush(self) -> Result<RequestId> {
        let attached = lock(&ATTACHED).get(&self).cloned();
        attached.map_or(Ok(RequestId::SENT), |attached| Ok(attached.sends.flush(engine()?)))
    }

    pub(crate) fn flush(self, call: &'static str) -> Result {
        requests::report(engine()?.wait(call, self.start_flush()?), None)
    }

    pub(crate) fn detach(self, call: &'static str, address: Out, size: Out) -> Result {
        self.flush(call)?;
        let attached = lock(&ATTACHED).remove(&self);
        address.set(attached.as_ref().map_or(0, |attached| attached.address));
        size.give(attached.map_or(0, |attached| attached.size))
    }

    /// Forgets the buffer of a communicator or session that is ending. Its messages still leave.
    pub(crate) fn end(self) -> Result {
        if lock(&ATTACHED).contains_key(&self) {
            engine()?.detach(self.start_flush()?);
            lock(&ATTACHED).remove(&self);
        }
        Ok(())
    }
}
