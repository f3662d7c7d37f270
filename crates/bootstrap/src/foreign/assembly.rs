//! Ranks find out who shares their host, and share its memory and the job's secret.
//!
//! Each rank puts a card in the store. Rank 0 reads them all and puts the world, so that the store
//! is asked a number of questions in proportion to the ranks. Each host's first rank then plays agent.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use node_table::NodeTable;
use os::SharedMemory;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use serde::{Deserialize, Serialize};

use super::address_book;
use super::store::{Identity, Store};
use crate::control::{Channel, World, socket_address};
use crate::error::{Context, Error, Result};
use crate::hardware::{Layout, Localities};
use crate::seal::{PublicKey, Recipient, Sealed, seal};
use crate::{host_name, process, random};

#[derive(Serialize, Deserialize)]
struct Card {
    /// Ranks can share memory if they reach each other's abstract sockets: one kernel, one network
    /// namespace, and by this library's rule one user.
    place: (String, String, u64, u32),
    door: u64,
    key: PublicKey,
    terms: settings::Terms,
}

/// What a host's ranks need of its first.
#[derive(Serialize, Deserialize)]
struct Host {
    door: u64,
    secret: Sealed,
}

pub struct Assembly {
    pub world: World,
    pub secret: [u8; 32],
    pub layout: Layout,
    /// The node table, the transport's segment, and the address book.
    pub memories: [SharedMemory; 3],
}

pub fn assemble(store: &mut dyn Store, me: &Identity) -> Result<Assembly> {
    if me.rank >= me.size {
        return Err(Error(format!("the launcher says that this is rank {} of {}", me.rank, me.size)));
    }
    let (door, recipient) = (u64::from_ne_bytes(random()?), Recipient::new()?);
    let listener = socket_address(door).and_then(|address| UnixListener::bind_addr(&address));
    let listener = listener.context("cannot open a Unix socket")?;
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let network = std::fs::metadata("/proc/self/ns/net").map_or(0, |namespace| namespace.ino());
    let place = (host_name(), boot, network, rustix::process::geteuid().as_raw());
    store.write(
        me.rank,
        "card",
        &Card { place, door, key: recipient.key, terms: settings::Terms::in_force() },
    )?;
    store.fence()?;
    if me.rank == 0 {
        describe_world(store, me)?;
    }
    store.fence()?;

    let world: World = store.read(0, "world")?;
    let here = world.placement.host_of(me.rank);
    let host: Host = store.read(0, &format!("host{here}"))?;
    if host.door == door {
        let locals = world.placement.ranks_on(here).len();
        receive_neighbours(&listener, world, me.rank, locals, recipient.open(&host.secret)?)
    } else {
        call_on_first(host.door, world, me.rank)
    }
}

fn describe_world(store: &mut dyn Store, me: &Identity) -> Result<()> {
    let (secret, agreed) = (random()?, settings::Terms::in_force());
    let (mut places, mut host_of) = (HashMap::new(), Vec::new());
    for rank in 0..me.size {
        let Card { place, door, key, terms } = store.read(rank, "card")?;
        agreed.compare(0, &terms, rank).map_err(Error)?;
        let next = places.len() as u32;
        host_of.push(*places.entry(place).or_insert(next));
        if host_of.last() == Some(&next) {
            store.write(0, &format!("host{next}"), &Host { door, secret: seal(&secret, &key)? })?;
        }
    }
    let (id, universe_size) = (u64::from_ne_bytes(random()?), me.universe_size.max(me.size));
    let (placement, survive) = (host_of.into_iter().collect(), settings::SURVIVE.is_on());
    store.write(0, "world", &World { id, universe_size, placement, survive, parent_port: None })
}

/// The launcher may have bound each rank to a core, so a host is oversubscribed only if all its ranks'
/// processors together are too few.
fn receive_neighbours(
    door: &UnixListener,
    world: World,
    rank: u32,
    locals: usize,
    secret: [u8; 32],
) -> Result<Assembly> {
    const FAILED: &str = "cannot share memory with this host's other ranks";
    let id = u64::from_ne_bytes(random()?);
    let (_mapped, node_table) =
        NodeTable::create(id, world.placement.size(), locals as u32).context(FAILED)?;
    let memories = [
        SharedMemory::adopt(node_table).context(FAILED)?,
        crate::create_segment(locals).context(FAILED)?,
        address_book::create(world.placement.size() as usize).context(FAILED)?,
    ];
    set_socket_timeout(door, Timeout::Recv, Some(Duration::from_secs(1))).context(FAILED)?;
    let (mut neighbours, mut masks) = (Vec::new(), vec![(rank, process::cpu_list())]);
    while neighbours.len() + 1 < locals {
        if let Ok(mut channel) = Channel::new(await_call(door).context(FAILED)?) {
            masks.push(channel.receive().context(FAILED)?);
            neighbours.push(channel);
        }
    }
    let cpus: HashSet<_> = masks.iter().flat_map(|(_, mask)| mask).collect();
    let localities = Localities::find(masks.iter().map(|(rank, mask)| (*rank, &mask[..])));
    let layout = Layout { cores_each: cpus.len() / locals, localities };
    for channel in &neighbours {
        channel.send(&(secret, &layout), &memories.each_ref().map(AsFd::as_fd)).context(FAILED)?;
    }
    // The memory could otherwise go with this process, before they have it.
    neighbours.iter_mut().try_for_each(Channel::receive::<()>).context(FAILED)?;
    Ok(Assembly { world, secret, layout, memories })
}

/// Counts the door's timeouts of a second, and not the time, in which this process may have been stopped.
fn await_call(door: &UnixListener) -> io::Result<UnixStream> {
    let (limit, setting) = (settings::START_TIMEOUT.seconds(), settings::START_TIMEOUT.name);
    let lack =
        |seconds| format!("a rank on {} has not answered for {seconds} seconds (see {setting})", host_name());
    for seconds in 1..=limit.as_secs() {
        match door.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            other => return other.map(|(stream, _)| stream),
        }
        if seconds == settings::warning_delay(limit).as_secs() {
            process::say(&format!("warning: {}; MPI_Init waits for it", lack(seconds)));
        }
    }
    Err(io::Error::other(lack(limit.as_secs())))
}

fn call_on_first(door: u64, world: World, rank: u32) -> Result<Assembly> {
    const FAILED: &str = "cannot share memory with this host's first rank";
    let mut channel = Channel::connect(door).context(FAILED)?;
    channel.send(&(rank, process::cpu_list()), &[]).context(FAILED)?;
    let (secret, layout) = channel.receive().context(FAILED)?;
    let [node_table, segment, book] =
        channel.take_files()?.map(|file| SharedMemory::adopt(file).context(FAILED));
    let memories = [node_table?, segment?, book?];
    channel.send(&(), &[]).context(FAILED)?;
    Ok(Assembly { world, secret, layout, memories })
}
