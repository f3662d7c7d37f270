//! A host's agent: it starts the host's ranks, answers them, and tells the root what they do.

mod courier;
mod decoy;
mod image;
mod leftovers;
mod linkage;
mod rank;
mod seats;
mod streams;
mod trouble;
mod world;

use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};

use bootstrap::control::{Channel, RELEASE, Reply, Request, Ticket, socket_address};
use rustix::process::Signal;

use crate::protocol::{HostId, Observation, Order, Outbox, Start, Up};
use crate::source::{AgentSource, Source};
use crate::system::{Watch, allow_descriptors};
use crate::{Error, Result};
use courier::Courier;
use streams::{Credit, Feeder};
use trouble::Trouble;
use world::LocalWorld;

/// For each rank: three pipes and a socket, and three more behind a wrapper.
const DESCRIPTORS_PER_RANK: u64 = 7;

pub struct Agent {
    host: HostId,
    secret: [u8; 32],
    /// The socket on which ranks call, and its name.
    door: Option<(UnixListener, u64)>,
    /// For processes that have lost that name with their environment: it is named by this process's id.
    side_door: Option<UnixListener>,
    /// Connections that have not said who they are.
    callers: BTreeMap<u64, Channel>,
    calls: u64,
    worlds: BTreeMap<u32, LocalWorld>,
    credit: Credit,
    feeder: Feeder,
    courier: Courier,
}

impl Agent {
    pub fn new(host: HostId, secret: [u8; 32]) -> Self {
        let (callers, worlds, credit, feeder, courier) = Default::default();
        Self { host, secret, door: None, side_door: None, callers, calls: 0, worlds, credit, feeder, courier }
    }

    pub fn obey(&mut self, order: Order, outbox: &mut Outbox) {
        match order {
            Order::Start(start) if start.hosts.contains(&self.host) => {
                let world = start.number;
                if let Err(Trouble(status, message)) = self.start(*start, outbox) {
                    outbox.push_back(Up::Trouble { world, status, message });
                    outbox.push_back(Up::Done { world, host: self.host });
                }
            }
            Order::Start(_) | Order::Dial(_) | Order::Question(_) => {}
            Order::Renew { world, id } => {
                let renewed = self.worlds.get_mut(&world).map(|local| local.renew(id, self.secret, outbox));
                if let Some(Err(Trouble(status, message))) = renewed {
                    outbox.push_back(Up::Trouble { world, status, message });
                }
            }
            Order::Mark { world, ranks, fate } => {
                if let Some(world) = self.worlds.get(&world) {
                    ranks.into_iter().for_each(|ranks| world.mark(ranks, fate));
                }
            }
            Order::Address(member, address) => {
                if let Some(world) = self.worlds.get_mut(&member.world) {
                    world.addresses.insert(member.rank, Some(address));
                }
            }
            Order::Answer(member, answer) => {
                if let Some(world) = self.worlds.get(&member.world) {
                    world.reply(member.rank, &Reply::Answer(answer));
                }
            }
            Order::Release { world, from_all } => {
                self.worlds.get(&world).into_iter().for_each(|world| world.release(from_all))
            }
            Order::SignalWorld(world, signal) => {
                if let (Some(world), Some(signal)) =
                    (self.worlds.get_mut(&world), Signal::from_named_raw(signal))
                {
                    world.signal(signal);
                }
            }
            Order::Input(bytes) => self.feeder.accept(bytes),
            Order::Credit(bytes) => self.credit.refund(bytes),
            Order::Signal(signal) => self.signal(signal),
            Order::Interrupt(member) => {
                self.worlds.get(&member.world).into_iter().for_each(|world| world.interrupt(member.rank))
            }
            Order::NextPiece => self.courier.is_away = false,
            Order::TellTime(asked) => outbox.push_back(Up::Observed(Observation::Time {
                host: self.host,
                asked,
                there: journal::now(),
            })),
            Order::Finish => self.worlds.clear(),
        }
    }

    /// Asks the ranks that wait to say for what.
    pub fn inquire(&self, number: u32) {
        self.worlds.values().for_each(|world| world.inquire(number));
    }

    /// What the job calls this host, and the ids of the ranks' processes.
    pub fn residents(&self) -> (String, Vec<(judge::Process, u32)>) {
        let name = self.worlds.values().next().map(|world| world.host_name.clone());
        (name.unwrap_or_default(), self.worlds.values().flat_map(LocalWorld::pids).collect())
    }

    fn signal(&mut self, signal: i32) {
        if let Some(signal) = Signal::from_named_raw(signal) {
            self.worlds.values_mut().for_each(|world| world.signal(signal));
        }
    }

    fn start(&mut self, start: Start, outbox: &mut Outbox) -> std::result::Result<(), Trouble> {
        let door = self.open_door()?;
        let ranks = world::ranks_on(self.host, &start);
        let others: usize = self.worlds.values().map(LocalWorld::running).sum();
        allow_descriptors(128 + DESCRIPTORS_PER_RANK * (others + ranks.len()) as u64)?;
        let number = start.number;
        let world = LocalWorld::start(start, &ranks, others, door, &mut self.feeder, outbox)?;
        self.worlds.insert(number, world);
        Ok(())
    }

