//! The node table's layout, and the operations on it.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use os::{Mapping, SharedMemory};

use crate::bell::{Bell, Sleep};

/// How far a rank has come. A state only ever moves down this list, and `Exited` is final too.
#[repr(u8)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    #[default]
    Running,
    /// It is in `MPI_Finalize` and will send no more, but has freed receives that can still be met.
    Finalizing,
    /// It has called `MPI_Finalize`; communicators of other sessions still work.
    Finalized,
    /// Its process has ended with no session open.
    Exited,
    /// It has crashed, been killed or cut off, or exited with a session open.
    Failed,
}

/// Whom the ranks that sleep in `MPI_Finalize` need wait for no longer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    #[default]
    NotYet,
    /// The connected jobs that their own launcher has started.
    FromOwnJobs,
    FromAll,
}
/// Cores with higher numbers share entries.
const CORES: usize = 1024;

/// A stamp says when the state of any rank in a span last moved, so that news is found with no pass over all
/// ranks. These are the spans' lengths, from the top of the tree.
const SPANS: [usize; 4] = [1 << 16, 1 << 12, 1 << 8, 1 << 4];

/// Where each level's stamps start, and then how many there are.
fn stamp_levels(ranks: usize) -> [usize; SPANS.len() + 1] {
    std::array::from_fn(|level| SPANS[..level].iter().map(|&span| ranks.div_ceil(span)).sum())
}

/// Tells a node table of another layout, as from another release's launcher.
const MAGIC: u64 = u64::from_le_bytes(*b"campion3");

#[repr(C, align(128))]
struct Header {
    magic: AtomicU64,
    id: AtomicU64,
    ranks: AtomicU32,
    locals: AtomicU32,
    changes: AtomicU32,
    inquiry: AtomicU32,
    release: AtomicU32,
}

/// One local rank's entry in the node table.
#[repr(C, align(128))]
pub struct LocalRank {
    pub bell: Bell,
    /// Zero until the rank has joined.
    pub pid: AtomicU32,
    /// Set while the rank has a session open, which makes its exit a death.
    pub in_session: AtomicBool,
    /// Set while the rank sleeps in `MPI_Finalize`, where others' departures do not wake it.
    pub sleeps_finalized: AtomicBool,
}

/// Who last waited on one of the host's cores, and how often in a row.
#[repr(align(64))]
pub struct Core {
    pub waiter: AtomicU64,
    pub waits: AtomicU32,
}

/// A view of the node table; clones share it.
#[derive(Clone)]
pub struct NodeTable {
    memory: Arc<Mapping>,
    ranks: usize,
    locals: usize,
    ringer: Arc<OnceLock<Option<UnixDatagram>>>,
}

impl NodeTable {
    /// Makes a node table for a job of `ranks`, `locals` of them here, and the descriptor that shares it.
    /// `id` must be random and differ between hosts that could share a network namespace.
    pub fn create(id: u64, ranks: u32, locals: u32) -> io::Result<(Self, OwnedFd)> {
        let shared =
            SharedMemory::create(c"campion-node-table", Self::size_for(ranks as usize, locals as usize))?;
        let memory = Mapping::whole(shared.as_fd())?;
        Ok((Self::initialise(memory, id, ranks, locals), shared.into_descriptor()))
    }

    /// A node table that no other process sees, for a job of one or a simulation.
    pub fn private(id: u64, ranks: u32, locals: u32) -> io::Result<Self> {
        let memory = Mapping::private(Self::size_for(ranks as usize, locals as usize))?;
        Ok(Self::initialise(memory, id, ranks, locals))
    }

    /// Maps a node table that another process made.
    pub fn open(file: OwnedFd) -> io::Result<Self> {
        let mut table = Self::over(Mapping::whole(file.as_fd())?);
        let size = table.memory.size();
        let header = table.header();
        let [ranks, locals] = [&header.ranks, &header.locals].map(|n| n.load(Ordering::Relaxed) as usize);
        if header.magic.load(Ordering::Relaxed) != MAGIC || size < Self::size_for(ranks, locals) {
            return Err(io::Error::other("the launcher is from another release; use this library's mpiexec"));
        }
        (table.ranks, table.locals) = (ranks, locals);
        Ok(table)
    }

