//! Where things lie in a host's shared segment.
//!
//! Each rank has a region of under 2 MiB, whatever the number of ranks up to 512: a front, a ring from every
//! other rank, and two pools of buffers. Rings shrink as ranks grow; buffers do not. A stage follows each region.
//! Untouched pages cost nothing.

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use os::memory::page_size;
use os::{Mapping, Span};

use super::arrivals::Arrivals;
use super::claim::Claim;
use super::ring::Memory;

/// The most ranks on one host.
const RANK_LIMIT: usize = 4096;
/// The longest frame in a large buffer, and in a small one.
pub const FRAME_LIMIT: usize = (32 << 10) + 60;
pub const SMALL_FRAME_LIMIT: usize = (8 << 10) + 60;
/// The most buffers in a pool.
pub const POOL: usize = 32;
pub const CURSORS: usize = 256;
/// As many as the longest ring holds envelopes.
pub const SEALS: usize = LONGEST_RING / 64;
/// The bytes in which a rank shows a collective's data to the others.
pub const STAGE: usize = 512 << 10;

const REGION_BUDGET: usize = (2 << 20) - PAGE;
const RING_BUDGET: usize = 1 << 20;
/// Long enough for a line to have left the reader's own cache when it is written again.
const LONGEST_RING: usize = 512 << 10;
/// The smallest page, which is also the distance at which the processor confuses addresses.
const PAGE: usize = 4096;
/// The pools' bytes start here. A payload after a 60-byte header is then aligned, and is not near the place in
/// a page where most long buffers start, so that a load is not mistaken for a store that is under way.
const POOL_START: usize = 1024 + 4;

/// The two sizes of buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Small,
    Large,
}

impl Size {
    pub fn of(frame_len: usize) -> Self {
        if frame_len <= SMALL_FRAME_LIMIT { Self::Small } else { Self::Large }
    }

    /// One buffer follows another closely, so that the processor's fetching ahead carries on into it.
    pub const fn stride(self) -> usize {
        [SMALL_FRAME_LIMIT, FRAME_LIMIT][self as usize].next_multiple_of(64)
    }
}

#[repr(C, align(128))]
pub struct Front {
    pub arrivals: Arrivals<{ RANK_LIMIT / 64 }>,
    /// A bit for each rank that has ever sent here. Reading another's ring would make the kernel back it.
    pub senders: [AtomicU64; RANK_LIMIT / 64],
    /// A word of the rank's private memory, and its value, for testing single copy.
    pub probe_address: AtomicU64,
    pub probe_value: AtomicU64,
    pub cursors: [AtomicU64; CURSORS],
    pub seals: [AtomicU64; SEALS],
    claims: [[Claim; POOL]; 2],
}

/// What a ring's consumer tells its producer.
#[repr(C, align(128))]
pub struct Credit {
    consumed: AtomicU64,
    /// The producer wants its bell rung when there is room.
    pub starved: AtomicBool,
    pub polled: Polled,
}

/// Whether the consumer looks at the ring in every poll. Each send reads it, so it has a line to itself.
#[repr(align(64))]
pub struct Polled(pub AtomicBool);

/// One ring's memory. It is valid while the segment is.
#[derive(Clone, Copy)]
pub struct RingMemory(NonNull<u8>);

// SAFETY: the memory is shared by design; each end of a ring has one owner.
unsafe impl Send for RingMemory {}

impl RingMemory {
    pub fn at(&self, offset: usize) -> *mut u8 {
        self.0.as_ptr().wrapping_add(offset)
    }

    pub fn credit(&self) -> &Credit {
        // SAFETY: `Segment::ring` puts the credit just before the cells.
        unsafe { self.0.cast::<Credit>().sub(1).as_ref() }
    }

    fn word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: the ring passes only offsets of its own cells.
        unsafe { AtomicU32::from_ptr(self.at(offset).cast()) }
    }
}

impl Memory for RingMemory {
    fn mark(&self, offset: usize) -> u32 {
        self.word(offset).load(Ordering::Acquire)
    }

    fn set_mark(&self, offset: usize, mark: u32) {
        self.word(offset).store(mark, Ordering::Release);
    }

    fn consumed(&self) -> u64 {
        self.credit().consumed.load(Ordering::Acquire)
    }

    fn set_consumed(&self, position: u64) {
        self.credit().consumed.store(position, Ordering::Release);
    }
}

/// One lane's part of the file that a host's ranks share.
pub struct Segment {
    pub(super) memory: Mapping,
    pub(super) ranks: usize,
    /// With its stage.
    region: usize,
    pub(super) ring_capacity: usize,
    /// Where each pool starts in a region, and how many buffers it has.
    pools: [(usize, usize); 2],
}

impl Segment {
    /// Maps part `lane` of a file that is cut into `lanes`.
    pub fn map(file: BorrowedFd<'_>, ranks: usize, lane: usize, lanes: usize) -> io::Result<Self> {
        if ranks > RANK_LIMIT {
            let text = format!("{ranks} ranks are on one host, and the limit is {RANK_LIMIT}");
            return Err(io::Error::other(text));
        }
        let ring_capacity = 1 << (RING_BUDGET / (ranks - 1).max(1)).clamp(2 << 10, LONGEST_RING).ilog2();
        let rings_end = size_of::<Front>() + (ranks - 1) * (size_of::<Credit>() + ring_capacity);
        let small_at = rings_end.next_multiple_of(PAGE) + POOL_START;
        let large_at = small_at + POOL * Size::Small.stride();
        let large = (REGION_BUDGET.saturating_sub(large_at) / Size::Large.stride()).clamp(POOL / 2, POOL);
        // No page has two owners, who may be on two NUMA nodes.
        let region = (large_at + large * Size::Large.stride() + 64 + STAGE).next_multiple_of(page_size());
        let memory = Mapping::part(file, ranks * region, lane, lanes)?;
        Ok(Self { memory, ranks, region, ring_capacity, pools: [(small_at, POOL), (large_at, large)] })
    }

    /// All that a rank owns.
    pub fn region(&self, rank: usize) -> Span {
        Span { address: self.at(rank, 0).expose_provenance(), len: self.region }
    }

    fn at(&self, rank: usize, offset: usize) -> *mut u8 {
        assert!(rank < self.ranks);
        self.memory.base().wrapping_add(rank * self.region + offset)
    }

    /// The start of [`STAGE`] bytes that only their owner writes.
    pub(super) fn stage(&self, rank: usize) -> *mut u8 {
        let (start, count) = self.pools[Size::Large as usize];
        self.at(rank, (start + count * Size::Large.stride()).next_multiple_of(64))
    }

    pub(super) fn front(&self, rank: usize) -> &Front {
        // SAFETY: a region starts with a front, which is all atomics.
        unsafe { &*self.at(rank, 0).cast() }
    }

    pub(super) fn ring(&self, from: usize, to: usize) -> RingMemory {
        assert!(from != to && from < self.ranks);
        let index = from - usize::from(from > to);
        let start = size_of::<Front>() + index * (size_of::<Credit>() + self.ring_capacity);
        RingMemory(NonNull::new(self.at(to, start + size_of::<Credit>())).expect("a mapping is not at zero"))
    }

    pub(super) fn pool_len(&self, size: Size) -> usize {
        self.pools[size as usize].1
    }

    /// The bytes of a buffer, and who has it.
    #[inline]
    pub(super) fn buffer(&self, owner: usize, size: Size, index: usize) -> (*mut u8, &Claim) {
        let (start, count) = self.pools[size as usize];
        assert!(index < count);
        (self.at(owner, start + index * size.stride()), &self.front(owner).claims[size as usize][index])
    }
}
