//! The other processes, and the transport that reaches each.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use board::State;
use bootstrap::Job;
use datatype::Buffer;
use rustc_hash::FxHashMap;
use transport::ProcessId;
use transport::contest::{Contest, Tempo};
use transport::network::{self, Contact, Network};
use transport::shm::{self, CELL_PAYLOAD, Shm, Stores};

use super::RequestId;
use super::flow::{Holding, Paused};
use super::outbox::{Control, Stream};
use super::receive::Partial;
use super::slots::{NO_TOKEN, Token};
use super::wire::{Header, Kind, SHORT};

/// A process, as this one numbers it. This job's ranks come first, in world order.
pub type PeerId = u32;

/// Past this, a message is cut into frames so that both cores copy at once.
pub const SHORT_LIMIT: usize = 4096;

/// One blocking receive in so many polls everything. A crowded rank would mostly find messages that it
/// is about to ask for, and have to copy them twice.
const RING_TURNS: u32 = 256;
const CROWDED_RING_TURNS: u32 = 1024;

fn ring_turns(job: &Job) -> u32 {
    (if job.crowded { CROWDED_RING_TURNS } else { RING_TURNS }) - 1
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Own,
    /// By its number on this host.
    Shm(usize),
    Network(ProcessId),
}

/// How soon a frame must leave on a network.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Haste {
    Now,
    /// It may wait for others, if it is one of a burst.
    Batched,
    /// It waits for the next poll or flush.
    Deferred,
}

/// All that is kept for a process once there is traffic with it. What every message needs comes first.
#[repr(C, align(64))]
pub struct Peer {
    /// Messages shorter than this may go straight into the ring: 0 while anything must precede
    /// them, and once the peer has departed.
    pub shortcut: usize,
    /// The same, for messages of one cell. If it is not 0, there is a sender.
    pub cell_shortcut: usize,
    /// Its place in `Core::inbound`.
    pub inbound: Option<usize>,
    pub sender: Option<shm::Sender>,
    pub route: Route,
    pub control: VecDeque<Control>,
    pub envelopes: VecDeque<Token>,
    pub streams: VecDeque<Stream>,
    pub backlogged: bool,
    pub contest: Contest,
    pub tempo: Tempo,
    /// How many messages this process had received when it last sent the peer a mid-sized one.
    pub received_at_last_send: u64,
    /// The last receive whose bytes it was asked for.
    pub last_asked: Token,
    /// Those sent and received. They soon stop when it leaves MPI.
    pub tentative_frames: u32,
    /// Held until the network has passed their frames on.
    pub unflushed: Vec<RequestId>,
    pub partial: Option<Partial>,
    /// Flow control: the memory that its unexpected messages take, and the pause in each direction.
    pub unexpected_bytes: u64,
    pub paused: Option<Box<Paused>>,
    pub holding: Option<Box<Holding>>,
    single_copy: Option<Option<u32>>,
    /// `Hello` has been sent, `Welcome` has come, and the peer's own `Hello` has had no `Goodbye`.
    pub greeted: bool,
    pub welcomed: bool,
    pub talking: bool,
    pub said_goodbye: bool,
    /// Over a network. They show that none is in flight.
    pub frames_sent: u32,
    pub frames_received: u32,
    pub lost: Option<(Instant, String)>,
}

impl Peer {
    pub fn set_shortcut(&mut self, limit: usize) {
        (self.shortcut, self.cell_shortcut) = (limit, limit.min(CELL_PAYLOAD + 1));
    }
}

type Contacts = Arc<Mutex<FxHashMap<ProcessId, Contact>>>;

pub struct Links {
    pub peers: Vec<Option<Box<Peer>>>,
    /// What has taken effect here, which can be less than the board shows.
    pub states: Vec<State>,
    /// What this process has said of itself on the network.
    pub own_state: State,
    /// Set while it sleeps in `MPI_Finalize`, with nothing that a departure could change.
    pub(super) ignores_departures: bool,
    /// Queries whether a communicator is closed, whose answers are held back.
    pub(super) close_queries: Vec<(PeerId, Token)>,
    pub shm: Option<Arc<Shm>>,
    /// `None` also while it is being polled.
    pub network: Option<Box<dyn Network>>,
    pub frame_limit: usize,
    /// A blocking receive may watch its ring when the count of polls has one of these bits.
    pub ring_turns: u32,
    /// Reasons for which no message may take a shortcut.
    detours: i32,
    /// The world ranks on this host.
    pub locals: Vec<PeerId>,
    strangers: Vec<ProcessId>,
    stranger_ids: FxHashMap<ProcessId, PeerId>,
    contacts: Contacts,
    job: Arc<Job>,
}

