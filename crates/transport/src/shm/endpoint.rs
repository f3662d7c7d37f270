//! One rank's frames to and from the others on its host.
//!
//! A sender adds itself to the receiver's arrivals and rings its bell, unless the receiver has said that it
//! *polls* that ring. It says so of a few busy peers, which then send with no atomic operation and no fence. So
//! when it stops, a frame may still be on its way out of the sender's core, and the ring is read for a while longer.

use std::time::{Duration, Instant};

use super::*;

/// The most rings that are polled.
const POLLED_LIMIT: usize = 32;
/// A peer is busy once it has announced itself so many times.
const BUSY: u8 = 4;
/// A polled ring that has had no frame for so many rounds is given up.
const ROUNDS_PER_SWEEP: u32 = 1 << 15;
/// Far longer than a store takes to leave a core.
const GRACE: Duration = Duration::from_micros(100);

/// How a frame treats its receiver.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Haste {
    /// It is calm, and on a network it may wait for others to leave with.
    Burst,
    /// It wakes only a thread that waits.
    Calm,
    /// It wakes the helper thread too.
    Urgent,
    /// It is urgent, but does not get far ahead of the frames before it.
    Pipeline,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attention {
    /// Its sender will announce the next frame.
    None,
    /// It is read until it is empty.
    Announced,
    /// It is no longer polled, but its sender may not have seen that.
    Leaving,
    Polled,
}

struct Peer {
    pair: Pair,
    attention: Attention,
    announcements: u8,
    was_heard: bool,
}

pub struct Endpoint {
    segment: Arc<Segment>,
    node_table: NodeTable,
    me: usize,
    /// Longer frames go in buffers.
    longest_inline: usize,
    peers: Vec<Option<Peer>>,
    /// The peers that have some attention, in the order of their turns.
    turns: Vec<u16>,
    turn: usize,
    polled: usize,
    /// Counts rounds, and names the last that found a frame.
    rounds: u32,
    heard_in: u32,
    /// A thread sleeps on the bell, so senders must go on ringing.
    pub has_sleeper: bool,
    /// When rings last stopped being polled.
    left_at: Option<Instant>,
}

#[inline(always)]
fn spin<T>(spells: impl Iterator<Item = u32>, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    for spins in spells {
        for _ in 0..spins.max(1) {
            if let Some(found) = look() {
                return Some(found);
            }
            std::hint::spin_loop();
        }
    }
    None
}

impl Endpoint {
    /// Make at most one for each rank and segment.
    pub fn new(segment: Arc<Segment>, node_table: NodeTable, me: usize, longest_inline: usize) -> Self {
        let peer = |other| {
            let pair = (other != me).then(|| Pair::new(&segment, me, other))?;
            Some(Peer { pair, attention: Attention::None, announcements: 0, was_heard: false })
        };
        Self {
            peers: (0..segment.ranks).map(peer).collect(),
            longest_inline: longest_inline.min(segment.ring_capacity / 4),
            segment,
            node_table,
            me,
            turns: Vec::new(),
            turn: 0,
            polled: 0,
            rounds: 0,
            heard_in: 0,
            has_sleeper: false,
            left_at: None,
        }
    }

    /// Sends a frame of `len` bytes, at most [`SMALL_FRAME_LIMIT`], if there is room for all of it now.
    #[inline(always)]
    pub fn try_send(&mut self, to: usize, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let Some(Some(Peer { pair, .. })) = self.peers.get_mut(to) else { return false };
        let sent = if len <= self.longest_inline {
            pair.write_inline(&self.segment, len, fill)
        } else {
            pair.write_buffered(&self.segment, len, fill)
        };
        compiler_fence(Ordering::SeqCst);
        if sent && !pair.is_polled() {
            self.announce(to, Haste::Calm);
        }
        sent
    }

