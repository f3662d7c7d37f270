//! Makes one proven connection to each peer, whichever side calls.
//!
//! Only the kernel's part of a call has a time limit, and a silent host is called again. A process that has picked up and says
//! nothing may be computing, so the other places are tried meanwhile and none is given up.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::io::Errno;
use smallvec::SmallVec;

use super::address::{Address, Place};
use super::handshake::{Handshake, Step};
use super::listeners::Listeners;
use super::search::{Failure, Search};
use super::sentry::Sentry;
use super::socket::{Socket, explain};
use super::watcher::{Key, Watcher};
use crate::ProcessId;
use crate::network::Options;
use crate::network::interface::{Config, Warner, random};

/// The head start that each place has over the next.
const STAGGER: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// The most callers that have not yet signed a hello. One more pushes out the oldest.
const UNKNOWN_LIMIT: usize = 64;
/// The most connections under way with one peer, so that a replayed hello costs little.
const ATTEMPT_LIMIT: usize = 40;

pub enum Outcome {
    /// The socket is still watched, under its old key.
    Open(ProcessId, Socket),
    Unreachable(ProcessId, String),
}

/// A connection that is not yet proven and chosen.
struct Attempt {
    socket: Socket,
    handshake: Handshake,
    /// Where we called, if we did.
    place: Option<Place>,
    /// Set until the kernels have connected.
    deadline: Option<Instant>,
}

pub struct Connector {
    config: Config,
    options: Options,
    listeners: Listeners,
    attempts: FxHashMap<u32, Attempt>,
    next_attempt: u32,
    unknown: VecDeque<u32>,
    known: FxHashMap<ProcessId, SmallVec<[u32; 2]>>,
    searches: FxHashMap<ProcessId, Search>,
    /// Peers that are connected or given up. There is never a second connection.
    settled: FxHashSet<ProcessId>,
    /// For each other host, the address that worked.
    proven: FxHashMap<u64, IpAddr>,
    /// Given up to turn a caller away when no descriptor is left.
    spare: Option<OwnedFd>,
    warner: Warner,
    pub outcomes: Vec<Outcome>,
}

impl Connector {
    pub fn new(config: Config, options: &Options, watcher: &Watcher) -> Result<Self, String> {
        let listeners = Listeners::open(config.host_only, options)?;
        for (index, socket) in (0..).zip(&listeners.sockets) {
            watcher.add(&socket.fd, Key::Listener(index), false).map_err(explain)?;
        }
        Ok(Self {
            spare: listeners.sockets[0].fd.try_clone().ok(),
            warner: Warner::new(&config),
            config,
            options: options.clone(),
            listeners,
            attempts: Default::default(),
            next_attempt: 0,
            unknown: Default::default(),
            known: Default::default(),
            searches: Default::default(),
            settled: Default::default(),
            proven: Default::default(),
            outcomes: Vec::new(),
        })
    }

    pub fn address(&self) -> &Address {
        &self.listeners.address
    }

    pub fn is_searching(&self) -> bool {
        !self.searches.is_empty()
    }

    /// Starts to look for a peer. An [`Outcome`] follows.
    pub fn call(&mut self, peer: ProcessId, watcher: &Watcher) {
        if !self.settled.contains(&peer) {
            self.searches.entry(peer).or_insert_with(|| Search::new(Instant::now()));
            self.advance(peer, watcher);
        }
    }

    /// Ends all that is under way with a peer, for good.
    pub fn settle(&mut self, peer: ProcessId, watcher: &Watcher) {
        self.settled.insert(peer);
        self.searches.remove(&peer);
        for id in self.known.remove(&peer).unwrap_or_default() {
            self.close(id, watcher);
        }
    }

    /// Does what has fallen due.
    pub fn tick(&mut self, now: Instant, watcher: &Watcher) {
        let is_late = |attempt: &Attempt| attempt.deadline.is_some_and(|deadline| deadline <= now);
        let late: Vec<_> = self.attempts.iter().filter(|(_, it)| is_late(it)).map(|(&id, _)| id).collect();
        for id in late {
            // It may have connected while this process computed.
            self.attend(id, watcher);
            if self.attempts.get(&id).is_some_and(is_late) {
                let reason = format!("no answer in {} s", self.options.connect_timeout.as_secs());
                self.fail(id, &reason, Failure::Silence, watcher);
            }
        }
        self.searches.values_mut().for_each(|search| search.keep_time(now));
        let due = self.searches.iter().filter(|(_, search)| search.has_steps() && search.next_step <= now);
        for peer in due.map(|(&peer, _)| peer).collect::<Vec<_>>() {
            self.advance(peer, watcher);
        }
    }

