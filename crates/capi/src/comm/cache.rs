//! What a user keeps on a communicator: attributes, a name, hints and an error handler.

use super::Communicator;
use crate::errors::codes;
use crate::handlers::Errhandler;
use crate::info::Info;
use crate::names::Name;
use crate::prelude::*;
use std::ffi::CString;
use std::sync::OnceLock;

/// The address of a predefined attribute's value. Every communicator has them.
fn predefined(comm: &Communicator, keyval: c_int) -> Option<usize> {
    static VALUES: OnceLock<[(c_int, c_int); 7]> = OnceLock::new();
    if keyval == ABI.MPI_LASTUSEDCODE {
        return Some(codes::last_used().as_ptr() as usize);
    }
    // That is the value of a key that the ABI lacks.
    if keyval < 0 {
        return None;
    }
    let job = comm.engine().job();
    let values = VALUES.get_or_init(|| {
        [
            (ABI.MPI_TAG_UB, engine::TAG_LIMIT as c_int),
            (ABI.MPI_HOST, ABI.MPI_PROC_NULL),
            (ABI.MPI_IO, ABI.MPI_ANY_SOURCE),
            (ABI.MPI_WTIME_IS_GLOBAL, (job.placement.hosts() <= 1).into()),
            (ABI.MPI_APPNUM, job.appnum as c_int),
            (ABI.MPI_UNIVERSE_SIZE, job.universe_size as c_int),
            (ABI.MPIX_FT, job.survive.into()),
        ]
    });
    values.iter().find(|(key, _)| *key == keyval).map(|(_, value)| std::ptr::from_ref(value) as usize)
}

pub fn MPI_Comm_get_attr(comm: Ref<Communicator>, keyval: c_int, value: Out, flag: Out) -> Result {
    let Some(address) = predefined(&comm, keyval) else {
        return comm.attributes.get(comm, keyval, value, flag);
    };
    value.set(address);
    flag.give(true)
}

pub fn MPI_Comm_set_attr(comm: Ref<Communicator>, keyval: c_int, value: usize) -> Result {
    comm.attributes.set(comm, keyval, value)
}

pub fn MPI_Comm_delete_attr(comm: Ref<Communicator>, keyval: c_int) -> Result {
    comm.attributes.delete(comm, keyval)
}

pub fn MPI_Comm_get_name(comm: Option<Ref<Communicator>>, name: OutText, resultlen: Out) -> Result {
    match comm {
        Some(comm) => comm.name.get(name, resultlen),
        None => Name::new("MPI_COMM_NULL").get(name, resultlen),
    }
}

pub fn MPI_Comm_set_name(comm: Ref<Communicator>, name: CString) -> Result {
    comm.name.set(name)?;
    comm.set_name(&comm.name.text());
    Ok(())
}

/// Promises that the standard lets a user make. All are false at first.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

impl Communicator {
    /// Keeps those of `info`'s hints that apply to a communicator.
    pub fn take_hints(&self, info: Option<Ref<Info>>) {
        for key in ASSERTIONS {
            info.and_then(|info| info.flag(key)).inspect(|value| self.hints.set(key, value));
        }
        self.hints.take_asserted_kinds(info);
    }
}

pub fn MPI_Comm_set_info(comm: Ref<Communicator>, info: Option<Ref<Info>>) -> Result {
    comm.take_hints(info);
    Ok(())
}

pub fn MPI_Comm_get_info(comm: Ref<Communicator>, info_used: Out) -> Result {
    let hints = Info::from_iter(ASSERTIONS.map(|key| (key, false)));
    comm.hints.pairs().into_iter().for_each(|(key, value)| hints.set(&key, value));
    let (key, kinds) = comm.session.memory_kinds();
    hints.set(key, kinds);
    hints.give(info_used)
}

pub fn MPI_Comm_get_errhandler(comm: Ref<Communicator>, errhandler: Out) -> Result {
    comm.handler.get(errhandler)
}

pub fn MPI_Comm_set_errhandler(comm: Ref<Communicator>, errhandler: Ref<Errhandler>) -> Result {
    comm.handler.set(Kind::Comm, errhandler).map(|()| comm.note_handler())
}