    /// Sends a frame of up to `most` bytes, and returns its length; one of up to 512 bytes is never cut. With no
    /// room, the receiver will ring when there is some.
    pub fn send(&mut self, to: usize, most: usize, haste: Haste, fill: impl Fn(&mut [u8])) -> Option<usize> {
        let (segment, most) = (&*self.segment, most.min(FRAME_LIMIT));
        let pair = &mut self.peers[to].as_mut()?.pair;
        let wants_buffer = most > self.longest_inline;
        let attempt = |pair: &mut Pair| {
            if haste == Haste::Pipeline && pair.is_far_ahead(segment) {
                return None;
            }
            if wants_buffer && pair.write_buffered(segment, most, &fill) {
                return Some(most);
            }
            let len = most.min(segment.ring_capacity / 4);
            let had_better_wait = len < most && most > SMALL_FRAME_LIMIT && pair.will_free_buffer(segment);
            (!had_better_wait && pair.write_inline(segment, len, &fill)).then_some(len)
        };
        let len = attempt(pair).or_else(|| {
            pair.ask_for_bell();
            self.node_table.ring(to);
            attempt(pair)
        })?;
        compiler_fence(Ordering::SeqCst);
        if !pair.is_polled() {
            self.announce(to, haste);
        }
        Some(len)
    }

    #[inline(never)]
    fn announce(&self, to: usize, haste: Haste) {
        self.segment.front(to).arrivals.add(self.me);
        if haste <= Haste::Calm { self.node_table.ring_softly(to) } else { self.node_table.ring(to) }
    }

    /// Does all of a round, unless that would find something to do.
    #[inline(always)]
    pub fn pass_quiet_round(&mut self) -> bool {
        for &from in &self.turns {
            let Some(Some(peer)) = self.peers.get(usize::from(from)) else { continue };
            if peer.attention == Attention::Announced || !peer.pair.is_empty() {
                return false;
            }
        }
        let round = self.rounds.wrapping_add(1);
        let is_quiet =
            self.segment.front(self.me).arrivals.is_empty() && !round.is_multiple_of(ROUNDS_PER_SWEEP);
        is_quiet.then(|| self.rounds = round).is_some()
    }

    /// Starts a look at each sender that may have frames, and says how many turns that takes.
    #[inline(always)]
    pub fn begin_round(&mut self) -> usize {
        self.rounds = self.rounds.wrapping_add(1);
        if !self.segment.front(self.me).arrivals.is_empty() || self.rounds.is_multiple_of(ROUNDS_PER_SWEEP) {
            self.review();
        }
        self.turns.len()
    }

    /// The next sender that has a frame, within the turns that are `left`. A round goes on where the last stopped.
    #[inline(always)]
    pub fn next_sender(&mut self, left: &mut usize) -> Option<usize> {
        loop {
            *left = left.checked_sub(1)?;
            let turn = if self.turn < self.turns.len() { self.turn } else { 0 };
            let from = usize::from(*self.turns.get(turn)?);
            let peer = self.peers.get_mut(from)?.as_mut()?;
            self.turn = turn + 1;
            if peer.pair.has_frame() {
                if self.rounds.wrapping_sub(std::mem::replace(&mut self.heard_in, self.rounds)) > 1 {
                    peer.pair.prepare_answer();
                }
                return Some(from);
            } else if peer.attention == Attention::Announced {
                (peer.attention, self.turn) = (Attention::None, turn);
                self.turns.remove(turn);
            }
        }
    }

    /// Waits until a sender, or else any, has a frame. Each of the `spells` is a number of times to spin.
    #[inline(always)]
    pub fn await_sender<S: Iterator<Item = u32>>(
        &mut self,
        from: Option<usize>,
        spells: impl FnOnce() -> S,
    ) -> Option<usize> {
        let Some(from) = from else { return self.await_any(spells) };
        let pair = &mut self.peers.get_mut(from)?.as_mut()?.pair;
        if !pair.has_frame() {
            spin(spells(), || pair.has_frame().then_some(()))?;
            pair.prepare_answer();
        }
        Some(from)
    }

