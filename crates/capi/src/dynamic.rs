//! Dynamic processes: spawning, ports, names and joining.

use crate::comm::{self, Communicator};
use crate::info::Info;
use crate::prelude::*;
use crate::{lock, process};
use engine::dynamic::{Offspring, PORT_NAME_LIMIT, Port};
use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;
use std::time::Duration;

static PORTS: Mutex<BTreeMap<String, Port>> = Mutex::new(BTreeMap::new());

/// Runs the reading of arguments that only the root has, so that all ranks get its error.
fn at_root<T>(call: &'static str, read: impl FnOnce() -> Result<T>) -> impl FnOnce() -> engine::Result<T> {
    move || {
        read().map_err(|error| {
            engine::Error::new(engine::Class::Foreign(error.code(call)), "its arguments are wrong")
        })
    }
}

fn hints(info: Handle) -> Result<Option<Ref<Info>>> {
    (info != ABI.MPI_INFO_NULL).then(|| Ref::find(info, "info")).transpose()
}

fn give_port(name: &str, port_name: OutText) -> Result {
    port_name.set(name, ABI.MPI_MAX_PORT_NAME).map(drop)
}

fn not_open(name: &str) -> Error {
    Error::new(Class::Port, format!("port_name is {name:?}, which is not a port that this process has open"))
}

pub fn MPI_Open_port(_info: Option<Ref<Info>>, port_name: OutText) -> Result {
    let port = Port::open(process::engine()?)?;
    give_port(port.name(), port_name)?;
    lock(&PORTS).insert(port.name().to_owned(), port);
    Ok(())
}

pub fn MPI_Close_port(port_name: String) -> Result {
    lock(&PORTS).remove(&port_name).map(|port| port.close()).ok_or_else(|| not_open(&port_name))
}

pub fn MPI_Comm_accept(
    port_name: Text,
    info: Handle,
    root: c_int,
    comm: Ref<Communicator>,
    newcomm: Out,
) -> Result {
    let port = at_root("MPI_Comm_accept", || {
        let name = hints(info).and_then(|_| port_name.read())?;
        lock(&PORTS).get(&name).cloned().ok_or_else(|| not_open(&name))
    });
    comm.child(comm.accept("MPI_Comm_accept", root as u32, port)?).give(newcomm)
}

pub fn MPI_Comm_connect(
    port_name: Text,
    info: Handle,
    root: c_int,
    comm: Ref<Communicator>,
    newcomm: Out,
) -> Result {
    let seconds = |text: String| match text.trim().parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(limit)) => Ok(limit),
        _ => fail!(InfoValue, "timeout is {text:?}; set it to a number of seconds"),
    };
    let target = at_root("MPI_Comm_connect", || {
        Ok((port_name.read()?, hints(info)?.and_then(|info| info.get("timeout")).map(seconds).transpose()?))
    });
    comm.child(comm.connect("MPI_Comm_connect", root as u32, target)?).give(newcomm)
}

pub fn MPI_Comm_join(fd: c_int, intercomm: Out) -> Result {
    if fd < 0 {
        fail!(Arg, "fd is {fd}, which is not a descriptor");
    }
    let own = Ref::<Communicator>::find(ABI.MPI_COMM_SELF, "MPI_COMM_SELF")?;
    // SAFETY: the C caller passed a descriptor that stays open for the call.
    let socket = unsafe { BorrowedFd::borrow_raw(fd) };
    own.child(own.join_socket("MPI_Comm_join", socket)?).give(intercomm)
}

pub fn MPI_Comm_disconnect(comm: Out) -> Result {
    let found = Ref::<Communicator>::to_free(comm, "comm")?;
    found.attributes.clear(found.handle())?;
    found.disconnect("MPI_Comm_disconnect")?;
    comm::free(comm)
}

pub fn MPI_Publish_name(service_name: String, _info: Option<Ref<Info>>, port_name: String) -> Result {
    if port_name.is_empty() || port_name.len() > PORT_NAME_LIMIT.max(ABI.MPI_MAX_PORT_NAME as usize - 1) {
        fail!(Port, "port_name has {} bytes, which no port's name has", port_name.len());
    }
    Ok(process::engine()?.publish_name(&service_name, &port_name)?)
}

