//! Tells Valgrind's Memcheck what it cannot see: that another process or an adapter has written memory.
//!
//! A client request is a run of instructions that changes nothing on a real processor.

use crate::Span;

const RUNNING_ON_VALGRIND: usize = 0x1001;
const CHANGE_ERROR_DISABLEMENT: usize = 0x1801;
const MEMCHECK: usize = (b'M' as usize) << 24 | (b'C' as usize) << 16;
const CHECK_ADDRESSABLE: usize = MEMCHECK + 4;
const GET_VALIDITY: usize = MEMCHECK + 8;
const DEFINE_IF_ADDRESSABLE: usize = MEMCHECK + 11;

/// Gives 0 outside Valgrind.
#[inline(always)]
#[allow(unused, reason = "other processors have no requests")]
fn request(code: usize, first: usize, second: usize) -> usize {
    let (words, mut answer) = ([code, first, second, 0, 0, 0], 0);
    // SAFETY: the rotations add up to whole turns, and Valgrind only reads the words.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &words, inout("rdx") answer, options(nostack)
        );
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!(
            "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61", "orr x10, x10, x10",
            in("x4") &words, inout("x3") answer, options(nostack)
        );
    }
    answer
}

#[inline]
pub fn is_running() -> bool {
    request(RUNNING_ON_VALGRIND, 0, 0) != 0
}

/// Valgrind's other tools do not answer this request, here about no bytes.
pub fn is_memcheck() -> bool {
    request(GET_VALIDITY, 0, 0) == 1
}

/// For bytes that another process or an adapter has written: reports those that the program does not own, and
/// defines the others.
pub fn received(span: Span) {
    request(CHECK_ADDRESSABLE, span.address, span.len);
    define(span);
}

/// Says that the bytes have values. Those that the program does not own stay forbidden.
#[inline]
pub fn define(span: Span) {
    request(DEFINE_IF_ADDRESSABLE, span.address, span.len);
}

/// Runs a call that hands `spans` to the kernel. A message may have bytes with no value, such as a
/// structure's padding, so only memory that the program does not own is reported.
#[inline]
pub fn sending<T>(spans: &[Span], call: impl FnOnce() -> T) -> T {
    let is_running = is_running();
    if is_running {
        for span in spans {
            request(CHECK_ADDRESSABLE, span.address, span.len);
        }
        request(CHANGE_ERROR_DISABLEMENT, 1, 0);
    }
    let result = call();
    if is_running {
        request(CHANGE_ERROR_DISABLEMENT, usize::MAX, 0);
    }
    result
}