    /// Watches the hosts that have picked up for a process that has yet to answer.
    pub fn check_health(&mut self, now: Instant, sentry: &mut Sentry, watcher: &Watcher) {
        let connected = self.attempts.iter_mut().filter(|(_, attempt)| attempt.deadline.is_none());
        let lost: Vec<_> = connected
            .filter_map(|(&id, it)| {
                Some((id, sentry.examine(it.handshake.peer()?, &mut it.socket, now).err()?))
            })
            .collect();
        lost.into_iter().for_each(|(id, reason)| self.fail(id, &reason, Failure::Final, watcher));
    }

    /// Takes the next step of a search, or ends it if there is none.
    fn advance(&mut self, peer: ProcessId, watcher: &Watcher) {
        if let Err(reason) = self.look_up(peer) {
            return self.give_up(peer, reason, watcher);
        }
        let Some(search) = self.searches.get_mut(&peer) else { return };
        let Some((_, secret)) = search.contact else { return };
        while let Some(place) = search.untried.pop_front() {
            let now = Instant::now();
            match Socket::connect(place) {
                Ok(socket) => {
                    search.next_step = now + STAGGER;
                    let handshake = Handshake::caller(self.config.me, peer, secret, random());
                    let deadline = Some(now + self.options.connect_timeout);
                    return self.start(Attempt { socket, handshake, place: Some(place), deadline }, watcher);
                }
                // A Unix socket's backlog is full, and stays so until its owner polls.
                Err(Errno::AGAIN) if matches!(place, Place::Unix(_)) => {
                    search.next_step = now + LONGEST_PAUSE;
                    return search.untried.push_front(place);
                }
                Err(error) => search.note_failure(place, &explain(error), Failure::of(error)),
            }
        }
        if self.known.get(&peer).is_none_or(|attempts| attempts.is_empty()) {
            let proven = search.contact.as_ref().and_then(|(address, _)| self.proven.get(&address.stack));
            if search.start_again(proven.copied(), self.options.patience) {
                search.warning(self.options.patience).into_iter().for_each(|text| self.warner.warn(text));
            } else {
                let reason = search.verdict(&self.listeners.address);
                self.give_up(peer, reason, watcher);
            }
        }
    }

    fn look_up(&mut self, peer: ProcessId) -> Result<(), String> {
        let Some(search) = self.searches.get_mut(&peer).filter(|search| search.contact.is_none()) else {
            return Ok(());
        };
        let Some(contact) = (self.config.directory)(peer)? else {
            search.next_step = Instant::now() + search.pause;
            search.pause = LONGEST_PAUSE.min(search.pause * 2);
            return Ok(());
        };
        let address = Address::decode(&contact.address)
            .ok_or("its address cannot be read; run the same version of Campion everywhere")?;
        let Listeners { address: ours, interfaces, .. } = &self.listeners;
        let mut places = address.places(ours.stack, interfaces, self.options.is_forced());
        let proven = self.proven.get(&address.stack);
        places.sort_by_key(|place| !matches!(place, Place::Tcp(port) if Some(&port.ip()) == proven));
        search.untried = places.into();
        search.contact = Some((address, contact.secret));
        Ok(())
    }

    fn give_up(&mut self, peer: ProcessId, reason: String, watcher: &Watcher) {
        self.settle(peer, watcher);
        self.outcomes.push(Outcome::Unreachable(peer, reason));
    }

    /// Takes the calls that wait on a listener.
    pub fn accept(&mut self, listener: u32, watcher: &Watcher) {
        for _ in 0..UNKNOWN_LIMIT / 2 {
            match self.listeners.sockets[listener as usize].accept() {
                Ok(socket) => {
                    if self.unknown.len() >= UNKNOWN_LIMIT {
                        self.close(self.unknown[0], watcher);
                    }
                    let handshake = Handshake::called(self.config.me, self.config.secret, random());
                    self.start(Attempt { socket, handshake, place: None, deadline: None }, watcher);
                }
                Err(Errno::AGAIN) => return,
                Err(error @ (Errno::MFILE | Errno::NFILE)) => match self.unknown.front() {
                    Some(&oldest) => self.close(oldest, watcher),
                    None => return self.turn_away(listener, error),
                },
                // The caller's own trouble, which accept(2) passes on.
                Err(_) => {}
            }
        }
    }

    /// Closes a call for which there is no descriptor: left in the backlog, it would wait for ever.
    fn turn_away(&mut self, listener: u32, error: Errno) {
        let listener = &self.listeners.sockets[listener as usize];
        self.spare = None;
        if listener.accept().is_ok() {
            self.warner.warn(format!("a connection was turned away: {}", explain(error)));
        }
        self.spare = listener.fd.try_clone().ok();
    }

