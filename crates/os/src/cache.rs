//! Hints to the cache, and copies for memory that another core writes or reads.

use std::ops::Range;
use std::sync::LazyLock;

pub const LINE: usize = 64;
/// How far ahead a long copy asks for lines. The processor's own prefetcher stops at the end of each page.
const AHEAD: usize = 16 * LINE;
/// The lengths for which asking ahead beats `memcpy`. Anything longer is not one frame, and a writer of
/// anything shorter is likely to have the lines already.
const READ_AHEAD: Range<usize> = 2 * AHEAD..64 << 10;
const WRITTEN_AHEAD: Range<usize> = 12 << 10..READ_AHEAD.end;

/// Copies at most 16 bytes.
///
/// # Safety
/// As for `copy_nonoverlapping`.
#[inline(always)]
unsafe fn copy_small(from: *const u8, to: *mut u8, len: usize) {
    /// Copies the first and the last `T`, which may overlap.
    #[inline(always)]
    unsafe fn ends<T>(from: *const u8, to: *mut u8, len: usize) {
        for offset in [0, len - size_of::<T>()] {
            // SAFETY: both lie within `len`.
            unsafe {
                to.add(offset).cast::<T>().write_unaligned(from.add(offset).cast::<T>().read_unaligned())
            }
        }
    }
    // SAFETY: each arm's type is no longer than `len`, and at least half as long.
    unsafe {
        if len >= 8 {
            return ends::<u64>(from, to, len);
        }
        crate::rarely();
        match len {
            4.. => ends::<u32>(from, to, len),
            2.. => ends::<u16>(from, to, len),
            1 => ends::<u8>(from, to, len),
            0 => {}
        }
    }
}

/// Hints that this core is about to write a line.
#[inline(always)]
pub fn claim_line(address: *const u8) {
    claim_line_at::<0>(address);
}

/// As `claim_line`, for the line `ON` bytes on.
#[inline(always)]
pub fn claim_line_at<const ON: usize>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch touches no memory and cannot fault.
    unsafe {
        std::arch::asm!(
            "prefetchw [{} + {}]", in(reg) address, const ON, options(nostack, readonly, preserves_flags)
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Hints that another core is the next to read a line. Processors that lack the instruction ignore it.
#[inline(always)]
pub fn cede_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it changes no memory and cannot fault.
    unsafe {
        std::arch::asm!("cldemote [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Calls `hint` for each line of `len` bytes at `start`, but for the first.
#[inline(always)]
pub fn later_lines(start: *const u8, len: usize, hint: impl Fn(*const u8)) {
    let (mut line, end) =
        (start.map_addr(|address| address | (LINE - 1)).wrapping_add(1), start.wrapping_add(len));
    while line < end {
        hint(line);
        line = line.wrapping_add(LINE);
    }
}

/// Hints that this core is about to read a line.
#[inline(always)]
pub fn fetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch touches no memory and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Copies into memory that another core is about to read or, without `OUT`, from memory that it has just written.
///
/// # Safety
/// As for `copy_nonoverlapping`.
#[inline(always)]
pub unsafe fn copy_shared<const OUT: bool>(from: *const u8, to: *mut u8, len: usize) {
    let lengths = if OUT { WRITTEN_AHEAD } else { READ_AHEAD };
    // SAFETY: passed on to the caller.
    unsafe {
        if len <= 16 {
            copy_small(from, to, len)
        } else if lengths.contains(&len) {
            copy_long::<OUT>(from, to, len)
        } else {
            to.copy_from_nonoverlapping(from, len)
        }
    }
}

/// Processors that have fast string moves look ahead well by themselves. Those moves are used only on Intel's:
/// AMD's run them several times slower at certain distances between the buffers.
///
/// # Safety
/// As for [`by_lines`].
#[inline(never)]
unsafe fn copy_long<const OUT: bool>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: passed on to the caller, and the processor has the instructions.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("ermsb") && is_x86_feature_detected!("avx2") {
            return if is_intel() {
                to.copy_from_nonoverlapping(from, len)
            } else {
                by_wide_lines(from, to, len)
            };
        }
        by_lines::<OUT>(from, to, len)
    }
}

/// With `OUT` it claims the lines that it will write, and asks past the end too, where the next frame's bytes are
/// likely to lie. Without, it stops at the end, since the lines there may be being written.
///
/// # Safety
/// As for `copy_nonoverlapping`, and `len` is at least [`AHEAD`].
unsafe fn by_lines<const OUT: bool>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each offset given is at least a line short of `len`.
    let copy = |at: usize| unsafe { to.add(at).copy_from_nonoverlapping(from.add(at), LINE) };
    let (mut at, last) = (to.addr().wrapping_neg() % LINE, len - LINE);
    copy(0);
    while at < if OUT { last } else { len - AHEAD } {
        fetch_line(from.wrapping_add(at + AHEAD));
        if OUT {
            claim_line_at::<AHEAD>(to.wrapping_add(at));
        }
        copy(at);
        at += LINE;
    }
    while at < last {
        copy(at);
        at += LINE;
    }
    copy(last);
}

/// # Safety
/// As for [`by_lines`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn by_wide_lines(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each offset given is at least a line short of `len`.
    let copy = |at: usize| unsafe {
        to.add(at).copy_from_nonoverlapping(from.add(at), LINE);
        // Keeps the loop from becoming a call.
        std::arch::asm!("", options(nostack, preserves_flags));
    };
    copy(0);
    let head = to.addr().wrapping_neg() % LINE;
    in_two_halves(head..len - (len - head) % LINE, copy);
    copy(len - LINE);
}

