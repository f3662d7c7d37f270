//! Packs with stores that go past the caches, for as long as the runs are long or make whole words.

use std::ops::ControlFlow::{self, Break, Continue};

use os::cache::{stream, stream_word};

use super::walk::{Visitor, step};

const WORD: usize = 16;
/// Each run or row that is streamed may leave a line half written, so it must be much longer than one.
const SHORTEST: usize = 1024;

/// A position in the packed stream. It stops a walk at the first run that it cannot stream.
pub(crate) struct Streamer(*mut u8);

impl Streamer {
    /// # Safety
    /// As for [`super::Pack::new`], and [`os::cache::end_streaming`] follows.
    pub unsafe fn new(stream: *mut u8) -> Self {
        Self(stream)
    }

    pub fn position(&self) -> *mut u8 {
        self.0
    }

    /// Streams `words` made of pieces of `N` bytes, each from the address that `piece` gives for its index.
    #[inline(always)]
    fn gather<const N: usize>(&mut self, words: usize, piece: impl Fn(usize) -> usize) {
        let mut to = self.0;
        for first in (0..words).map(|word| word * (WORD / N)) {
            let mut word = [0; WORD];
            // SAFETY: `new`'s caller vouched for the memory, and the stream is aligned to a word.
            unsafe {
                for (index, part) in (first..).zip(word.chunks_exact_mut(N)) {
                    part.as_mut_ptr().copy_from_nonoverlapping(piece(index) as *const u8, N);
                }
                stream_word(word, to);
            }
            to = to.wrapping_add(WORD);
        }
        self.0 = to;
    }
}

impl Visitor for Streamer {
    fn run(&mut self, address: usize, len: usize) -> ControlFlow<()> {
        if len < SHORTEST {
            return Break(());
        }
        // SAFETY: `new`'s caller vouched for the memory.
        unsafe { stream(address as _, self.0, len) };
        self.0 = self.0.wrapping_add(len);
        Continue(())
    }

    fn strided(&mut self, address: usize, len: usize, stride: isize, count: usize) -> ControlFlow<()> {
        let (run, words) = (|index| step(address, index, stride), count * len / WORD);
        match len {
            SHORTEST.. => return (0..count).try_for_each(|index| self.run(run(index), len)),
            _ if count * len < SHORTEST || !self.0.addr().is_multiple_of(WORD) => return Break(()),
            4 => self.gather::<4>(words, run),
            8 => self.gather::<8>(words, run),
            WORD => self.gather::<WORD>(words, run),
            _ if len.is_multiple_of(WORD) => {
                (0..count).for_each(|index| self.gather::<WORD>(len / WORD, |word| run(index) + word * WORD))
            }
            _ => return Break(()),
        }
        if words * WORD == count * len { Continue(()) } else { Break(()) }
    }
}