    fn start(&mut self, attempt: Attempt, watcher: &Watcher) {
        let id = self.next_attempt;
        self.next_attempt = id.wrapping_add(1);
        let watched = (attempt.socket.tune(self.options.patience))
            .and_then(|()| watcher.add(&attempt.socket.fd, Key::Attempt(id), attempt.deadline.is_some()));
        match attempt.handshake.peer() {
            Some(peer) => self.known.entry(peer).or_default().push(id),
            None => self.unknown.push_back(id),
        }
        self.attempts.insert(id, attempt);
        match watched {
            Ok(()) => self.attend(id, watcher),
            Err(error) => self.fail(id, &explain(error), Failure::Final, watcher),
        }
    }

    /// Carries a handshake as far as it goes.
    pub fn attend(&mut self, id: u32, watcher: &Watcher) {
        match self.converse(id, watcher) {
            Ok(Step::More) | Err(Errno::AGAIN) => {}
            Ok(Step::Open) => self.open(id, watcher),
            Ok(Step::Stranger) => self.fail(id, "something else answers there", Failure::Final, watcher),
            Err(Errno::CONNRESET | Errno::PIPE) => {
                let repeat = self.attempts.get(&id).is_some_and(|attempt| attempt.handshake.is_unanswered());
                let failure = if repeat { Failure::Overload } else { Failure::Final };
                self.fail(id, "it closed the connection", failure, watcher);
            }
            Err(error) => self.fail(id, &explain(error), Failure::of(error), watcher),
        }
    }

    fn converse(&mut self, id: u32, watcher: &Watcher) -> Result<Step, Errno> {
        let Some(Attempt { socket, handshake, deadline, .. }) = self.attempts.get_mut(&id) else {
            return Ok(Step::More);
        };
        // A new connection always has room for the few bytes of a handshake.
        let say = |bytes: &[u8]| if socket.send(bytes)? == bytes.len() { Ok(()) } else { Err(Errno::NOBUFS) };
        if deadline.is_some() {
            say(&handshake.hello())?;
            *deadline = None;
            return watcher.change(&socket.fd, Key::Attempt(id), false).map(|()| Step::More);
        }
        loop {
            let (mut room, mut reply) = (vec![0; handshake.wanted()], Vec::new());
            let len = socket.receive(&mut room)?;
            if len == 0 {
                return Err(Errno::CONNRESET);
            }
            let was_unknown = handshake.peer().is_none();
            let step = handshake.hear(&room[..len], &mut reply);
            if let Some(peer) = handshake.peer().filter(|_| was_unknown) {
                if self.settled.contains(&peer) || self.known.entry(peer).or_default().len() >= ATTEMPT_LIMIT
                {
                    return Err(Errno::ALREADY);
                }
                self.unknown.retain(|&other| other != id);
                self.known.entry(peer).or_default().push(id);
            }
            if !reply.is_empty() {
                say(&reply)?;
            }
            if step != Step::More {
                return Ok(step);
            }
        }
    }

    fn open(&mut self, id: u32, watcher: &Watcher) {
        let Some(attempt) = self.attempts.remove(&id) else { return };
        let Some(peer) = attempt.handshake.peer() else { return };
        let contact = self.searches.get(&peer).and_then(|search| search.contact.as_ref());
        if let (Some(Place::Tcp(port)), Some((address, _))) = (attempt.place, contact) {
            self.proven.insert(address.stack, port.ip());
        }
        self.settle(peer, watcher);
        self.outcomes.push(Outcome::Open(peer, attempt.socket));
    }

    fn fail(&mut self, id: u32, reason: &str, failure: Failure, watcher: &Watcher) {
        let Some(attempt) = self.attempts.get(&id) else { return };
        let (peer, place) = (attempt.handshake.peer(), attempt.place);
        self.close(id, watcher);
        let Some((peer, search)) = peer.and_then(|peer| Some((peer, self.searches.get_mut(&peer)?))) else {
            return;
        };
        if let Some(place) = place {
            search.note_failure(place, reason, failure);
        }
        self.advance(peer, watcher);
    }

    fn close(&mut self, id: u32, watcher: &Watcher) {
        self.unknown.retain(|&other| other != id);
        let Some(attempt) = self.attempts.remove(&id) else { return };
        watcher.remove(&attempt.socket.fd);
        if let Some(attempts) = attempt.handshake.peer().and_then(|peer| self.known.get_mut(&peer)) {
            attempts.retain(|&mut other| other != id);
        }
    }
}
