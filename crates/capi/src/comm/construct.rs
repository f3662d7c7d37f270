//! Making communicators.

use super::{Communicator, give, retire};
use crate::group::Group;
use crate::handlers;
use crate::handlers::{Errhandler, HandlerSlot};
use crate::info::Info;
use crate::prelude::*;
use engine::{Comm, Resource};

/// Gives `comm` the topology and attributes of `parent`, and hands it to the user.
fn give_duplicate(parent: Ref<Communicator>, comm: Comm, hints: Option<Ref<Info>>, newcomm: Out) -> Result {
    let duplicate = Communicator { topology: parent.topology.clone(), ..parent.child(comm) }.register()?;
    duplicate.take_hints(hints);
    if let Err(error) = parent.attributes.copy_to(parent.handle(), &duplicate.attributes) {
        newcomm.set(ABI.MPI_COMM_NULL);
        // The failed copy is the news, whatever comes of undoing the others.
        let _ = duplicate.attributes.clear(duplicate.handle());
        return retire(duplicate).and(Err(error));
    }
    newcomm.give(duplicate.handle())
}

fn give_child(parent: &Communicator, comm: Option<Comm>, newcomm: Out) -> Result {
    give(comm.map(|comm| parent.child(comm)), newcomm)
}

pub fn MPI_Comm_dup(comm: Ref<Communicator>, newcomm: Out) -> Result {
    give_duplicate(comm, comm.dup("MPI_Comm_dup")?, None, newcomm)
}

pub fn MPI_Comm_dup_with_info(comm: Ref<Communicator>, info: Option<Ref<Info>>, newcomm: Out) -> Result {
    give_duplicate(comm, comm.dup("MPI_Comm_dup_with_info")?, info, newcomm)
}

pub fn MPI_Comm_idup(comm: Ref<Communicator>, newcomm: Out, request: Out) -> Result {
    MPI_Comm_idup_with_info(comm, None, newcomm, request)
}

pub fn MPI_Comm_idup_with_info(
    comm: Ref<Communicator>,
    info: Option<Ref<Info>>,
    newcomm: Out,
    request: Out,
) -> Result {
    let (duplicate, id) = comm.idup()?;
    give_duplicate(comm, duplicate, info, newcomm).inspect_err(|_| comm.engine().detach(id))?;
    crate::requests::give(id, request)
}

pub fn MPI_Comm_split(comm: Ref<Communicator>, color: c_int, key: c_int, newcomm: Out) -> Result {
    if color < 0 && color != ABI.MPI_UNDEFINED {
        fail!(Arg, "color is {color}; it must be MPI_UNDEFINED or not negative");
    }
    give_child(&comm, comm.split("MPI_Comm_split", u64::try_from(color).ok(), key)?, newcomm)
}

const HARDWARE_KEY: &str = "mpi_hw_resource_type";

pub fn MPI_Comm_split_type(
    comm: Ref<Communicator>,
    split_type: c_int,
    key: c_int,
    info: Option<Ref<Info>>,
    newcomm: Out,
) -> Result {
    const CALL: &str = "MPI_Comm_split_type";
    let hint = |key| info.and_then(|info| info.get(key));
    let hardware = || hint(HARDWARE_KEY).and_then(|name| comm.colour_of(Resource::named(&name)?));
    let process_set = || hint("mpi_pset_name").and_then(|name| comm.session.process_set(&name).ok());
    let colour = match split_type {
        _ if split_type == ABI.MPI_UNDEFINED => None,
        _ if split_type == ABI.MPI_COMM_TYPE_SHARED => comm.colour_of(Resource::MACHINE),
        _ if split_type == ABI.MPI_COMM_TYPE_HW_GUIDED => hardware(),
        _ if split_type == ABI.MPI_COMM_TYPE_RESOURCE_GUIDED => {
            hardware().or_else(|| Some(comm.colour_of_set(&process_set()?)))
        }
        _ if split_type == ABI.MPI_COMM_TYPE_HW_UNGUIDED => {
            let part = comm.split_unguided(CALL, key)?;
            if let (Some(info), Some((_, name))) = (info, &part) {
                info.set(HARDWARE_KEY, format_args!("hwloc://{name}"));
            }
            return give_child(&comm, part.map(|(part, _)| part), newcomm);
        }
        ..0 => return Err(unknown_split(split_type)),
        _ if [ABI.OMPI_COMM_TYPE_CU, ABI.OMPI_COMM_TYPE_CLUSTER].contains(&split_type) => Some(0),
        _ => comm.colour_of(open_mpi_resource(split_type).ok_or_else(|| unknown_split(split_type))?),
    };
    give_child(&comm, comm.split(CALL, colour, key)?, newcomm)
}

