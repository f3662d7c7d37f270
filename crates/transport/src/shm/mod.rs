//! Shared memory between the ranks of one job on one host. Ranks are named by their local number.

mod advert;
mod cell;
mod chunk;
mod cursor;
mod receiver;
mod ring;
mod segment;
mod sender;
mod stores;

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{self, AtomicU32, AtomicU64, Ordering};

use board::Board;

pub use advert::{Advert, Words};

pub use cell::{BEFORE_PAYLOAD, CELL_PAYLOAD, POLLED_PAYLOAD};
pub use cursor::{Cursor, End, PIECE_LIMIT};
pub use receiver::{Cells, Receiver};
pub use segment::{ADVERTS, CURSORS, FRAME_LIMIT, STAGE};
pub use sender::Sender;
pub use stores::{BufferStores, Stores};

use segment::{Front, SHUTTLES, Segment};

/// A bit for each of a pair's buffers. Both ends of this rank use them, under one lock.
struct AtHand {
    shuttles: AtomicU32,
    /// Only a hint, since other ranks take chunks too.
    chunks: AtomicU64,
}

/// This rank's view of its host's segment.
pub struct Shm {
    segment: Segment,
    board: Board,
    me: usize,
    /// For each rank, the buffers that this one has read last.
    at_hand: Box<[AtHand]>,
    /// The private word that peers read to test single copy; `None` when that is turned off.
    probe: Option<Box<u64>>,
}

impl Shm {
    /// `nonce` is a value that only this job's ranks hold.
    pub fn join(file: BorrowedFd<'_>, board: Board, me: usize, nonce: u64) -> io::Result<Arc<Self>> {
        let segment = Segment::map(file, board.seats().len())?;
        let probe = settings::SINGLE_COPY.is_on().then(|| Box::new(nonce ^ me as u64));
        if let Some(word) = &probe {
            let front = segment.front(me);
            front.probe_value.store(**word, Ordering::Relaxed);
            front.probe_address.store((&raw const **word).expose_provenance() as u64, Ordering::Release);
        }
        let own = (1 << segment.shuttles_each) - 1;
        let at_start = |other| if me < other { own } else { own << (SHUTTLES / 2) };
        let at_hand = (0..board.seats().len())
            .map(|other| AtHand { shuttles: AtomicU32::new(at_start(other)), chunks: AtomicU64::new(0) })
            .collect();
        Ok(Arc::new(Self { segment, at_hand, board, me, probe }))
    }

    /// The sending end of the path to a rank. Make at most one, and use all of them under one lock.
    pub fn sender(self: &Arc<Self>, to: usize) -> Sender {
        Sender::new(self.clone(), to)
    }

    /// The receiving end of the path from a rank. Make at most one.
    pub fn receiver(self: &Arc<Self>, from: usize) -> Receiver {
        Receiver::new(self.clone(), from)
    }

    /// This rank's local number.
    pub fn me(&self) -> usize {
        self.me
    }

    #[inline]
    fn own_front(&self) -> &Front {
        self.segment.front(self.me)
    }

    /// A count that grows when a rank sends here for the first time.
    #[inline]
    pub fn sender_count(&self) -> u32 {
        self.own_front().sender_count.load(Ordering::Acquire)
    }

    /// The ranks that have ever sent here.
    pub fn senders(&self) -> impl Iterator<Item = usize> {
        let bits = &self.own_front().senders;
        (0..self.board.seats().len())
            .filter(|rank| bits[rank / 64].load(Ordering::Acquire) >> (rank % 64) & 1 != 0)
    }

    pub fn ring_capacity(&self) -> usize {
        self.segment.ring_capacity
    }

    /// The longest frame that fits in a ring: at least 512 bytes.
    pub fn inline_limit(&self) -> usize {
        self.segment.ring_capacity / 4
    }

    pub fn allows_single_copy(&self) -> bool {
        self.probe.is_some()
    }

    /// The pid through which a rank's memory can be reached, if the settings and the kernel allow.
    /// Reading a known word also tells a pid of another namespace from the rank's own.
    pub fn single_copy_pid(&self, rank: usize) -> Option<u32> {
        let front = self.segment.front(rank);
        let address = front.probe_address.load(Ordering::Acquire) as usize;
        let pid = self.board.seats()[rank].pid.load(Ordering::Relaxed);
        let expected = front.probe_value.load(Ordering::Relaxed);
        (self.allows_single_copy() && address != 0 && os::remote_memory::peek(pid, address).ok()? == expected)
            .then_some(pid)
    }

    /// One of a rank's [`CURSORS`] words, in the use that `serial` names.
    pub fn cursor(&self, owner: usize, index: usize, serial: u32) -> Cursor<'_> {
        Cursor { word: &self.segment.front(owner).cursors[index % CURSORS], serial }
    }

    /// The start of [`STAGE`] bytes that only their owner writes.
    #[inline]
    pub fn stage(&self, owner: usize) -> *mut u8 {
        self.segment.stage(owner)
    }

    pub fn adverts(&self, owner: usize) -> &[Advert; ADVERTS] {
        &self.segment.front(owner).adverts
    }
}