    #[inline(never)]
    fn await_any<S: Iterator<Item = u32>>(&mut self, spells: impl FnOnce() -> S) -> Option<usize> {
        let mut look = || {
            let mut left = self.begin_round();
            self.next_sender(&mut left)
        };
        look().or_else(|| spin(spells(), look))
    }

    /// Shows a sender's next frame to `take`. The frame stays unless that gives something.
    #[inline(always)]
    pub fn read<T>(&mut self, from: usize, take: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let peer = self.peers.get_mut(from)?.as_mut()?;
        peer.was_heard = true;
        peer.pair.read(&self.segment, take, || self.node_table.ring(from))
    }

    /// Hands over a sender's frames for as long as `take` says yes. A frame for which it gives nothing stays.
    #[inline(always)]
    pub fn read_while(&mut self, from: usize, mut take: impl FnMut(&[u8]) -> Option<bool>) {
        let Some(Some(peer)) = self.peers.get_mut(from) else { return };
        peer.was_heard = true;
        while peer.pair.read(
            &self.segment,
            #[inline(always)]
            |frame| take(frame),
            || self.node_table.ring(from),
        ) == Some(true)
        {}
    }

    /// Hands over all frames of a rank that has departed, even one that it died before announcing.
    #[cold]
    pub fn drain(&mut self, from: usize, mut take: impl FnMut(&[u8])) {
        if self.segment.front(self.me).senders[from / 64].load(Ordering::Acquire) >> (from % 64) & 1 != 0 {
            let mut whole_ring = 0..self.segment.ring_capacity / super::ring::CELL;
            self.read_while(from, |frame| (take(frame), Some(whole_ring.next().is_some())).1);
        }
    }

    /// Takes in the announcements, and now and then stops polling the rings that have gone quiet.
    #[inline(never)]
    fn review(&mut self) {
        self.segment.front(self.me).arrivals.take(|from| {
            let Some(Some(peer)) = self.peers.get_mut(from) else { return };
            if peer.attention == Attention::None {
                peer.attention = Attention::Announced;
                self.turns.push(from as u16);
            }
            peer.announcements = peer.announcements.saturating_add(1);
            let is_busy = peer.announcements >= BUSY && !self.has_sleeper;
            if is_busy && peer.attention != Attention::Polled && self.polled < POLLED_LIMIT {
                (peer.attention, peer.was_heard) = (Attention::Polled, true);
                peer.pair.set_polled(true);
                self.polled += 1;
            }
        });
        if self.rounds.is_multiple_of(ROUNDS_PER_SWEEP) {
            self.stop_polling(|peer| !std::mem::take(&mut peer.was_heard));
        }
    }

    fn stop_polling(&mut self, mut is_quiet: impl FnMut(&mut Peer) -> bool) {
        let has_settled = self.left_at.take_if(|when| when.elapsed() > GRACE).is_some();
        let before = self.polled;
        for &from in &self.turns {
            let Some(peer) = &mut self.peers[usize::from(from)] else { continue };
            if peer.attention == Attention::Leaving && has_settled {
                peer.attention = Attention::Announced;
            } else if peer.attention == Attention::Polled && is_quiet(peer) {
                peer.attention = Attention::Leaving;
                peer.pair.set_polled(false);
                self.polled -= 1;
            }
        }
        if self.polled != before {
            self.left_at = Some(Instant::now());
        }
    }

    /// Makes all senders ring, for a rank that will poll once more and then sleep. If it says no, one may not
    /// have seen that yet, and the sleep must be short.
    pub fn prepare_sleep(&mut self) -> bool {
        self.has_sleeper = true;
        self.stop_polling(|_| true);
        self.left_at.is_none()
    }

    /// Takes back the buffers that a rank whose process has ended will never read.
    pub fn abandon(&mut self, peer: usize) {
        self.peers[peer].iter().for_each(|peer| peer.pair.reclaim(&self.segment));
    }
}