/// Visits whole lines. The processor fetches ahead in both halves, and so has more lines on their way at once.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn in_two_halves(lines: Range<usize>, visit: impl Fn(usize)) {
    let half = lines.len() / (2 * LINE) * LINE;
    for at in (lines.start..lines.start + half).step_by(LINE) {
        visit(at);
        visit(at + half);
    }
    if 2 * half < lines.len() {
        visit(lines.end - LINE);
    }
}

/// Makers' processors differ in ways that no feature flag shows.
pub fn is_intel() -> bool {
    #[cfg(target_arch = "x86_64")]
    static IS_INTEL: LazyLock<bool> =
        LazyLock::new(|| std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Genu");
    #[cfg(not(target_arch = "x86_64"))]
    static IS_INTEL: &bool = &false;
    *IS_INTEL
}

/// The size of the last-level cache, or that of a small one if the kernel does not say.
pub fn last_level_size() -> usize {
    static SIZE: LazyLock<usize> = LazyLock::new(|| {
        let text =
            std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").unwrap_or_default();
        text.trim().trim_end_matches('K').parse().unwrap_or(8 << 10) << 10
    });
    *SIZE
}

/// Copies with stores that go past the caches, and so fetch none of the lines that they replace.
///
/// # Safety
/// As for `copy_nonoverlapping`. [`end_streaming`] must follow before anything else uses `to`.
#[cfg(target_arch = "x86_64")]
pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::x86_64::{__m128i, _mm_stream_si128};
    let head = to.align_offset(LINE).min(len);
    let tail = len - (len - head) % LINE;
    // SAFETY: all lies within `len`, and the streamed lines are aligned.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        to.add(tail).copy_from_nonoverlapping(from.add(tail), len - tail);
        in_two_halves(head..tail, |line| {
            let words = from.add(line).cast::<[__m128i; 4]>().read_unaligned();
            for (index, word) in words.into_iter().enumerate() {
                _mm_stream_si128(to.add(line).cast::<__m128i>().add(index), word);
            }
        });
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_copies_move_just_their_bytes_at_any_alignment() {
        let source: Vec<u8> = (0..70_000u32).map(|at| (at % 251 + 1) as u8).collect();
        let mut copies = vec![copy_shared::<false>, copy_shared::<true>, by_lines::<false>, by_lines::<true>];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            copies.push(by_wide_lines);
        }
        for edge in [READ_AHEAD.start, WRITTEN_AHEAD.start, READ_AHEAD.end] {
            for (len, to) in (edge - 2..edge + LINE + 2).zip((0..LINE + 3).cycle().step_by(5)) {
                for copy in &copies {
                    let mut target = vec![0; len + 3 * LINE];
                    // SAFETY: both have room, and are apart.
                    unsafe { copy(source[len % 7..].as_ptr(), target[to..].as_mut_ptr(), len) };
                    assert!(target[to..to + len] == source[len % 7..][..len]);
                    assert!(target[..to].iter().chain(&target[to + len..]).all(|&byte| byte == 0));
                }
            }
        }
    }
}
