//! The calls that attach, flush and detach a buffer for buffered sends.

use crate::attached::Owner;
use crate::comm::Communicator;
use crate::prelude::*;
use crate::requests;
use crate::session::Session;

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
