//! The buffers that users attach to the process, to a session or to a communicator.

use crate::comm::Communicator;
use crate::prelude::*;
use crate::process::engine;
use crate::session::Session;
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

pub(super) fn send(comm: &Comm, buffer: &Buffer, dest: u32, tag: u32) -> Result {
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
    fn attach(self, address: usize, size: i64) -> Result {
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

    fn start_flush(self) -> Result<RequestId> {
        let attached = lock(&ATTACHED).get(&self).cloned();
        attached.map_or(Ok(RequestId::SENT), |attached| Ok(attached.sends.flush(engine()?)))
    }

    fn flush(self, call: &'static str) -> Result {
        requests::report(engine()?.wait(call, self.start_flush()?), None)
    }

    fn detach(self, call: &'static str, address: Out, size: Out) -> Result {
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

macro_rules! owners {
    ($(($($object:ident: $type:ty)?) => $owner:expr, fn $attach:ident, fn $detach:ident, fn $flush:ident, fn $iflush:ident;)*) => {$(
        pub fn $attach($($object: $type,)? buffer: usize, size: i64) -> Result {
            $owner.attach(buffer, size)
        }

        pub fn $detach($($object: $type,)? buffer_addr: Out, size: Out) -> Result {
            $owner.detach(stringify!($detach), buffer_addr, size)
        }

        pub fn $flush($($object: $type)?) -> Result {
            $owner.flush(stringify!($flush))
        }

        pub fn $iflush($($object: $type,)? request: Out) -> Result {
            requests::give($owner.start_flush()?, request)
        }
    )*};
}

owners! {
    () => Owner::Process,
        fn MPI_Buffer_attach, fn MPI_Buffer_detach, fn MPI_Buffer_flush, fn MPI_Buffer_iflush;
    (comm: Ref<Communicator>) => Owner::Comm(comm.id()),
        fn MPI_Comm_attach_buffer, fn MPI_Comm_detach_buffer, fn MPI_Comm_flush_buffer, fn MPI_Comm_iflush_buffer;
    (session: Ref<Session>) => Owner::Session(session.id()),
        fn MPI_Session_attach_buffer, fn MPI_Session_detach_buffer, fn MPI_Session_flush_buffer, fn MPI_Session_iflush_buffer;
}