    fn open_door(&mut self) -> Result<u64> {
        if let Some((_, name)) = self.door {
            return Ok(name);
        }
        let name = u64::from_ne_bytes(bootstrap::random()?);
        let listen = |name| {
            let listener = UnixListener::bind_addr(&socket_address(name)?)?;
            listener.set_nonblocking(true).map(|()| listener)
        };
        let listener = listen(name)
            .map_err(|cause| Error(format!("cannot open a Unix socket for the ranks: {cause}")))?;
        // Another agent in this process, or in another PID namespace, may have the name.
        self.side_door = listen(std::process::id().into()).ok();
        self.door = Some((listener, name));
        Ok(name)
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>) {
        if let Some((listener, _)) = &self.door {
            watch.readable(listener, AgentSource::Door);
        }
        self.side_door.iter().for_each(|listener| watch.readable(listener, AgentSource::SideDoor));
        for (&number, world) in &self.worlds {
            world
                .decoy
                .listener()
                .into_iter()
                .for_each(|socket| watch.readable(socket, AgentSource::Decoy(number)));
        }
        for (&call, channel) in &self.callers {
            watch.readable(channel, AgentSource::Caller(call));
        }
        for world in self.worlds.values() {
            world.watch(watch, self.credit.is_left());
        }
        self.feeder.watch(watch);
    }

    pub fn serve(&mut self, source: AgentSource, outbox: &mut Outbox) {
        match source {
            AgentSource::Door => self.admit_callers(outbox),
            AgentSource::SideDoor => match self.side_door.as_ref().map(UnixListener::accept) {
                Some(Ok((stream, _))) => self.greet(stream, outbox),
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => self.side_door = None,
            },
            AgentSource::Decoy(world) => {
                let reason = self.worlds.get_mut(&world).and_then(|world| world.decoy.hear());
                outbox.extend(reason.map(|message| Up::Trouble { world, status: 1, message }));
            }
            AgentSource::Caller(call) => self.hear_caller(call, outbox),
            AgentSource::Rank(member, source) => {
                if let Some(world) = self.worlds.get_mut(&member.world) {
                    world.serve(member.rank, source, self.host, &mut self.credit, outbox);
                }
            }
        }
    }

    pub fn reap(&mut self, outbox: &mut Outbox) {
        self.worlds.values_mut().for_each(|world| world.reap(self.host, &mut self.credit, outbox));
    }

    fn admit_callers(&mut self, outbox: &mut Outbox) {
        while let Some((listener, _)) = &self.door {
            match listener.accept() {
                Ok((stream, _)) => self.greet(stream, outbox),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(error) => {
                    self.door = None;
                    let message = format!("cannot accept a rank's connection: {error}");
                    outbox.push_back(Up::Trouble { world: 0, status: 1, message });
                }
            }
        }
    }

    /// Another user's process is hung up on.
    fn greet(&mut self, stream: UnixStream, outbox: &mut Outbox) {
        if let Ok(channel) = Channel::new(stream) {
            self.calls += 1;
            self.callers.insert(self.calls, channel);
            self.hear_caller(self.calls, outbox);
        }
    }

    fn ticket_for(&self, caller: &Channel) -> Option<Ticket> {
        let lineage: Vec<_> = bootstrap::lineage(caller.peer()?.as_raw_pid().cast_unsigned()).collect();
        let member = self.worlds.values().find_map(|world| world.member_among(&lineage))?;
        Some(Ticket { agent: self.door.as_ref()?.1, member })
    }

    fn hear_caller(&mut self, call: u64, outbox: &mut Outbox) {
        let Some(mut channel) = self.callers.remove(&call) else { return };
        let refusal = match channel.try_receive() {
            Ok(None) => return drop(self.callers.insert(call, channel)),
            Ok(Some(Request::Join { release, .. })) if release != RELEASE => {
                format!("the library is Campion {release} but mpiexec is {RELEASE}; use the library's own")
            }
            Ok(Some(Request::Join { member, .. })) => match self.worlds.get_mut(&member.world) {
                Some(world) => return world.admit(member.rank, channel, self.secret, outbox),
                None => "the job that this process belongs to has ended".to_owned(),
            },
            Ok(Some(Request::Ticket)) => match self.ticket_for(&channel) {
                Some(ticket) => return drop(channel.send(&Reply::Ticket(ticket.to_string()), &[])),
                None => return,
            },
            Ok(Some(_)) | Err(_) => return,
        };
        let _ = channel.send(&Reply::Refused(refusal), &[]);
    }

    pub fn tick(&mut self, outbox: &mut Outbox) {
        self.feeder.write(self.host, outbox);
        self.worlds.retain(|&number, world| {
            let done = world.tick(&mut self.credit, &mut self.courier, outbox);
            if done {
                outbox.push_back(Up::Done { world: number, host: self.host });
            }
            !done
        });
        self.courier.tick(outbox);
    }
}
