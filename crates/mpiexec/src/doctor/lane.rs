//! One of a probe's networks, and its side of each trial. It has a thread of its own, since some providers block
//! in a first send until the peer polls.

use std::collections::{HashMap, VecDeque};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use os::Span;
use transport::ProcessId;
use transport::network::{Event, Network};

use super::record::Measure;

/// A message's first byte.
const BEAT: u8 = 0;
const PING: u8 = 1;
const OFFER: u8 = 2;
const FETCHED: u8 = 3;
const END: u8 = 4;

const LONGEST: usize = 4 << 20;
/// For each of the two measurements.
const BUDGET: Duration = Duration::from_millis(40);

#[derive(Clone, Copy)]
pub struct Trial {
    pub peer: ProcessId,
    /// The other side sends nothing until it has been called, so that a firewall shows.
    pub is_caller: bool,
}

pub enum Order {
    /// From now on, the peer is told that its turn will come.
    Expect(Trial),
    Run(Trial),
}

pub enum News {
    /// The lane is not stuck.
    Pulse,
    /// Only the caller has an outcome.
    Over(Option<Result<Measure, String>>),
}

struct Peer {
    gets_beats: bool,
    is_over: bool,
    heard: Instant,
    inbox: VecDeque<Vec<u8>>,
    lost: Option<String>,
}

impl Default for Peer {
    fn default() -> Self {
        Self { gets_beats: false, is_over: false, heard: Instant::now(), inbox: VecDeque::new(), lost: None }
    }
}

pub struct Lane {
    network: Box<dyn Network>,
    orders: Receiver<Order>,
    news: Sender<News>,
    patience: Duration,
    peers: HashMap<ProcessId, Peer>,
    /// The trial whose turn it is.
    due: Option<Trial>,
    next_beat: Instant,
    last_moved: Instant,
    token: u32,
    source: &'static [u8],
}

impl Lane {
    pub fn new(
        network: Box<dyn Network>,
        orders: Receiver<Order>,
        news: Sender<News>,
        patience: Duration,
    ) -> Self {
        let period: Vec<u8> = (1..=251).collect();
        let (source, now) = (period.repeat(LONGEST.div_ceil(period.len())).leak(), Instant::now());
        let (peers, due, token) = Default::default();
        Self { network, orders, news, patience, peers, due, next_beat: now, last_moved: now, token, source }
    }

    pub fn serve(mut self) {
        loop {
            self.step();
            let Some(Trial { peer, is_caller }) = self.due else { continue };
            // The caller reports a failure.
            let outcome = if is_caller { Some(self.call(peer)) } else { self.answer(peer).ok().and(None) };
            (self.due, self.peers.entry(peer).or_default().is_over) = (None, true);
            _ = self.news.send(News::Over(outcome));
        }
    }

