//! Hints for large runs of this process's memory.

pub use rustix::param::page_size;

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
    let within = address % page_size();
    // SAFETY: this advice changes no content.
    unsafe { libc::madvise((address - within) as _, len + within, libc::MADV_POPULATE_WRITE) };
}