fn unknown_split(split_type: c_int) -> Error {
    Error::new(
        Class::Arg,
        format_args!("split_type is {split_type}, which is neither an MPI_COMM_TYPE nor MPI_UNDEFINED"),
    )
}

/// Open MPI's ABI has a type of split for each resource.
fn open_mpi_resource(split_type: c_int) -> Option<Resource> {
    let types = [
        (ABI.OMPI_COMM_TYPE_HWTHREAD, "PU"),
        (ABI.OMPI_COMM_TYPE_CORE, "Core"),
        (ABI.OMPI_COMM_TYPE_L1CACHE, "L1Cache"),
        (ABI.OMPI_COMM_TYPE_L2CACHE, "L2Cache"),
        (ABI.OMPI_COMM_TYPE_L3CACHE, "L3Cache"),
        (ABI.OMPI_COMM_TYPE_SOCKET, "Package"),
        (ABI.OMPI_COMM_TYPE_NUMA, "NUMANode"),
        (ABI.OMPI_COMM_TYPE_BOARD, "Machine"),
        (ABI.OMPI_COMM_TYPE_HOST, "Machine"),
    ];
    Resource::named(types.into_iter().find(|&(known, _)| known == split_type)?.1)
}

pub fn MPI_Comm_create(comm: Ref<Communicator>, group: Ref<Group>, newcomm: Out) -> Result {
    give_child(&comm, comm.create("MPI_Comm_create", &group)?, newcomm)
}

pub fn MPI_Comm_create_group(comm: Ref<Communicator>, group: Ref<Group>, tag: c_int, newcomm: Out) -> Result {
    give_child(&comm, comm.create_group("MPI_Comm_create_group", &group, tag as u32)?, newcomm)
}

pub fn MPI_Intercomm_create(
    local_comm: Ref<Communicator>,
    local_leader: c_int,
    peer_comm: Lazy<Communicator>,
    remote_leader: c_int,
    tag: c_int,
    newintercomm: Out,
) -> Result {
    let far = || match peer_comm.get() {
        Ok(common) => Ok((common.comm.clone(), remote_leader as u32)),
        Err(error) => Err(engine::Error::new(engine::Class::Comm, error.to_string())),
    };
    let joined = local_comm.intercomm("MPI_Intercomm_create", local_leader as u32, far, tag as u32);
    local_comm.child(joined.map_err(|error| error.on(local_comm.id()))?).give(newintercomm)
}

pub fn MPI_Intercomm_merge(intercomm: Ref<Communicator>, high: bool, newintracomm: Out) -> Result {
    intercomm.child(intercomm.merge("MPI_Intercomm_merge", high)?).give(newintracomm)
}

/// Makes a communicator that has no parent.
fn give_orphan(
    group: Ref<Group>,
    stringtag: &str,
    (info, errhandler): (Option<Ref<Info>>, Option<Ref<Errhandler>>),
    newcomm: Out,
    make: impl FnOnce(&engine::Session) -> engine::Result<Option<Comm>>,
) -> Result {
    let errhandler = errhandler.unwrap_or_else(handlers::initial);
    Errhandler::check(errhandler, Kind::Comm)?;
    if stringtag.len() > ABI.MPI_MAX_STRINGTAG_LEN as usize {
        fail!(Arg, "stringtag has {} characters, which is above MPI_MAX_STRINGTAG_LEN", stringtag.len());
    }
    let Some(session) = &group.session else { return give(None, newcomm) };
    let made =
        make(session)?.map(|comm| Communicator::new(comm, session.clone(), HandlerSlot::new(errhandler)));
    give(made.inspect(|made| made.take_hints(info)), newcomm)
}

pub fn MPI_Comm_create_from_group(
    group: Ref<Group>,
    stringtag: String,
    info: Option<Ref<Info>>,
    errhandler: Option<Ref<Errhandler>>,
    newcomm: Out,
) -> Result {
    give_orphan(group, &stringtag, (info, errhandler), newcomm, |session| {
        Comm::from_group("MPI_Comm_create_from_group", session, &group, &stringtag)
    })
}

pub fn MPI_Intercomm_create_from_groups(
    local_group: Ref<Group>,
    local_leader: c_int,
    remote_group: Ref<Group>,
    remote_leader: c_int,
    stringtag: String,
    info: Option<Ref<Info>>,
    errhandler: Option<Ref<Errhandler>>,
    newintercomm: Out,
) -> Result {
    let (ours, theirs) =
        ((&local_group.members, local_leader as u32), (&remote_group.members, remote_leader as u32));
    give_orphan(local_group, &stringtag, (info, errhandler), newintercomm, |session| {
        let join = || {
            Comm::intercomm_from_groups("MPI_Intercomm_create_from_groups", session, ours, theirs, &stringtag)
        };
        (remote_group.size() > 0).then(join).transpose()
    })
}