    fn size_for(ranks: usize, locals: usize) -> usize {
        let words = ranks.div_ceil(size_of::<AtomicU32>()) + stamp_levels(ranks)[SPANS.len()];
        size_of::<Header>()
            + locals * size_of::<LocalRank>()
            + CORES * size_of::<Core>()
            + words * size_of::<AtomicU32>()
    }

    fn over(memory: Mapping) -> Self {
        Self { memory: Arc::new(memory), ranks: 0, locals: 0, ringer: Arc::default() }
    }

    fn initialise(memory: Mapping, id: u64, ranks: u32, locals: u32) -> Self {
        let table = Self { ranks: ranks as usize, locals: locals as usize, ..Self::over(memory) };
        let header = table.header();
        header.id.store(id, Ordering::Relaxed);
        header.ranks.store(ranks, Ordering::Relaxed);
        header.locals.store(locals, Ordering::Relaxed);
        header.magic.store(MAGIC, Ordering::Relaxed);
        table
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: a mapping is at least a page, and the header is all atomics.
        unsafe { &*self.memory.base().cast() }
    }

    /// The entries of this host's ranks, in world order.
    #[inline]
    pub fn local_ranks(&self) -> &[LocalRank] {
        // SAFETY: `size_for` leaves room for them, and they are all atomics.
        unsafe { std::slice::from_raw_parts(self.memory.base().add(size_of::<Header>()).cast(), self.locals) }
    }

    #[inline]
    pub fn cores(&self) -> &[Core; CORES] {
        // SAFETY: `size_for` leaves room for them after the ranks' entries, and they are all atomics.
        unsafe { &*self.local_ranks().as_ptr_range().end.cast() }
    }

    fn stamps(&self) -> &[AtomicU32] {
        // SAFETY: `size_for` leaves room for them after the states, rounded up to whole words.
        unsafe {
            let start = self.states().as_ptr().add(self.ranks.next_multiple_of(size_of::<AtomicU32>()));
            std::slice::from_raw_parts(start.cast(), stamp_levels(self.ranks)[SPANS.len()])
        }
    }

    fn states(&self) -> &[AtomicU8] {
        // SAFETY: `size_for` leaves room for them after the cores.
        unsafe { std::slice::from_raw_parts(self.cores().as_ptr_range().end.cast(), self.ranks) }
    }

    /// A count that moves whenever a state or the release does.
    #[inline]
    pub fn changes(&self) -> u32 {
        self.header().changes.load(Ordering::Acquire)
    }

    pub fn state(&self, rank: u32) -> State {
        let all = [State::Running, State::Finalizing, State::Finalized, State::Exited, State::Failed];
        all[usize::from(self.states()[rank as usize].load(Ordering::Acquire)) % all.len()]
    }

    /// Moves a world rank on to `state`, and wakes this host's sleepers to see it.
    pub fn mark(&self, rank: u32, state: State) {
        self.mark_all(rank..rank + 1, state);
    }

    pub fn mark_all(&self, ranks: Range<u32>, state: State) {
        let ranks = ranks.start as usize..ranks.end as usize;
        let advance = |old| (old < state as u8 && old < State::Exited as u8).then_some(state as u8);
        let moves = |it: &&AtomicU8| it.fetch_update(Ordering::AcqRel, Ordering::Acquire, advance).is_ok();
        if self.states()[ranks.clone()].iter().filter(moves).count() > 0 {
            // The count moves to a number only once that is stamped, so a reader misses nothing.
            _ = self.header().changes.fetch_update(Ordering::SeqCst, Ordering::Acquire, |count| {
                for (first, span) in stamp_levels(self.ranks).into_iter().zip(SPANS) {
                    let stamps = &self.stamps()[first..][ranks.start / span..ranks.end.div_ceil(span)];
                    stamps.iter().for_each(|stamp| _ = stamp.fetch_max(count + 1, Ordering::Relaxed));
                }
                Some(count + 1)
            });
            let cares = |&local: &usize| !self.local_ranks()[local].sleeps_finalized.load(Ordering::Relaxed);
            (0..self.locals).filter(cares).for_each(|local| self.ring(local));
        }
    }