    fn step(&mut self) {
        let (peers, mut calls) = (&mut self.peers, Vec::new());
        let moved = self.network.poll(&mut |event| {
            let (from, message) = match event {
                Event::Frame(from, message) => (from, message),
                Event::Fetched(from, _) => (from, &[FETCHED][..]),
                Event::Lost(from, reason) => return peers.entry(from).or_default().lost = Some(reason),
                Event::Deferred(call) => return calls.push(call),
                _ => return,
            };
            let peer = peers.entry(from).or_default();
            (peer.heard, peer.gets_beats) = (Instant::now(), true);
            peer.inbox.extend((message.first() != Some(&BEAT)).then(|| message.to_vec()));
        });
        calls.into_iter().for_each(|call| call());
        match self.orders.try_recv() {
            Ok(Order::Expect(trial)) => {
                self.peers.entry(trial.peer).or_default().gets_beats |= trial.is_caller
            }
            Ok(Order::Run(trial)) => self.due = Some(trial),
            Err(_) => {}
        }
        let now = Instant::now();
        if now >= self.next_beat {
            self.next_beat = now + self.patience / 8;
            let waiting = self.peers.iter().filter(|(_, peer)| peer.gets_beats && !peer.is_over);
            Vec::from_iter(waiting.map(|(&id, _)| id)).into_iter().for_each(|id| _ = self.send(id, &[BEAT]));
            self.due.inspect(|_| _ = self.news.send(News::Pulse));
        }
        if moved {
            self.last_moved = now;
        } else if self.due.is_some() && now < self.last_moved + BUDGET {
            std::thread::yield_now();
        } else {
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Says whether there was room.
    fn send(&mut self, to: ProcessId, message: &[u8]) -> bool {
        let room = self.network.reserve(to, message.len());
        room.map(|room| room.copy_from_slice(message)).inspect(|()| self.network.commit(to, false)).is_some()
    }

    /// Takes a step, unless the peer has gone.
    fn wait_for(&mut self, id: ProcessId) -> Result<(), String> {
        let peer = self.peers.entry(id).or_default();
        if let Some(reason) = &peer.lost {
            return Err(reason.clone());
        } else if peer.heard.elapsed() > self.patience {
            let (name, seconds) = (self.network.name(), self.patience.as_secs());
            return Err(format!(
                "no answer over {name} for {seconds} seconds; check the firewall and the route"
            ));
        }
        self.step();
        Ok(())
    }

    fn receive(&mut self, from: ProcessId) -> Result<Vec<u8>, String> {
        loop {
            match self.peers.entry(from).or_default().inbox.pop_front() {
                Some(message) => return Ok(message),
                None => self.wait_for(from)?,
            }
        }
    }

    /// The answer, and the seconds that it took.
    fn ask(&mut self, peer: ProcessId, message: &[u8]) -> Result<(Vec<u8>, f64), String> {
        self.last_moved = Instant::now();
        let start = self.last_moved;
        while !self.send(peer, message) {
            self.wait_for(peer)?;
        }
        self.receive(peer).map(|answer| (answer, start.elapsed().as_secs_f64()))
    }

    fn call(&mut self, peer: ProcessId) -> Result<Measure, String> {
        // The first is answered only when the peer has come to this trial too.
        self.ask(peer, &[PING])?;
        let (start, mut trips) = (Instant::now(), Vec::new());
        while trips.len() < 9 || (trips.len() < 2000 && start.elapsed() < BUDGET) {
            trips.push(self.ask(peer, &[PING])?.1);
        }
        trips.sort_by(f64::total_cmp);

        // Sizes grow, so that a slow link takes little longer than a fast one.
        let (start, mut len, mut best) = (Instant::now(), 64 << 10, 0f64);
        loop {
            let seconds = self.offer(peer, len)?.map_or_else(|| self.stream(peer, len), Ok)?;
            best = best.max(len as f64 / seconds);
            if seconds > BUDGET.as_secs_f64() || (len == LONGEST && start.elapsed() > BUDGET) {
                break;
            }
            len = LONGEST.min(4 * len);
        }
        let path = self.network.path_to(peer).unwrap_or_default();
        match &self.ask(peer, &[END])?.0[..] {
            [END, 1, theirs @ ..] => Ok(Measure {
                transport: path.transport,
                is_encrypted: path.is_encrypted,
                adapters: [path.adapter, String::from_utf8_lossy(theirs).into_owned()],
                latency: trips[trips.len() / 2] * 1e6 / 2.0,
                bandwidth: best / 1e6,
            }),
            _ => Err(format!("bytes arrive damaged from {}; do not run jobs over it", path.adapter)),
        }
    }

    /// The seconds in which the peer fetches so many bytes. `None` if either side cannot register its buffer.
    fn offer(&mut self, peer: ProcessId, len: usize) -> Result<Option<f64>, String> {
        self.token += 1;
        let spans = [Span { address: self.source.as_ptr() as usize, len }];
        // SAFETY: the source is never changed or freed.
        let Some(ticket) = (unsafe { self.network.expose(peer, self.token, &spans) }) else {
            return Ok(None);
        };
        let asked = self.ask(peer, &[&[OFFER][..], &(len as u32).to_le_bytes(), &ticket].concat());
        self.network.withdraw(self.token);
        asked.map(|(answer, seconds)| (answer == [FETCHED]).then_some(seconds))
    }

    /// The seconds that so many bytes take in frames, as a job would then send them.
    fn stream(&mut self, peer: ProcessId, mut len: usize) -> Result<f64, String> {
        let start = Instant::now();
        while len > 0 {
            let part = len.min(self.network.frame_limit());
            if self.send(peer, &vec![BEAT; part]) { len -= part } else { self.wait_for(peer)? }
        }
        self.ask(peer, &[PING]).map(|_| start.elapsed().as_secs_f64())
    }

    fn answer(&mut self, peer: ProcessId) -> Result<(), String> {
        // It is leaked if the trial fails, since a fetch may then still be under way.
        let (mut target, mut filled) = (ManuallyDrop::new(vec![0u8; LONGEST]), 0);
        loop {
            match self.receive(peer)?[..] {
                [OFFER, a, b, c, d, ref ticket @ ..] => {
                    (filled, self.token) =
                        (LONGEST.min(u32::from_le_bytes([a, b, c, d]) as usize), self.token + 1);
                    let spans = [Span { address: target.as_mut_ptr() as usize, len: filled }];
                    // SAFETY: the caller ends the trial only once it has heard that the fetch has ended.
                    if !unsafe { self.network.fetch(peer, ticket, self.token, &spans) } {
                        filled = 0;
                        self.send(peer, &[OFFER]);
                    }
                }
                [END] => break,
                [kind] => _ = self.send(peer, &[kind]),
                _ => {}
            }
        }
        let is_intact = ManuallyDrop::into_inner(target)[..filled] == self.source[..filled];
        let adapter = self.network.path_to(peer).unwrap_or_default().adapter;
        self.send(peer, &[&[END, is_intact.into()], adapter.as_bytes()].concat());
        // This probe may be about to exit. If the caller has, nobody is left to acknowledge that answer.
        let limit = Instant::now() + self.patience / 8;
        while !self.network.is_drained(peer) && Instant::now() < limit {
            self.step();
        }
        Ok(())
    }
}
