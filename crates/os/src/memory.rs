//! Hints and copies for large runs of this process's memory.

use crate::Span;

/// The size and alignment of a transparent huge page, where pages have 4 KiB.
pub const HUGE_PAGE: usize = 2 << 20;

/// Asks for the whole huge pages of a span that starts at one. The kernel may decline.
pub fn prefer_huge_pages(Span { address, len }: Span) {
    // SAFETY: this advice changes no content.
    unsafe { libc::madvise(address as _, len - len % HUGE_PAGE, libc::MADV_HUGEPAGE) };
}

/// Maps a span's pages in one call, which is cheaper than a fault for each. The kernel may decline.
pub fn populate(Span { address, len }: Span) {
    let within = address % 4096;
    // SAFETY: this advice changes no content.
    unsafe { libc::madvise((address - within) as _, len + within, libc::MADV_POPULATE_WRITE) };
}

/// Copies with stores that go past the caches, and so fetch none of the lines that they replace.
///
/// # Safety
/// As for `copy_nonoverlapping`. [`end_streaming`] must follow before anything else uses `to`.
#[cfg(target_arch = "x86_64")]
pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::x86_64::{__m128i, _MM_HINT_T0, _mm_prefetch, _mm_stream_si128};
    const LINE: usize = 64;
    /// The processor's own prefetcher stops at the end of each page.
    const AHEAD: usize = 16 * LINE;
    let head = to.align_offset(LINE).min(len);
    let tail = len - (len - head) % LINE;
    // SAFETY: all lies within `len`, and the streamed lines are aligned.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        to.add(tail).copy_from_nonoverlapping(from.add(tail), len - tail);
        for line in (head..tail).step_by(LINE) {
            _mm_prefetch(from.add((line + AHEAD).min(tail - 1)).cast(), _MM_HINT_T0);
            let words = from.add(line).cast::<[__m128i; 4]>().read_unaligned();
            for (index, word) in words.into_iter().enumerate() {
                _mm_stream_si128(to.add(line).cast::<__m128i>().add(index), word);
            }
        }
    }
}

/// A plain copy: other processors detect long runs of stores by themselves.
///
/// # Safety
/// As for `copy_nonoverlapping`.
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: passed on to the caller.
    unsafe { to.copy_from_nonoverlapping(from, len) }
}

/// Orders streamed stores before all later ones.
#[inline]
pub fn end_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