pub fn MPI_Unpublish_name(service_name: String, _info: Option<Ref<Info>>, port_name: String) -> Result {
    Ok(process::engine()?.unpublish_name(&service_name, &port_name)?)
}

pub fn MPI_Lookup_name(service_name: String, _info: Option<Ref<Info>>, port_name: OutText) -> Result {
    give_port(&process::engine()?.lookup_name(&service_name)?, port_name)
}

fn offspring(command: Text, argv: Strings, maxprocs: c_int, info: Handle) -> Result<Offspring> {
    let Ok(ranks @ 1..) = u32::try_from(maxprocs) else {
        fail!(Arg, "maxprocs is {maxprocs}, but must be at least 1")
    };
    let info = hints(info)?;
    let hint = |key| info.and_then(|info| info.get(key));
    let variables = hint("env").unwrap_or_default();
    let variables = variables.lines().filter_map(|line| line.split_once('='));
    let chosen = [
        ("mpi_initial_errhandler", &settings::INITIAL_ERRHANDLER),
        (crate::info::MEMORY_KINDS.0, &settings::MEMORY_ALLOC_KINDS),
    ];
    let chosen =
        chosen.into_iter().filter_map(|(key, setting)| Some((setting.name.into(), hint(key)?.into())));
    let word = |word: CString| OsString::from_vec(word.into_bytes());
    Ok(Offspring {
        command: [command.bytes()?].into_iter().chain(argv.all()).map(word).collect(),
        ranks,
        environment: variables.map(|(name, value)| (name.into(), value.into())).chain(chosen).collect(),
        folder: hint("wdir").unwrap_or_default().into(),
        search: hint("path").map(Into::into),
        hosts: hint("host").or_else(|| hint("hosts")),
        hostfile: hint("hostfile").map(Into::into),
    })
}

/// A spawn starts all its processes or none, so they all have one code.
fn spawn(
    call: &'static str,
    comm: Ref<Communicator>,
    root: c_int,
    intercomm: Out,
    errcodes: Array,
    read: impl FnOnce() -> Result<Vec<Offspring>>,
) -> Result {
    let mut asked = 0;
    let read = || read().inspect(|all| asked = all.iter().map(|child| child.ranks as usize).sum());
    let spawned = comm.spawn(call, root as u32, at_root(call, read));
    if errcodes.address() != ABI.MPI_ERRCODES_IGNORE {
        let outcome =
            spawned.as_ref().map(|children| (children.addressed().size() as usize, ABI.MPI_SUCCESS));
        let (count, code) = outcome.unwrap_or((asked, ABI.MPI_ERR_SPAWN));
        errcodes.slice(count)?.iter().for_each(|errcode| errcode.set(code));
    }
    intercomm.give(ABI.MPI_COMM_NULL)?;
    comm.child(spawned?).give(intercomm)
}

pub fn MPI_Comm_spawn(
    command: Text,
    argv: Strings,
    maxprocs: c_int,
    info: Handle,
    root: c_int,
    comm: Ref<Communicator>,
    intercomm: Out,
    array_of_errcodes: Array,
) -> Result {
    let read = || Ok(vec![offspring(command, argv, maxprocs, info)?]);
    spawn("MPI_Comm_spawn", comm, root, intercomm, array_of_errcodes, read)
}

pub fn MPI_Comm_spawn_multiple(
    count: c_int,
    array_of_commands: Strings,
    array_of_argv: Strings,
    array_of_maxprocs: Array,
    array_of_info: Array,
    root: c_int,
    comm: Ref<Communicator>,
    intercomm: Out,
    array_of_errcodes: Array,
) -> Result {
    let read = || {
        let Ok(count @ 1..) = usize::try_from(count) else {
            fail!(Count, "count is {count}, but must be at least 1")
        };
        let each = array_of_maxprocs.read(count)?.into_iter().zip(array_of_info.read(count)?).enumerate();
        each.map(|(at, (ranks, info))| {
            offspring(array_of_commands.at(at)?, array_of_argv.line(at), ranks, info)
        })
        .collect()
    };
    spawn("MPI_Comm_spawn_multiple", comm, root, intercomm, array_of_errcodes, read)
}
