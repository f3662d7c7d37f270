//! Moves a buffer to or from runs of a file, with few system calls for many small runs.
//!
//! A read may cover the holes between runs. A write never does: another program may be writing them.

use std::ops::Range;

use datatype::{Buffer, Stride};
use os::Span;

use crate::Direction::{self, Read, Write};
use crate::disk::{Disk, Moved};
use crate::pieces::{self, Cutter};

/// The most of the file that one batch covers. What is read stays in the core's cache, and a write's mapping has a
/// cost of its own.
const REACH_OF_READ: usize = 256 << 10;
const REACH_OF_WRITE: usize = 2 << 20;
/// Reading this many bytes takes about as long as a system call.
const NEAR_TO_READ: usize = 8 << 10;
/// A fault on a mapped page takes about as long as two writes.
const NEAR_TO_WRITE: usize = 2 << 10;
/// It bounds the lists of one batch.
const MOST_RUNS: usize = 32 << 10;
/// Fewer runs do not repay a mapping.
const FEWEST_MAPPED: usize = 32;

pub(crate) struct Batcher<'a> {
    pub disk: &'a Disk,
    pub direction: Direction,
    /// Whether runs that lie close together are moved at once.
    pub is_on: bool,
}

impl Batcher<'_> {
    pub fn transfer(&self, strides: impl Iterator<Item = Stride>, memory: &Buffer) -> Moved {
        let (mut strides, mut batch, mut done) = (Cutter::new(strides), Vec::new(), 0);
        let (mut image, mut runs) = (Vec::new(), Vec::new());
        while let Some(hull) = self.next_batch(&mut strides, &mut batch) {
            let (len, count) =
                batch.iter().fold((0, 0), |(len, count), it| (len + it.bytes(), count + it.count));
            let part = memory.part(done..done + len);
            let moved = match self.direction {
                Read if count > 1 => {
                    image.resize(hull.len(), 0);
                    self.sieve(&batch, &mut image, &part)
                }
                Write if count >= FEWEST_MAPPED => {
                    let packed = part.contiguous().unwrap_or_else(|| {
                        image.resize(len, 0);
                        part.pack(0, &mut image);
                        image.as_mut_ptr()
                    });
                    runs.clear();
                    batch.iter().for_each(|stride| runs.extend(stride.runs()));
                    // SAFETY: these are the part's bytes, or their copy.
                    match self.disk.scatter(unsafe { std::slice::from_raw_parts(packed, len) }, &runs) {
                        Ok(()) => Moved { len, result: Ok(()) },
                        // Plain writes find how far the data gets, and why.
                        Err(_) => self.one_by_one(&batch, &part),
                    }
                }
                _ => self.one_by_one(&batch, &part),
            };
            done += moved.len;
            if moved.len < len {
                return Moved { len: done, ..moved };
            }
        }
        Moved { len: done, result: Ok(()) }
    }

    /// Takes the next runs that lie close together, and gives the range that they cover.
    fn next_batch(
        &self,
        strides: &mut Cutter<impl Iterator<Item = Stride>>,
        batch: &mut Vec<Stride>,
    ) -> Option<Range<usize>> {
        let (near, reach) = if self.direction == Read {
            (NEAR_TO_READ, REACH_OF_READ)
        } else {
            (NEAR_TO_WRITE, REACH_OF_WRITE)
        };
        let is_near = |run: Span, end: usize| {
            self.is_on && run.address.checked_sub(end).is_some_and(|gap| gap < near && run.len < near - gap)
        };
        let start = strides.peek()?.address;
        let (mut hull, mut runs) = (start..start, 0);
        batch.clear();
        while let Some(stride) = strides.peek()
            && (batch.is_empty()
                || (hull.len() < reach && runs < MOST_RUNS && is_near(stride.run(0), hull.end)))
        {
            let is_dense = is_near(stride.run(1), stride.address.wrapping_add(stride.len));
            let fitting = if is_dense { reach.saturating_sub(hull.len()) / stride.step as usize } else { 1 };
            let taken = stride.split_off(fitting.clamp(1, stride.count.min(MOST_RUNS)));
            (hull.end, runs) = (taken.end(), runs + taken.count);
            batch.push(taken);
        }
        Some(hull)
    }

    fn one_by_one(&self, batch: &[Stride], memory: &Buffer) -> Moved {
        let mut done = 0;
        for run in batch.iter().flat_map(|stride| stride.runs()) {
            let moved = self.disk.transfer(self.direction, memory, done..done + run.len, run.address);
            done += moved.len;
            if moved.len < run.len {
                return Moved { len: done, ..moved };
            }
        }
        Moved { len: done, result: Ok(()) }
    }

    /// Reads the runs with their holes, and keeps the runs.
    fn sieve(&self, batch: &[Stride], image: &mut [u8], memory: &Buffer) -> Moved {
        let origin = batch[0].address;
        let found = self.disk.read(image, origin);
        let strides = batch.iter().map(|stride| Stride { address: stride.address - origin, ..*stride });
        // SAFETY: they are cut to what has been read into the image.
        let runs = unsafe { pieces::within(image.as_mut_ptr(), pieces::before(strides, found.len)) };
        Moved { len: memory.copy_from(&runs), ..found }
    }
}
