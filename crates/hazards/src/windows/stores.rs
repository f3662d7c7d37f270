//! Finds the program's own stores to its part of a window: the changes between two calls that no other rank's
//! write explains.

use std::ops::Range;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use datatype::Stride;
use os::Span;

use super::access::Access;
use crate::footprint::Footprint;
use crate::memory::read;

/// So much of a part is watched, from its start.
pub const WATCHED: usize = 64 << 10;
/// The calls after each fence at which it is compared.
const MOST_LOOKS: usize = 64;
/// The bytes that a process compares in all, in units of 4 KiB.
static UNITS_LEFT: AtomicIsize = AtomicIsize::new(16_000);

pub struct Watch {
    bytes: Range<usize>,
    /// The contents at the last fence and after each change since; none once the watch has ended.
    states: Vec<Vec<u8>>,
    looks: usize,
}

/// The writes of other ranks to one byte.
#[derive(Clone, Copy)]
enum Writes {
    None,
    One { old: u8, new: u8 },
    Unknown,
}

impl Watch {
    pub fn new(part: &Range<usize>) -> Self {
        let bytes = part.start..part.end.min(part.start.saturating_add(WATCHED));
        let mut watch = Self { bytes, states: Vec::new(), looks: 0 };
        watch.states.extend(watch.contents());
        watch
    }

    fn contents(&self) -> Option<Vec<u8>> {
        let units = self.bytes.len().div_ceil(4096) as isize;
        let mut contents =
            (units > 0 && UNITS_LEFT.fetch_sub(units, Relaxed) > 0).then(|| vec![0; self.bytes.len()])?;
        read(self.bytes.start, &mut contents).map(|()| contents)
    }

    /// For memory that others may write to unseen.
    pub fn end(&mut self) {
        (self.bytes, self.states) = (0..0, Vec::new());
    }

    /// Says whether the memory has changed since the last look.
    pub fn look(&mut self) -> bool {
        self.looks += 1;
        let Some(last) = self.states.last().filter(|_| self.looks <= MOST_LOOKS) else { return false };
        let now = self.contents();
        now.is_none().then(|| self.looks = MOST_LOOKS);
        now.filter(|now| now != last).map(|now| self.states.push(now)).is_some()
    }

    /// Starts afresh, and gives what has been seen.
    pub fn restart(&mut self) -> Self {
        std::mem::replace(self, Self::new(&self.bytes))
    }

    /// For each change, the bytes in it that the program has stored.
    pub fn stores<'a>(&self, remote: impl Iterator<Item = &'a Access>) -> Vec<Option<Footprint>> {
        let len = if self.states.len() > 1 { self.bytes.len() } else { return Vec::new() };
        let mut writes = vec![Writes::None; len];
        for access in remote.filter(|access| access.effect.writes) {
            let hull = access.bytes.hull();
            if access.bytes.is_partial() {
                return Vec::new();
            }
            let runs = (hull.start < len).then(|| access.bytes.runs()).into_iter().flatten();
            for at in runs.flat_map(|run| run.start..run.end.min(len)) {
                writes[at] = match (writes[at], &access.values) {
                    (Writes::None, Some((old, new))) => {
                        Writes::One { old: old[at - hull.start], new: new[at - hull.start] }
                    }
                    _ => Writes::Unknown,
                };
            }
        }
        let stored = |pair: &[Vec<u8>]| {
            let mut runs = Vec::<Span>::new();
            for (at, (&before, &after)) in pair[0].iter().zip(&pair[1]).enumerate() {
                let is_explained = match writes[at] {
                    Writes::None => false,
                    Writes::One { old, new } => (old, new) == (before, after),
                    Writes::Unknown => true,
                };
                match runs.last_mut() {
                    _ if before == after || is_explained => {}
                    Some(run) if run.address + run.len == at => run.len += 1,
                    _ => runs.push(Span { address: at, len: 1 }),
                }
            }
            Footprint::new(runs.into_iter().map(Stride::one))
        };
        self.states.windows(2).map(stored).collect()
    }
}
