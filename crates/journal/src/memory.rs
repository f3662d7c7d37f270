//! A journal's memory: the tables, then the records. The first half of those keeps the start of the
//! run, and the second half is a ring that keeps its end.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{Ordering, compiler_fence};

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut, from_bytes_mut, pod_read_unaligned};
use os::{Mapping, SharedMemory};

use crate::layout::Tables;
use crate::{Comm, Head, Name, OpenCall, Peer, Record, Total};

/// Nanoseconds on the host's steady clock.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub struct Journal(Mapping);

impl Journal {
    /// A journal with so many bytes for records, and the descriptor that shares it.
    pub fn create(bytes: usize) -> io::Result<(Self, OwnedFd)> {
        let records = bytes / size_of::<Record>() * size_of::<Record>();
        let shared = SharedMemory::create(c"campion-journal", records.saturating_add(size_of::<Tables>()))?;
        Ok((Self(Mapping::whole(shared.as_fd())?), shared.into_descriptor()))
    }

    pub(crate) fn open(file: OwnedFd) -> io::Result<Self> {
        Mapping::whole(file.as_fd()).map(Self)
    }

    fn parts(&mut self) -> (&mut Tables, &mut [Record]) {
        // SAFETY: the rank uses this memory while it lives, and its agent only afterwards.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.0.base(), self.0.size()) };
        let (tables, records) = bytes.split_at_mut(size_of::<Tables>());
        (from_bytes_mut(tables), cast_slice_mut(records))
    }

    pub(crate) fn tables(&mut self) -> &mut Tables {
        self.parts().0
    }

    pub(crate) fn push(&mut self, record: Record) {
        let (tables, records) = self.parts();
        if !records.is_empty() {
            records[place(tables.head.written, records.len())] = record;
            // The process may be killed between any two stores.
            compiler_fence(Ordering::SeqCst);
            tables.head.written += 1;
        }
    }

    pub(crate) fn latest(&mut self) -> Option<&mut Record> {
        let (tables, records) = self.parts();
        Some(&mut records[place(tables.head.written.checked_sub(1)?, records.len())])
    }

    /// Says that the rank has just died, so that its open calls end now.
    pub fn cut_short(&mut self) {
        self.tables().head.ended = now();
    }

    pub fn contents(&mut self) -> Contents {
        let Tables { head, calls, names, sites, comms, totals, peers } = &*self.tables();
        let mut open_calls = used(calls, head.calls);
        open_calls.retain(|call| call.record.name != crate::NONE);
        Contents {
            head: *head,
            open_calls,
            names: used(names, head.names),
            sites: used(sites, head.sites),
            comms: used(comms, head.comms),
            totals: used(totals, head.totals),
            peers: used(peers, head.peers),
        }
    }

    /// The records that remain, oldest first, leaving out the first `skipped` of them.
    pub fn records(&mut self, skipped: usize) -> impl Iterator<Item = Record> {
        let (tables, records) = self.parts();
        let (written, room) = (tables.head.written, records.len() as u64);
        let start = written.min(room / 2);
        // The oldest in the ring may be half overwritten.
        let dropped = (written + 1).saturating_sub(room).min(written - start);
        let numbers =
            (skipped as u64..written - dropped).map(move |it| if it < start { it } else { it + dropped });
        numbers.map(|number| records[place(number, records.len())])
    }
}

fn place(number: u64, room: usize) -> usize {
    let (number, start) = (number as usize, room / 2);
    if number < room { number } else { start + (number - start) % (room - start) }
}

fn used<T: Pod>(table: &[T], count: u32) -> Vec<T> {
    table[..table.len().min(count as usize)].to_vec()
}

/// The tables of a rank that has ended.
pub struct Contents {
    pub head: Head,
    pub open_calls: Vec<OpenCall>,
    pub names: Vec<Name>,
    pub sites: Vec<Name>,
    pub comms: Vec<Comm>,
    pub totals: Vec<Total>,
    pub peers: Vec<Peer>,
}

impl Contents {
    /// For [`Self::read`]: the head, and then each table after its length.
    pub fn to_bytes(&self) -> Vec<u8> {
        fn table<T: Pod>(rows: &[T]) -> Vec<u8> {
            [bytes_of(&(rows.len() as u32)), cast_slice(rows)].concat()
        }
        let Self { head, open_calls, names, sites, comms, totals, peers } = self;
        let head = bytes_of(head).to_vec();
        [head, table(open_calls), table(names), table(sites), table(comms), table(totals), table(peers)]
            .concat()
    }

    pub fn read(mut bytes: &[u8]) -> Option<Self> {
        fn one<T: Pod>(bytes: &mut &[u8]) -> Option<T> {
            bytes.split_off(..size_of::<T>()).map(pod_read_unaligned)
        }
        fn table<T: Pod>(bytes: &mut &[u8]) -> Option<Vec<T>> {
            (0..one::<u32>(bytes)?).map(|_| one(bytes)).collect()
        }
        let bytes = &mut bytes;
        Some(Self {
            head: one(bytes)?,
            open_calls: table(bytes)?,
            names: table(bytes)?,
            sites: table(bytes)?,
            comms: table(bytes)?,
            totals: table(bytes)?,
            peers: table(bytes)?,
        })
    }

    /// Given how many records remain: how many come before those that were dropped, and how many those are.
    pub fn gap(&self, remaining: usize) -> (usize, u64) {
        (remaining.div_ceil(2), self.head.written.saturating_sub(remaining as u64))
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::*;

    #[test]
    fn the_start_and_the_end_of_a_run_remain() {
        for (room, written) in (0..12).flat_map(|room| (0..40).map(move |written| (room, written))) {
            let mut journal = Journal::create(room * size_of::<Record>()).unwrap().0;
            (0..written).for_each(|time| journal.push(Record { time, ..Record::zeroed() }));
            let mut expected: Vec<u64> = (0..written).collect();
            while expected.len() > room.saturating_sub(1) {
                expected.remove(room / 2);
            }
            for skipped in [0, 3] {
                let kept: Vec<u64> = journal.records(skipped).map(|record| record.time).collect();
                assert_eq!(kept, expected[skipped.min(expected.len())..], "{written} in {room}");
            }
        }
    }
}