    /// Short spans that hold every rank whose state has moved since [`Self::changes`] gave `count`.
    pub fn marked_since(&self, count: u32) -> Vec<Range<u32>> {
        let mut spans = Vec::from_iter(std::iter::once(0..self.ranks));
        for (first, span) in stamp_levels(self.ranks).into_iter().zip(SPANS) {
            let stamps = &self.stamps()[first..];
            let starts = spans.into_iter().flat_map(|above| above.step_by(span));
            let moved = starts.filter(|start| stamps[start / span].load(Ordering::Relaxed) > count);
            spans = moved.map(|start| start..self.ranks.min(start + span)).collect();
        }
        spans.into_iter().map(|span| span.start as u32..span.end as u32).collect()
    }

    pub fn release(&self) -> Release {
        let all = [Release::NotYet, Release::FromOwnJobs, Release::FromAll];
        all[self.header().release.load(Ordering::Acquire) as usize % all.len()]
    }

    pub fn set_release(&self, release: Release) {
        self.header().release.store(release as u32, Ordering::Release);
        self.header().changes.fetch_add(1, Ordering::SeqCst);
        self.ring_all();
    }

    /// The number of the launcher's latest question to the ranks that wait.
    pub fn inquiry(&self) -> u32 {
        self.header().inquiry.load(Ordering::Acquire)
    }

    pub fn inquire(&self, number: u32) {
        self.header().inquiry.store(number, Ordering::SeqCst);
        self.ring_all();
    }

    pub fn ring_all(&self) {
        (0..self.locals).for_each(|local| self.ring_softly(local));
    }

    /// Wakes a local rank if it sleeps.
    pub fn ring(&self, local: usize) {
        self.wake(local, true);
    }

    /// As `ring`, but it leaves a deep sleep alone.
    pub fn ring_softly(&self, local: usize) {
        self.wake(local, false);
    }

    fn wake(&self, local: usize, is_urgent: bool) {
        let bell = &self.local_ranks()[local].bell;
        match bell.take(is_urgent) {
            Some(Sleep::Futex) => os::futex::wake(&bell.0),
            Some(Sleep::Socket) => {
                let open =
                    || UnixDatagram::unbound().ok().filter(|ringer| ringer.set_nonblocking(true).is_ok());
                if let (Some(ringer), Ok(address)) = (self.ringer.get_or_init(open), self.socket_name(local))
                {
                    // A full socket has rung already, and every sleep is bounded.
                    let _ = ringer.send_to_addr(&[0], &address);
                }
            }
            None => {}
        }
    }

    /// Sleeps on a bell that was armed with [`Sleep::Futex`], and so holds `word`.
    pub fn sleep(&self, local: usize, word: u32, limit: Duration) {
        os::futex::wait(&self.local_ranks()[local].bell.0, word, limit);
    }

    /// The socket on which a bell armed with [`Sleep::Socket`] rings.
    pub fn doorbell_socket(&self, local: usize) -> io::Result<UnixDatagram> {
        let socket = UnixDatagram::bind_addr(&self.socket_name(local)?)?;
        socket.set_nonblocking(true)?;
        Ok(socket)
    }

    fn socket_name(&self, local: usize) -> io::Result<SocketAddr> {
        let id = self.header().id.load(Ordering::Relaxed);
        SocketAddr::from_abstract_name(format!("campion-bell-{id:016x}-{local}"))
    }
}
