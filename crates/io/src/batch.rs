//! Moves a buffer to or from runs of a file, with few system calls for many small runs.
//!
//! A read may cover the holes between runs. A write never does: another program may be writing them.

use std::iter::Peekable;
use std::ops::Range;

use datatype::Buffer;
use os::Span;

use crate::Direction::{self, Read, Write};
use crate::disk::{Disk, Moved};

/// The most of the file that one batch covers.
const REACH: usize = 512 << 10;
/// Reading this many bytes takes about as long as a system call.
const NEAR_TO_READ: usize = 8 << 10;
/// A fault on a mapped page takes about as long as two writes.
const NEAR_TO_WRITE: usize = 2 << 10;
/// Fewer runs do not repay a mapping.
const FEWEST_MAPPED: usize = 32;

pub(crate) struct Batcher<'a> {
    pub disk: &'a Disk,
    pub direction: Direction,
    /// Whether runs that lie close together are moved at once.
    pub is_on: bool,
}

impl Batcher<'_> {
    pub fn transfer(&self, runs: impl Iterator<Item = Span>, memory: &Buffer) -> Moved {
        let (mut runs, mut batch, mut done) = (runs.peekable(), Vec::new(), 0);
        let (mut image, mut packed) = (Vec::new(), Vec::new());
        while let Some(hull) = self.next_batch(&mut runs, &mut batch) {
            let len = batch.iter().map(|run| run.len).sum();
            let part = memory.part(done..done + len);
            let moved = match self.direction {
                Read if batch.len() > 1 => {
                    image.resize(hull.len(), 0);
                    self.sieve(&batch, &mut image, &part)
                }
                Write if batch.len() >= FEWEST_MAPPED => {
                    packed.resize(len, 0);
                    part.pack(0, &mut packed);
                    match self.disk.scatter(&packed, &batch) {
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
        runs: &mut Peekable<impl Iterator<Item = Span>>,
        batch: &mut Vec<Span>,
    ) -> Option<Range<usize>> {
        let first = runs.next()?;
        let mut hull = first.address..first.address.wrapping_add(first.len);
        batch.clear();
        batch.push(first);
        let near = if self.direction == Read { NEAR_TO_READ } else { NEAR_TO_WRITE };
        let is_near = |run: &Span, end: usize| {
            run.address.checked_sub(end).is_some_and(|gap| gap < near && run.len < near - gap)
        };
        while self.is_on
            && hull.len() < REACH
            && let Some(run) = runs.next_if(|run| is_near(run, hull.end))
        {
            hull.end = run.address + run.len;
            batch.push(run);
        }
        Some(hull)
    }

    fn one_by_one(&self, batch: &[Span], memory: &Buffer) -> Moved {
        let mut done = 0;
        for run in batch {
            let moved = self.disk.transfer(self.direction, memory, done..done + run.len, run.address);
            done += moved.len;
            if moved.len < run.len {
                return Moved { len: done, ..moved };
            }
        }
        Moved { len: done, result: Ok(()) }
    }

    /// Reads the runs with their holes, and keeps the runs.
    fn sieve(&self, batch: &[Span], image: &mut [u8], memory: &Buffer) -> Moved {
        let origin = batch[0].address;
        let (found, mut done) = (self.disk.read(image, origin), 0);
        let parts =
            batch.iter().map(|run| run.address - origin..found.len.min(run.address - origin + run.len));
        for part in parts.take_while(|part| !part.is_empty()) {
            image.copy_within(part.clone(), done);
            done += part.len();
        }
        memory.unpack(0, &image[..done]);
        Moved { len: done, ..found }
    }
}
