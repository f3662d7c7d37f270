//! Where things lie in a host's shared segment.
//!
//! Each rank has a region of under 2 MiB, whatever the number of ranks up to 512: a front, a pool
//! of chunks, shuttles, and a ring from every other rank. Rings shrink as ranks grow. After the regions, each rank
//! has a stage. Untouched pages cost nothing.

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use os::Mapping;

use super::advert::Advert;
use super::chunk::Reader;
use super::ring::Memory;

/// The most ranks on one host.
pub const RANK_LIMIT: usize = 4096;
/// The longest frame.
pub const FRAME_LIMIT: usize = 32 * 1024 + 60;
/// The most chunks that a pair can use. Those of the lower rank's pool come first.
pub const CHUNKS: usize = 64;
/// The most shuttles that a pair has. The lower rank starts with the first half.
pub const SHUTTLES: usize = 32;
pub const CURSORS: usize = 256;
pub const ADVERTS: usize = 16;
/// The bytes in which a rank shows a collective's data to the others.
pub const STAGE: usize = 512 << 10;

const REGION_BUDGET: usize = (2 << 20) - PAGE;
const SMALLEST_POOL: usize = 24;
const RING_BUDGET: usize = 1 << 20;
const SHUTTLE_BUDGET: usize = 200 << 10;
/// What a shuttle holds beside a header. They shrink as ranks grow, until there are none.
const SHUTTLE_PAYLOADS: [usize; 4] = [8 << 10, 4 << 10, 2 << 10, 1 << 10];
/// A shuttle's bytes start here, so that a payload after a 60-byte header is aligned.
const SHUTTLE_START: usize = 4;
/// Long enough for a line to have left the reader's own cache when it is written again.
const LONGEST_RING: usize = 512 << 10;
/// The most that a pair's frames fill before they come to the same memory again.
pub const LAP: usize = CHUNKS * (32 << 10);
const LINE: usize = 128;
const PAGE: usize = 4096;
/// A pool's bytes start here. A payload after a 60-byte header is then aligned, and is not near the place in
/// a page where most long buffers start, so that a load is not mistaken for a store that is under way.
const POOL_START: usize = 1024 + 4;
/// One chunk follows another closely, so that the processor's fetching ahead carries on into it.
const CHUNK_STRIDE: usize = FRAME_LIMIT.next_multiple_of(64);

#[repr(C, align(128))]
pub struct Front {
    /// Counts the bits set in `senders`.
    pub sender_count: AtomicU32,
    /// A word of the rank's private memory, and its value, for testing single copy.
    pub probe_address: AtomicU64,
    pub probe_value: AtomicU64,
    /// A bit for each rank that has ever sent here; only their rings are polled.
    pub senders: [AtomicU64; RANK_LIMIT / 64],
    pub adverts: [Advert; ADVERTS],
    pub cursors: [AtomicU64; CURSORS],
    readers: [Reader; CHUNKS / 2],
}

#[repr(C, align(128))]
pub struct Credit {
    consumed: AtomicU64,
    /// The producer wants its bell rung when there is room.
    pub starved: AtomicU32,
}

/// One ring's memory. It is valid while the segment is.
#[derive(Clone, Copy)]
pub struct RingMemory(NonNull<u8>);

// SAFETY: the memory is shared by design; each end of a ring has one owner.
unsafe impl Send for RingMemory {}

impl RingMemory {
    #[inline]
    pub fn at(&self, offset: usize) -> *mut u8 {
        self.0.as_ptr().wrapping_add(offset)
    }

    /// # Safety
    /// The bytes are of a published frame, and stay so while they are borrowed.
    #[inline(always)]
    pub unsafe fn bytes<'a>(&self, offset: usize, len: usize) -> &'a [u8] {
        // SAFETY: as the caller promises.
        unsafe {
            let start = self.0.as_ptr().add(offset);
            std::hint::assert_unchecked(!start.is_null());
            std::slice::from_raw_parts(start, len)
        }
    }

    pub fn credit(&self) -> &Credit {
        // SAFETY: `Segment::ring` puts the credit just before the cells.
        unsafe { self.0.cast::<Credit>().sub(1).as_ref() }
    }

    #[inline]
    fn word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: the ring passes only offsets of its own cells.
        unsafe { AtomicU32::from_ptr(self.at(offset).cast()) }
    }
}

impl Memory for RingMemory {
    #[inline]
    fn mark(&self, offset: usize) -> u32 {
        self.word(offset).load(Ordering::Acquire)
    }