impl Links {
    pub fn new(job: Arc<Job>, locals: Vec<PeerId>, shm: Option<Arc<Shm>>) -> Self {
        Self {
            peers: (0..job.size).map(|_| None).collect(),
            states: vec![State::Running; job.size as usize],
            own_state: State::Running,
            ignores_departures: false,
            close_queries: Vec::new(),
            shm,
            network: None,
            frame_limit: 0,
            ring_turns: ring_turns(&job),
            detours: 0,
            locals,
            strangers: Vec::new(),
            stranger_ids: FxHashMap::default(),
            contacts: Contacts::default(),
            job,
        }
    }

    /// Starts the network if it is not running, and returns this process's address on it.
    pub fn open_network(&mut self, host_only: bool) -> Result<Vec<u8>, String> {
        if let Some(network) = &self.network {
            return Ok(network.address());
        }
        let (job, contacts) = (self.job.clone(), self.contacts.clone());
        let directory = Arc::new(move |process| find_contact(&job, &contacts, process));
        let reporter = self.job.clone();
        let config = network::Config {
            me: self.process(self.job.rank),
            secret: self.job.secret,
            host_only,
            directory,
            warn: Arc::new(move |text| reporter.launcher.report(bootstrap::Report::Warning(text))),
        };
        let network = network::open(config, self.job.survive)?;
        let address = network.address();
        self.job.launcher.publish_address(&address).map_err(|error| error.to_string())?;
        self.adopt(network);
        Ok(address)
    }

    pub fn adopt(&mut self, network: Box<dyn Network>) {
        self.frame_limit = network.frame_limit();
        self.network = Some(network);
    }

    pub fn process(&self, peer: PeerId) -> ProcessId {
        match peer.checked_sub(self.job.size) {
            None => ProcessId { job: self.job.id, rank: peer },
            Some(stranger) => self.strangers[stranger as usize],
        }
    }

    pub fn identify(&mut self, process: ProcessId) -> PeerId {
        if process.job == self.job.id && process.rank < self.job.size {
            return process.rank;
        }
        *self.stranger_ids.entry(process).or_insert_with(|| {
            self.strangers.push(process);
            self.states.push(State::Running);
            self.peers.push(None);
            self.peers.len() as PeerId - 1
        })
    }

    pub fn contact(&self, peer: PeerId) -> Result<Option<Contact>, String> {
        find_contact(&self.job, &self.contacts, self.process(peer))
    }

    pub fn remember(&mut self, process: ProcessId, contact: Contact) {
        self.contacts.lock().unwrap().insert(process, contact);
    }

    #[inline]
    pub fn known(&mut self, peer: PeerId) -> Option<&mut Peer> {
        self.peers.get_mut(peer as usize)?.as_deref_mut()
    }

    #[inline]
    pub fn peer(&mut self, peer: PeerId) -> &mut Peer {
        if self.peers[peer as usize].is_none() {
            self.meet(peer);
        }
        self.peers[peer as usize].as_mut().unwrap()
    }

    #[cold]
    fn meet(&mut self, peer: PeerId) {
        let route = match self.locals.binary_search(&peer) {
            _ if peer == self.job.rank => Route::Own,
            Ok(local) if self.shm.is_some() => Route::Shm(local),
            _ => Route::Network(self.process(peer)),
        };
        self.peers[peer as usize] = Some(Box::new(Peer {
            route,
            sender: None,
            shortcut: 0,
            cell_shortcut: 0,
            inbound: None,
            control: VecDeque::new(),
            envelopes: VecDeque::new(),
            streams: VecDeque::new(),
            backlogged: false,
            contest: Contest::default(),
            tempo: Tempo::default(),
            received_at_last_send: 0,
            tentative_frames: 0,
            last_asked: NO_TOKEN,
            unflushed: Vec::new(),
            partial: None,
            unexpected_bytes: 0,
            paused: None,
            holding: None,
            single_copy: None,
            greeted: false,
            welcomed: false,
            talking: false,
            said_goodbye: false,
            frames_sent: 0,
            frames_received: 0,
            lost: None,
        }));
    }

    /// The longest message that goes to a peer in one short frame.
    pub fn short_limit(&mut self, peer: PeerId) -> usize {
        match (self.peer(peer).route, &self.shm) {
            (Route::Shm(_), Some(shm)) => (shm.inline_limit() - SHORT).min(SHORT_LIMIT),
            _ => self.frame_limit.saturating_sub(SHORT),
        }
    }

    /// A message's bytes for each frame: in shared memory, few enough that the receiver starts early.
    pub fn frame_payload(&mut self, peer: PeerId, message_len: usize) -> usize {
        match self.peer(peer).route {
            Route::Shm(_) => (message_len / 2).next_multiple_of(4096).clamp(8 << 10, 32 << 10),
            _ => self.frame_limit,
        }
    }

