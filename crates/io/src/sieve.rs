//! Moves a buffer to or from runs of a file, with one system call for many small runs.

use std::iter::Peekable;
use std::ops::Range;

use datatype::Buffer;
use os::Span;

use crate::Direction::{self, Read, Write};
use crate::disk::{Disk, Moved};

/// The most of the file that one sieved call covers.
const REACH: usize = 512 << 10;
/// Copying this many bytes takes about as long as a system call.
const NEAR: usize = 8 << 10;

pub(crate) struct Sieve<'a> {
    pub disk: &'a Disk,
    pub direction: Direction,
    /// Whether a call may cover the holes between runs.
    pub spans_holes: bool,
    /// Whether each write locks its range, because some rank may be rewriting holes.
    pub locks: bool,
}

impl Sieve<'_> {
    pub fn transfer(&self, runs: impl Iterator<Item = Span>, memory: &Buffer) -> Moved {
        let (mut runs, mut batch, mut done) = (runs.peekable(), Vec::new(), 0);
        let (mut image, mut packed) = (Vec::new(), Vec::new());
        while let Some(hull) = self.next_batch(&mut runs, &mut batch) {
            let len = batch.iter().map(|run| run.len).sum();
            let lock = (self.locks && self.direction == Write).then(|| self.disk.lock(Write, hull.clone()));
            // Where the file system has no locks, holes are left alone.
            let moved = if batch.len() == 1 || matches!(lock, Some(Err(_))) {
                self.one_by_one(&batch, memory, done)
            } else {
                image.resize(hull.len(), 0);
                packed.resize(len, 0);
                self.at_once(&batch, &mut image, &mut packed, memory, done)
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
        let is_near = |run: &Span, end: usize| {
            run.address.checked_sub(end).is_some_and(|gap| gap < NEAR && run.len < NEAR - gap)
        };
        while self.spans_holes
            && hull.len() < REACH
            && let Some(run) = runs.next_if(|run| is_near(run, hull.end))
        {
            hull.end = run.address + run.len;
            batch.push(run);
        }
        Some(hull)
    }

    fn one_by_one(&self, batch: &[Span], memory: &Buffer, start: usize) -> Moved {
        let mut done = 0;
        for run in batch {
            let moved =
                self.disk.transfer(self.direction, memory, start + done..start + done + run.len, run.address);
            done += moved.len;
            if moved.len < run.len {
                return Moved { len: done, ..moved };
            }
        }
        Moved { len: done, result: Ok(()) }
    }

    fn at_once(
        &self,
        batch: &[Span],
        image: &mut [u8],
        packed: &mut [u8],
        memory: &Buffer,
        start: usize,
    ) -> Moved {
        let origin = batch[0].address;
        let found = self.disk.read(image, origin);
        // The parts of the runs that lie in the first `valid` bytes of the image.
        let within = |valid: usize| {
            let parts =
                batch.iter().map(move |run| run.address - origin..valid.min(run.address - origin + run.len));
            parts.take_while(|part| !part.is_empty())
        };
        let mut done = 0;
        if self.direction == Read {
            for part in within(found.len) {
                packed[done..done + part.len()].copy_from_slice(&image[part.clone()]);
                done += part.len();
            }
            memory.unpack(start, &packed[..done]);
            return Moved { len: done, ..found };
        }
        if found.result.is_err() {
            // The file may be writable and not readable.
            return self.one_by_one(batch, memory, start);
        }
        image[found.len..].fill(0);
        memory.pack(start, packed);
        for part in within(image.len()) {
            image[part.clone()].copy_from_slice(&packed[done..done + part.len()]);
            done += part.len();
        }
        let written = self.disk.write(image, origin);
        Moved { len: within(written.len).map(|part| part.len()).sum(), ..written }
    }
}