    #[inline]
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

pub struct Segment {
    memory: Mapping,
    ranks: usize,
    region: usize,
    rings_at: usize,
    pool_at: usize,
    pub ring_capacity: usize,
    /// How many chunks a pair can use.
    pub chunks: usize,
    /// How many shuttles a region has for each other rank, and how far apart they lie.
    pub shuttles_each: usize,
    shuttle_stride: usize,
}

impl Segment {
    pub fn map(file: BorrowedFd<'_>, ranks: usize) -> io::Result<Self> {
        if ranks > RANK_LIMIT {
            return Err(io::Error::other(format!(
                "{ranks} ranks are on one host, and the limit is {RANK_LIMIT}"
            )));
        }
        let others = (ranks - 1).max(1);
        let ring_capacity = 1 << (RING_BUDGET / others).clamp(2 << 10, LONGEST_RING).ilog2();
        let room = SHUTTLE_BUDGET / others;
        let shuttle_stride =
            SHUTTLE_PAYLOADS.map(|payload| payload + 64).into_iter().find(|&stride| stride <= room);
        let shuttles_each = shuttle_stride.map_or(0, |stride| (room / stride).min(SHUTTLES / 2));
        let rings_at = size_of::<Front>() + if shuttles_each == 0 { 0 } else { SHUTTLE_BUDGET };
        let pool_at = (rings_at + (ranks - 1) * (LINE + ring_capacity)).next_multiple_of(PAGE) + POOL_START;
        let pool = (REGION_BUDGET.saturating_sub(pool_at) / CHUNK_STRIDE).clamp(SMALLEST_POOL, CHUNKS / 2);
        let region = (pool_at + pool * CHUNK_STRIDE).next_multiple_of(PAGE);
        let memory = Mapping::sized(file, ranks * (region + STAGE) + PAGE)?;
        Ok(Self {
            memory,
            ranks,
            region,
            rings_at,
            pool_at,
            chunks: 2 * pool,
            ring_capacity,
            shuttles_each,
            shuttle_stride: shuttle_stride.unwrap_or(SHUTTLE_START),
        })
    }

    fn region(&self, rank: usize) -> *mut u8 {
        assert!(rank < self.ranks);
        self.memory.base().wrapping_add(rank * self.region)
    }

    /// It starts where a chunk's payload does in a page.
    pub fn stage(&self, rank: usize) -> *mut u8 {
        assert!(rank < self.ranks);
        let start = self.ranks * self.region + rank * STAGE + POOL_START.next_multiple_of(64);
        self.memory.base().wrapping_add(start)
    }

    pub fn front(&self, rank: usize) -> &Front {
        // SAFETY: a region starts with a front, which is all atomics.
        unsafe { &*self.region(rank).cast() }
    }

    pub fn ring(&self, from: usize, to: usize) -> RingMemory {
        assert!(from != to && from < self.ranks);
        let index = from - usize::from(from > to);
        let cells = self.region(to).wrapping_add(self.rings_at + index * (LINE + self.ring_capacity) + LINE);
        RingMemory(NonNull::new(cells).expect("a mapping is not at zero"))
    }

    /// The longest frame that a shuttle holds.
    #[inline]
    pub fn shuttle_limit(&self) -> usize {
        self.shuttle_stride - SHUTTLE_START
    }

    /// One of a pair's shuttles. It lies in the region of the rank that starts with it.
    #[inline]
    pub fn shuttle(&self, pair: [usize; 2], index: usize) -> *mut u8 {
        let (low, high) = (pair[0].min(pair[1]), pair[0].max(pair[1]));
        let (owner, other) = if index < SHUTTLES / 2 { (low, high) } else { (high, low) };
        let place = (other - usize::from(other > owner)) * self.shuttles_each + index % (SHUTTLES / 2);
        let start = size_of::<Front>() + place * self.shuttle_stride;
        assert!(start + self.shuttle_stride <= self.rings_at);
        self.region(owner).wrapping_add(start + SHUTTLE_START)
    }

    /// The bytes of one of a pair's chunks, and its reader.
    pub fn chunk(&self, pair: [usize; 2], index: usize) -> (*mut u8, &Reader) {
        let (owner, index) = match index.checked_sub(self.chunks / 2) {
            None => (pair[0].min(pair[1]), index),
            Some(index) => (pair[0].max(pair[1]), index),
        };
        assert!(index < self.chunks / 2);
        (
            self.region(owner).wrapping_add(self.pool_at + index * CHUNK_STRIDE),
            &self.front(owner).readers[index],
        )
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn a_region_is_under_two_mebibytes_and_its_parts_do_not_overlap() {
        for ranks in 2..=512 {
            let segment = Segment::map(os::memfd(c"test").unwrap().as_fd(), ranks).unwrap();
            assert!(segment.region < 2 << 20, "{ranks} ranks");
            assert!(segment.region(ranks - 1).wrapping_add(segment.region) <= segment.stage(0));
            assert_eq!(segment.stage(0).wrapping_add(STAGE), segment.stage(1));
            let end = segment.memory.base().wrapping_add(segment.memory.size());
            assert!(segment.stage(ranks - 1).wrapping_add(STAGE) <= end, "{ranks} ranks");
            let last_chunk = segment.chunk([0, 1], segment.chunks / 2 - 1).0;
            assert!(last_chunk.wrapping_add(FRAME_LIMIT) <= segment.region(1), "{ranks} ranks");
            let rings_end = segment.ring(ranks - 1, 0).at(segment.ring_capacity);
            assert!(rings_end <= segment.chunk([0, 1], 0).0, "{ranks} ranks");
            let mut end = segment.region(0).wrapping_add(size_of::<Front>());
            for (other, index) in
                (1..ranks).flat_map(|other| (0..segment.shuttles_each).map(move |at| (other, at)))
            {
                let start = segment.shuttle([0, other], index);
                assert!(start >= end, "{ranks} ranks");
                end = start.wrapping_add(segment.shuttle_limit());
            }
            assert!(end <= segment.ring(1, 0).at(0).wrapping_sub(size_of::<Credit>()), "{ranks} ranks");
        }
    }
}
