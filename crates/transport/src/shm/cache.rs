//! Small moves of memory that a call would outweigh, and hints to the cache.

pub const LINE: usize = 64;

/// Copies at most 16 bytes.
///
/// # Safety
/// As for `copy_nonoverlapping`.
#[inline(always)]
pub unsafe fn copy_small(from: *const u8, to: *mut u8, len: usize) {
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
        os::rarely();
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

/// As `claim_line`, for the line `AHEAD` bytes on.
#[inline(always)]
pub fn claim_line_at<const AHEAD: usize>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch touches no memory and cannot fault.
    unsafe {
        std::arch::asm!(
            "prefetchw [{} + {}]", in(reg) address, const AHEAD, options(nostack, readonly, preserves_flags)
        );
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
