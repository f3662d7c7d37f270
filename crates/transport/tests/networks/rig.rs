//! Several processes' networks in one thread, each polled only when a test says so.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use campion_transport::ProcessId;
use campion_transport::network::{Choice, Config, Contact, Event, Network, Options, Trust, open_with};
use os::Span;

pub type Book = Arc<Mutex<HashMap<ProcessId, Contact>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unix,
    Tcp,
    Encrypted,
    Ofi,
    StrictOfi,
}

impl Kind {
    pub fn options(self) -> Options {
        let choice = match self {
            Self::Unix => Choice::Auto,
            Self::Tcp | Self::Encrypted => Choice::Tcp,
            Self::Ofi | Self::StrictOfi => Choice::Ofi,
        };
        Options {
            choice,
            trust: if self == Self::Encrypted { Trust::Nothing } else { Trust::Loopback },
            strict: self == Self::StrictOfi,
            interfaces: "127.0.0.1".to_owned(),
            ..Options::from_settings(false)
        }
    }
}

pub struct Node {
    pub id: ProcessId,
    pub net: Box<dyn Network>,
    pub frames: Vec<(ProcessId, Vec<u8>)>,
    pub fetched: Vec<(ProcessId, u32)>,
    pub aborted: Vec<u32>,
    pub lost: Vec<(ProcessId, String)>,
    pub warnings: Receiver<String>,
}

thread_local! {
    /// Whether the engine would hold a lane's lock now.
    static IS_LOCKED: Cell<bool> = const { Cell::new(true) };
}

fn may_block() {
    assert!(!IS_LOCKED.get(), "the network has made a call that may block");
}

pub fn unlocked(calls: Vec<impl FnOnce()>) {
    IS_LOCKED.set(false);
    calls.into_iter().for_each(|call| call());
    IS_LOCKED.set(true);
}

pub fn id(rank: u32) -> ProcessId {
    ProcessId { job: 1, rank }
}

impl Node {
    /// Starts a process that looks others up in `book`, and is not yet in it.
    pub fn unlisted(kind: Kind, id: ProcessId, book: &Book) -> Self {
        Self::open(&kind.options(), kind == Kind::Unix, id, book).unwrap()
    }

    pub fn open(options: &Options, host_only: bool, id: ProcessId, book: &Book) -> Result<Self, String> {
        let (sender, warnings) = channel();
        let warn = Arc::new(move |text| (may_block(), sender.send(text).unwrap()).1);
        let book = book.clone();
        let directory = Arc::new(move |peer| (may_block(), Ok(book.lock().unwrap().get(&peer).cloned())).1);
        IS_LOCKED.set(false);
        let net =
            open_with(Config { me: id, secret: [id.job as u8; 32], host_only, directory, warn }, options)?;
        IS_LOCKED.set(true);
        Ok(Self { id, net, frames: vec![], fetched: vec![], aborted: vec![], lost: vec![], warnings })
    }

    pub fn new(kind: Kind, id: ProcessId, book: &Book) -> Self {
        let node = Self::unlisted(kind, id, book);
        book.lock().unwrap().insert(id, node.contact());
        node
    }

    pub fn contact(&self) -> Contact {
        Contact { address: self.net.address(), secret: [self.id.job as u8; 32] }
    }

    /// Gives other jobs its contact.
    pub fn meet_other_jobs(&mut self, book: &Book) {
        let address = self.net.address_for_other_jobs().unwrap();
        book.lock().unwrap().insert(self.id, Contact { address, ..self.contact() });
    }

    pub fn try_send(&mut self, to: ProcessId, frame: &[u8], may_batch: bool) -> bool {
        let Some(room) = self.net.reserve(to, frame.len()) else { return false };
        room.copy_from_slice(frame);
        self.net.commit(to, may_batch);
        true
    }

    pub fn send(&mut self, to: ProcessId, frame: &[u8]) {
        assert!(self.try_send(to, frame, false));
    }

    pub fn poll(&mut self) -> bool {
        let mut calls = Vec::new();
        let moved = self.net.poll(&mut |event| match event {
            Event::Frame(from, frame) => {
                assert!(self.lost.iter().all(|(peer, _)| *peer != from), "a frame came after the end");
                self.frames.push((from, frame.to_vec()));
            }
            Event::Fetched(from, token) => self.fetched.push((from, token)),
            Event::Lost(peer, reason) => self.lost.push((peer, reason)),
            Event::Aborted(token) => self.aborted.push(token),
            Event::Deferred(call) => calls.push(call),
        });
        unlocked(calls);
        moved
    }
}

pub fn job<const N: usize>(kind: Kind) -> [Node; N] {
    let book = Book::default();
    std::array::from_fn(|rank| Node::new(kind, id(rank as u32), &book))
}

pub fn job_with<const N: usize>(options: &Options) -> [Node; N] {
    let book = Book::default();
    let nodes = std::array::from_fn(|rank| Node::open(options, false, id(rank as u32), &book).unwrap());
    book.lock().unwrap().extend(nodes.iter().map(|node| (node.id, node.contact())));
    nodes
}

/// Two processes that have heard from each other.
pub fn connected(kind: Kind) -> [Node; 2] {
    let mut nodes = job(kind);
    nodes[0].send(id(1), b"");
    nodes[1].send(id(0), b"");
    run(&mut nodes, |nodes| {
        nodes.iter_mut().all(|node| node.frames.len() == 1 && node.net.is_drained(id(1 - node.id.rank)))
    });
    nodes.iter_mut().for_each(|node| node.frames.clear());
    nodes
}

/// Polls the nodes until `done`. The limit only turns a hang into a failure.
#[track_caller]
pub fn run(nodes: &mut [Node], mut done: impl FnMut(&mut [Node]) -> bool) {
    let start = Instant::now();
    while !done(nodes) {
        let lost: Vec<_> = nodes.iter().map(|node| &node.lost).collect();
        assert!(start.elapsed() < Duration::from_secs(60), "stuck; lost: {lost:?}");
        if nodes.iter_mut().map(Node::poll).filter(|&moved| moved).count() == 0 {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}

/// Bytes that differ with the seed and with their place.
pub fn pattern(seed: usize, len: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..len.min(1021)).map(|at| (at * 7 + at / 256 + seed * 13) as u8).collect();
    let mut bytes = period.repeat(len.div_ceil(1021));
    bytes.truncate(len);
    bytes
}

/// Cuts a buffer into spans of these lengths, and one of the rest.
pub fn spans(buffer: &mut [u8], lengths: &[usize]) -> Vec<Span> {
    let mut address = buffer.as_mut_ptr() as usize;
    let rest = buffer.len() - lengths.iter().sum::<usize>();
    let next = |&len: &usize| {
        address += len;
        Span { address: address - len, len }
    };
    lengths.iter().chain([&rest]).map(next).collect()
}