    /// Opens or closes the straight way into a peer's ring, as its queue and state now allow.
    pub fn review_shortcut(&mut self, id: PeerId) {
        let (limit, running) =
            (self.short_limit(id), self.states[id as usize] == State::Running && self.detours == 0);
        let peer = self.peer(id);
        let is_clear =
            running && peer.sender.is_some() && peer.envelopes.is_empty() && peer.holding.is_none();
        peer.set_shortcut(if is_clear { limit + 1 } else { 0 });
    }

    /// While there is any detour, every message takes the long way, where it can be examined.
    pub fn add_detours(&mut self, count: i32) {
        self.detours += count;
        self.ring_turns = if self.detours == 0 { ring_turns(&self.job) } else { 0 };
        self.peers.iter_mut().flatten().for_each(|peer| peer.set_shortcut(0));
    }

    /// The pid through which a peer's memory can be reached.
    pub fn single_copy_pid(&mut self, id: PeerId) -> Option<u32> {
        let (Route::Shm(local), None) = (self.peer(id).route, self.peer(id).single_copy) else {
            return self.peer(id).single_copy?;
        };
        let pid = self.shm.as_ref()?.single_copy_pid(local);
        *self.peer(id).single_copy.insert(pid)
    }

    pub fn forbid_single_copy(&mut self, id: PeerId) {
        self.peer(id).single_copy = Some(None);
    }

    /// Sends `head` and as much of the buffer's `bytes` as fits, and says how much that was.
    /// A frame within the short limit goes whole or not at all.
    pub fn emit(
        &mut self,
        id: PeerId,
        head: &[u8],
        buffer: &Buffer,
        bytes: Range<usize>,
        haste: Haste,
    ) -> Option<usize> {
        let fill = |frame: &mut [u8], stores| {
            let (front, payload) = frame.split_at_mut(head.len());
            match stores {
                Stores::Plain => buffer.pack(bytes.start, payload),
                Stores::Streaming => buffer.pack_streaming(bytes.start, payload),
            }
            // Last, since it shares its line with the mark that the receiver polls.
            front.copy_from_slice(head);
        };
        let most = head.len() + bytes.len();
        self.peer(id);
        let peer = self.peers[id as usize].as_mut()?;
        let sent = match peer.route {
            Route::Own => unreachable!("a process sends itself no frames"),
            Route::Shm(local) => {
                let shm = self.shm.as_ref()?;
                peer.sender.get_or_insert_with(|| shm.sender(local)).send(most, fill)?
            }
            Route::Network(process) => {
                // The network would drop the frame. What becomes of it depends on what became of the peer.
                let network = self.network.as_mut().filter(|_| peer.lost.is_none())?;
                let courtesy = [Kind::Welcome, Kind::Goodbye].iter().any(|&kind| Header::is(head, kind));
                if !peer.greeted && !courtesy {
                    let hello = Header::new(Kind::Hello);
                    network.reserve(process, hello.bytes().len())?.copy_from_slice(hello.bytes());
                    network.commit(process, true);
                    peer.frames_sent = peer.frames_sent.wrapping_add(1);
                    (peer.greeted, peer.welcomed) = (true, false);
                }
                let len = most.min(self.frame_limit);
                fill(network.reserve(process, len)?, Stores::Plain);
                match haste {
                    Haste::Deferred => network.commit_for_later(process),
                    _ => network.commit(process, haste == Haste::Batched),
                }
                peer.frames_sent = peer.frames_sent.wrapping_add(1);
                len
            }
        };
        Some(sent - head.len())
    }

    /// Whether the frames emitted to a peer would outlive this process.
    pub fn is_drained(&mut self, id: PeerId) -> bool {
        let is_lost = self.peer(id).lost.is_some();
        match (self.peer(id).route, &mut self.network) {
            (Route::Network(process), Some(network)) => !is_lost && network.is_drained(process),
            _ => true,
        }
    }

    /// Whether the frames emitted to a peer need nothing more from this process.
    pub fn is_flushed(&mut self, id: PeerId) -> bool {
        let is_lost = self.peer(id).lost.is_some();
        match (self.peer(id).route, &self.network) {
            (Route::Network(process), Some(network)) => !is_lost && network.is_flushed(process),
            (route, _) => !matches!(route, Route::Network(_)),
        }
    }
}

fn find_contact(job: &Job, contacts: &Contacts, process: ProcessId) -> Result<Option<Contact>, String> {
    if let Some(contact) = contacts.lock().unwrap().get(&process) {
        return Ok(Some(contact.clone()));
    }
    if process.job != job.id {
        return Ok(None);
    }
    let address = job.launcher.address_of(process.rank).map_err(|error| error.to_string())?;
    Ok(address.map(|address| Contact { address, secret: job.secret }))
}
