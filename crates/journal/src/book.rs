//! A rank's journal, with the indexes by which it finds its way in the tables.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{Ordering, compiler_fence};

use bytemuck::Zeroable;
use callers::Place;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Comm, Journal, Kind, Limit, NONE, Name, OpenCall, Peer, Process, Record, Sums, Total};

/// So many of the totals are kept for calls with no site, whatever the sites take.
const KEPT_FOR_CALLS: usize = 1024;
/// Past so many pairs of peer and tag, messages with a new pair are not told apart.
const MOST_STREAMS: usize = 100_000;
/// A collective's tag is its number on the communicator, so those are counted in a few streams.
const COLLECTIVE_STREAMS: u32 = 16;
/// Fruitless tests that follow each other within this time share a record.
const POLLING_GAP: u64 = 100_000;

pub struct Book {
    journal: Journal,
    me: Process,
    names: FxHashMap<String, u16>,
    /// Many places have one site, since they differ in their callers.
    places: FxHashMap<Place, u16>,
    sites: FxHashMap<String, u16>,
    comms: FxHashMap<u64, u16>,
    totals: FxHashMap<(u16, u16), u16>,
    peers: FxHashMap<Process, u16>,
    /// How many messages each stream has had.
    streams: FxHashMap<u64, u32>,
    free_places: Vec<usize>,
    pub threads: u32,
}

/// Adds a row, unless that leaves fewer than `spare`, and gives its number.
fn append<T>(table: &mut [T], count: &mut u32, spare: usize, row: T) -> Option<u16> {
    let room = table.len() - spare;
    *table[..room].get_mut(*count as usize)? = row;
    compiler_fence(Ordering::SeqCst);
    *count += 1;
    Some(*count as u16)
}

/// Finds a text in a table, or adds it.
fn number_of(
    text: &str,
    index: &mut FxHashMap<String, u16>,
    table: &mut [Name],
    count: &mut u32,
) -> Option<u16> {
    if let Some(&number) = index.get(text) {
        return Some(number);
    }
    append(table, count, 0, Name::new(text)).inspect(|&number| _ = index.insert(text.to_owned(), number))
}

impl Book {
    pub fn new(mut journal: Journal, me: Process) -> Self {
        let head = &mut journal.tables().head;
        head.began = crate::now();
        head.ended = head.began;
        let (names, places, sites, comms, totals, peers, streams, free_places) = Default::default();
        Self { journal, me, names, places, sites, comms, totals, peers, streams, free_places, threads: 0 }
    }

    fn name(&mut self, text: &str) -> Option<u16> {
        let tables = self.journal.tables();
        number_of(text, &mut self.names, &mut tables.names, &mut tables.head.names)
    }

    pub fn known_site(&self, place: Place) -> Option<u16> {
        self.places.get(&place).copied()
    }

    pub fn add_site(&mut self, place: Place, text: &str) -> u16 {
        let tables = self.journal.tables();
        let number = match text {
            "" => Some(NONE),
            _ => number_of(text, &mut self.sites, &mut tables.sites, &mut tables.head.sites),
        };
        let number = self.within(Limit::Sites, number).unwrap_or(NONE);
        *self.places.entry(place).or_insert(number)
    }

    fn comm(&mut self, comm: Option<&Communicator>) -> u16 {
        let Some(&Communicator { key, ref name }) = comm else { return NONE };
        let (tables, row) =
            (self.journal.tables(), Comm { key, sums: Sums::zeroed(), name: Name::new(name) });
        if let Some(&number) = self.comms.get(&key) {
            tables.comms[usize::from(number) - 1].name = row.name;
            return number;
        }
        let number = append(&mut tables.comms, &mut tables.head.comms, 0, row);
        self.within(Limit::Communicators, number).map_or(NONE, |it| *self.comms.entry(key).or_insert(it))
    }

    /// Notes that a limit was passed if there was no room for a row.
    fn within(&mut self, limit: Limit, number: Option<u16>) -> Option<u16> {
        if number.is_none() {
            self.journal.tables().head.pass(limit);
        }
        number
    }

    fn total(&mut self, name: u16, site: u16) -> Option<u16> {
        if let Some(&number) = self.totals.get(&(name, site)) {
            return Some(number);
        }
        let (tables, spare) = (self.journal.tables(), if site == NONE { 0 } else { KEPT_FOR_CALLS });
        let row = Total { name: name.into(), site: site.into(), sums: Sums::zeroed() };
        let number = append(&mut tables.totals, &mut tables.head.totals, spare, row);
        let number = self.within(Limit::Sites, number)?;
        self.totals.insert((name, site), number);
        Some(number)
    }

    /// Updates a process's row, and gives its number.
    pub fn peer(&mut self, process: Process, update: impl FnOnce(&mut Peer)) -> u16 {
        let tables = self.journal.tables();
        let row = Peer { job: process.job, rank: process.rank.into(), ..Peer::zeroed() };
        let known = self.peers.get(&process).copied();
        let Some(number) = known.or_else(|| append(&mut tables.peers, &mut tables.head.peers, 0, row)) else {
            tables.head.pass(Limit::Peers);
            return NONE;
        };
        self.peers.insert(process, number);
        update(&mut tables.peers[usize::from(number) - 1]);
        number
    }

