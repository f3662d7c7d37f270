//! What the GNU C library's heap says of an address.
//!
//! Each chunk has its size in the word before its bytes, and chunks follow each other from the start of the
//! main heap to the break. Under another allocator that chain does not come out even, and nothing is known.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use crate::memory::{is_mapped, read, word};

const WORD: usize = size_of::<usize>();
const HEADER: usize = 2 * WORD;
/// The low bits of a size.
const PREVIOUS_IS_USED: usize = 1;
const IS_MAPPED: usize = 2;
/// A freed chunk up to this size may wait in a cache, and then still counts as used.
const LONGEST_CACHED: usize = 1040;
const CACHE_DEPTH: usize = 16;

const READ_AT_ONCE: usize = 16 << 10;
/// The reads that a process may spend on walks. The last of them are kept for buffers that look wrong.
static READS_LEFT: AtomicIsize = AtomicIsize::new(20_000);
const READS_FOR_SUSPECTS: isize = 16_000;

/// The 47th field of the process's status, whose second is its name in brackets.
static START: LazyLock<Option<usize>> = LazyLock::new(|| {
    let status = std::fs::read_to_string("/proc/self/stat").ok()?;
    let start: usize = status.rsplit_once(") ")?.1.split(' ').nth(44)?.parse().ok()?;
    Some(start.next_multiple_of(HEADER)).filter(|&start| start > 0)
});

/// Later the allocations that this needs could take the place of a block that the program has freed.
pub fn prepare() {
    LazyLock::force(&START);
}

#[derive(Clone, PartialEq)]
pub struct Block {
    /// What the program may use, which can be a little more than it asked for.
    pub bytes: Range<usize>,
    pub is_free: bool,
}

fn main_heap() -> Option<Range<usize>> {
    // SAFETY: this only asks where the break is.
    Some((*START)?..unsafe { libc::sbrk(0) } as usize)
}

fn size_in(word: usize) -> Option<usize> {
    let size = word & !PREVIOUS_IS_USED;
    (size >= 2 * HEADER && size.is_multiple_of(HEADER)).then_some(size)
}

/// Follows the chain to the chunk that has `address`, and with `to_the_end` on to the break.
fn walk(heap: &Range<usize>, address: usize, to_the_end: bool) -> Option<Block> {
    let (mut piece, mut held) = ([0; READ_AT_ONCE], 0..0);
    let mut size_word = |chunk: usize| {
        if !held.contains(&chunk) {
            held = chunk..heap.end.min(chunk + READ_AT_ONCE);
            (READS_LEFT.fetch_sub(1, Relaxed) > 0).then_some(())?;
            read(chunk, &mut piece[..held.len()])?;
        }
        piece[chunk - held.start + WORD..].first_chunk().copied().map(usize::from_ne_bytes)
    };
    let (mut chunk, mut found) = (heap.start, None);
    while chunk < heap.end && (to_the_end || found.is_none()) {
        let next = chunk.checked_add(size_in(size_word(chunk)?)?).filter(|&next| next <= heap.end)?;
        let bytes = chunk + HEADER..next + WORD;
        if bytes.contains(&address) {
            found =
                Some(Block { bytes, is_free: next == heap.end || size_word(next)? & PREVIOUS_IS_USED == 0 });
        }
        chunk = next;
    }
    found
}

/// Asks for blocks of this size: only one that is free can be among them.
fn is_cached(bytes: &Range<usize>) -> bool {
    let (mut taken, mut count) = ([std::ptr::null_mut(); CACHE_DEPTH], 0);
    let mut is_next = || {
        // SAFETY: the block is freed below.
        taken[count] = std::hint::black_box(unsafe { libc::malloc(bytes.len()) });
        count += 1;
        taken[count - 1].addr() == bytes.start
    };
    let is_cached = bytes.len() < LONGEST_CACHED && (0..CACHE_DEPTH).any(|_| is_next());
    // SAFETY: each is from `malloc`, or null.
    taken.into_iter().rev().for_each(|block| unsafe { libc::free(block) });
    is_cached
}

/// A long block has a mapping to itself, which starts with its header.
fn mapped_block(address: usize) -> Option<Block> {
    let page = os::memory::page_size();
    (address % page == HEADER && word(address - HEADER)? == 0).then_some(())?;
    let size = word(address - WORD).filter(|size| size % page == IS_MAPPED && *size > page)? - IS_MAPPED;
    let bytes = address..(address - HEADER).checked_add(size)?;
    is_mapped(&bytes).then_some(Block { bytes, is_free: false })
}

/// The block in which `bytes` start, if that can be told.
pub fn block_at(bytes: &Range<usize>) -> Option<Block> {
    let Some(heap) = main_heap().filter(|heap| heap.contains(&bytes.start)) else {
        return mapped_block(bytes.start);
    };
    let looks_short = || {
        (bytes.start.is_multiple_of(HEADER) && READS_LEFT.fetch_sub(1, Relaxed) > 0)
            && word(bytes.start - WORD).and_then(size_in).is_some_and(|size| size - WORD < bytes.len())
    };
    (READS_LEFT.load(Relaxed) > READS_FOR_SUSPECTS || looks_short()).then_some(())?;
    confirmed(&heap, bytes)
}

/// Other threads may change the heap during a walk, so bad news must be found twice.
fn confirmed(heap: &Range<usize>, bytes: &Range<usize>) -> Option<Block> {
    let block = walk(heap, bytes.start, false)?;
    if block.is_free || block.bytes.end < bytes.end {
        return walk(heap, bytes.start, true).filter(|again| *again == block);
    }
    Some(Block { is_free: is_cached(&block.bytes), ..block })
}

impl Block {
    /// Whether `bytes`, which lay in this block, have surely been freed since.
    pub fn has_lost(&self, bytes: &Range<usize>) -> bool {
        let Some(heap) = main_heap().filter(|heap| heap.contains(&bytes.start)) else { return false };
        let is_intact = word(self.bytes.start - WORD).and_then(size_in) == Some(self.bytes.len() + WORD)
            && word(self.bytes.end).is_some_and(|next| next & PREVIOUS_IS_USED != 0);
        match is_intact {
            true => is_cached(&self.bytes),
            false => {
                confirmed(&heap, bytes).is_some_and(|now| now.is_free || now.bytes.start != self.bytes.start)
            }
        }
    }
}