    pub fn call(&mut self, place: usize) -> &mut OpenCall {
        &mut self.journal.tables().calls[place]
    }

    fn open_calls(&mut self) -> usize {
        self.journal.tables().head.calls as usize - self.free_places.len()
    }

    /// Gives the call's place.
    pub fn open(&mut self, name: &str, site: u16, comm: Option<&Communicator>, thread: u32) -> Option<usize> {
        let (name, comm, time) = (self.name(name)?, self.comm(comm), crate::now());
        let is_first = self.open_calls() == 0;
        let tables = self.journal.tables();
        let place = match self.free_places.pop() {
            Some(place) => place,
            None => {
                let number = append(&mut tables.calls, &mut tables.head.calls, 0, OpenCall::zeroed());
                usize::from(self.within(Limit::Calls, number)?) - 1
            }
        };
        let tables = self.journal.tables();
        if is_first {
            tables.head.busy_since = time;
        }
        let record = Record { time, site, comm, thread, repeats: 1, ..Record::zeroed() };
        tables.calls[place] = OpenCall { record, waiting_since: 0 };
        compiler_fence(Ordering::SeqCst);
        tables.calls[place].record.name = name;
        Some(place)
    }

    /// Gives the call's record.
    pub fn close(&mut self, place: usize, is_test: bool) -> Record {
        let (mut record, now) = (self.call(place).record, crate::now());
        record.value = now - record.time;
        self.call(place).record.name = NONE;
        self.free_places.push(place);
        let total = self.total(record.name, record.site).or_else(|| self.total(record.name, NONE));
        let is_last = self.open_calls() == 0;
        let tables = self.journal.tables();
        tables.head.ended = now;
        if is_last {
            tables.head.busy += now - std::mem::take(&mut tables.head.busy_since);
        }
        total.inspect(|&number| tables.totals[usize::from(number) - 1].sums.add(&Sums::of(&record)));
        if record.comm != NONE {
            tables.comms[usize::from(record.comm) - 1].sums.add(&Sums::of(&record));
        }
        let key = |it: &Record| (it.kind, it.name, it.site, it.comm, it.thread, it.messages);
        let goes_on = |last: &&mut Record| {
            key(last) == key(&record) && record.time - (last.time + last.value) < POLLING_GAP
        };
        match self.journal.latest().filter(|_| is_test && record.messages == 0).filter(goes_on) {
            Some(last) => (last.value, last.repeats) = (now - last.time, last.repeats.saturating_add(1)),
            None => self.journal.push(record),
        }
        record
    }

    pub fn note(&mut self, message: &Message, thread: u32, call: Option<usize>) {
        let sent = u64::from(message.kind == Kind::Sent);
        let peer = self.peer(message.peer, |peer| {
            peer.messages += sent;
            peer.bytes += sent * message.bytes;
        });
        let Message { kind, tag, bytes, collective, .. } = *message;
        let (kind, collective) = (kind as u8, collective.into());
        let (comm, value) = (self.comm(message.comm.as_ref()), self.number(message));
        if let Some(place) = call {
            let call = &mut self.call(place).record;
            (call.peer, call.tag, call.collective) = (peer, tag, collective);
            call.comm = if call.comm == NONE { comm } else { call.comm };
            call.messages = call.messages.saturating_add(1);
            call.bytes += sent * bytes;
        }
        let time = crate::now();
        self.journal.push(Record {
            time,
            value,
            bytes,
            thread,
            tag,
            kind,
            collective,
            comm,
            peer,
            ..Record::zeroed()
        });
    }

    /// Messages with one envelope are matched in the order of their sending. So both ends can count
    /// them, and come to the same number with no word about it.
    fn number(&mut self, message: &Message) -> u64 {
        let Message { kind, peer, context, tag, collective, .. } = *message;
        let ends = if kind == Kind::Sent { (self.me, peer) } else { (peer, self.me) };
        let stream = (kind, peer, context, if collective { tag % COLLECTIVE_STREAMS } else { tag });
        let stream = FxBuildHasher.hash_one(stream);
        let mut count = 0;
        if self.streams.len() < MOST_STREAMS || self.streams.contains_key(&stream) {
            count = *self.streams.entry(stream).and_modify(|it| *it = it.wrapping_add(1)).or_default();
        } else {
            self.journal.tables().head.pass(Limit::Streams);
        }
        BuildHasherDefault::<DefaultHasher>::default().hash_one((ends, context, tag, count))
    }
}

/// One end of a message.
pub struct Message {
    pub kind: Kind,
    pub peer: Process,
    /// The receiver's context, as senders name it.
    pub context: (u32, u64),
    pub tag: u32,
    pub bytes: u64,
    pub collective: bool,
    pub comm: Option<Communicator>,
}

pub struct Communicator {
    /// The same on all its members, and on no other.
    pub key: u64,
    pub name: String,
}
