//! Operations on another process's private memory, by single copy.

use std::io;

use datatype::{Buffer, Operator, Primitive};
use os::Span;
use os::remote_memory::{self, Direction};
use smallvec::SmallVec;

use crate::Access;
use crate::batch::records;

/// The most runs and bytes in one system call.
const RUNS: usize = 1024;
const BYTES: usize = 16 << 20;
/// Reading a gap this long costs less than the kernel's search for another run. It is shorter than a page, so
/// all of it is mapped if the bytes on both sides are.
const NEAR: usize = 1024;

/// `target` describes memory of the process `pid`.
pub(crate) fn apply(access: Access<'_>, primitive: Primitive, pid: u32, target: &Buffer) -> io::Result<()> {
    match access {
        Access::Put(data) => copy(Direction::Write, pid, data, target),
        Access::Get(result) | Access::Accumulate { operator: Operator::NoOp, result: Some(result), .. } => {
            copy(Direction::Read, pid, result, target)
        }
        Access::Accumulate { operator: Operator::Replace, data, result: None } => {
            copy(Direction::Write, pid, data, target)
        }
        _ => {
            let mut bytes = SmallVec::<[u8; 64]>::from_elem(0, target.len());
            // SAFETY: the bytes outlive it.
            let image = unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) };
            copy(Direction::Read, pid, &image, target)?;
            access.apply(primitive, &image);
            copy(Direction::Write, pid, &image.truncated(access.data().map_or(0, Buffer::len)), target)
        }
    }
}

fn copy(direction: Direction, pid: u32, local: &Buffer, remote: &Buffer) -> io::Result<()> {
    let (mut offset, len) = (0, local.len().min(remote.len()));
    if let (Some(near), Some(far), 1..=BYTES) = (local.contiguous(), remote.contiguous(), len) {
        let [near, far] = [near, far].map(|start| [Span { address: start as usize, len }]);
        // SAFETY: the local buffer is lent for this, and the remote one is in the window.
        return unsafe { remote_memory::copy(direction, pid, &near, &far) };
    }
    let bytes = |runs: &[Span]| runs.iter().map(|run| run.len).sum::<usize>();
    while offset < len {
        let near: Vec<Span> = local.runs(offset, BYTES.min(len - offset)).take(RUNS).collect();
        let far: Vec<Span> = remote.runs(offset, bytes(&near)).take(RUNS).collect();
        // SAFETY: as above.
        unsafe { remote_memory::copy(direction, pid, &os::window(&near, 0, bytes(&far)), &far) }?;
        offset += bytes(&far);
    }
    Ok(())
}

/// Does batches by single copy. It keeps its vectors from one to the next.
#[derive(Default)]
pub(crate) struct Copier {
    /// Runs of the target, and where their bytes are in this process.
    far: Vec<Span>,
    near: Vec<Span>,
    read: Vec<Span>,
    /// For each of `read`, the address of its copy in `image`.
    copies: Vec<Span>,
    image: Vec<u8>,
    fetched: Vec<u8>,
}

impl Copier {
    /// Does records to the process `pid`, with one read and one write for each 1,024 separate runs. It writes no
    /// byte that they do not change, and gives what they fetch.
    ///
    /// # Safety
    /// Their targets are lent for this.
    pub unsafe fn apply(&mut self, batch: &[u8], pid: u32) -> io::Result<&[u8]> {
        let Self { far, near, read, copies, image, fetched } = self;
        [&mut *far, near, read, copies].into_iter().for_each(Vec::clear);
        fetched.clear();
        if records(batch).all(|it| it.effect.operator == Operator::Replace && !it.effect.fetches) {
            for record in records(batch) {
                far.push(record.target);
                near.push(Span { address: record.data.as_ptr().expose_provenance(), ..record.target });
            }
        } else {
            for record in records(batch) {
                read.push(record.target);
                far.extend((record.effect.operator != Operator::NoOp).then_some(record.target));
            }
            join(read, NEAR);
            join(far, 0);
            image.resize(image.len().max(read.iter().map(|run| run.len).sum()), 0);
            let mut address = image.as_mut_ptr().expose_provenance();
            for run in &*read {
                copies.push(Span { address, ..*run });
                address += run.len;
            }
            let copy_of = |run: Span| {
                let index = read.partition_point(|it| it.address <= run.address) - 1;
                Span { address: copies[index].address + (run.address - read[index].address), ..run }
            };
            // SAFETY: only the image is written, and it has a copy of every record's target.
            unsafe {
                copy_runs(Direction::Read, pid, copies, read)?;
                records(batch).for_each(|record| record.apply(copy_of(record.target).address, fetched));
            }
            near.extend(far.iter().map(|&run| copy_of(run)));
        }
        // SAFETY: passed on to the caller.
        unsafe { copy_runs(Direction::Write, pid, near, far) }.map(|()| &fetched[..])
    }
}

/// Sorts runs, and joins those that are at most `gap` apart.
fn join(runs: &mut Vec<Span>, gap: usize) {
    runs.sort_unstable_by_key(|run| run.address);
    runs.dedup_by(|next, last| {
        let is_near = next.address <= last.address + last.len + gap;
        if is_near {
            last.len = last.len.max(next.address + next.len - last.address);
        }
        is_near
    });
}

/// # Safety
/// As for [`remote_memory::copy`]. Each run of `near` is as long as that of `far`.
unsafe fn copy_runs(direction: Direction, pid: u32, near: &[Span], far: &[Span]) -> io::Result<()> {
    let mut calls = near.chunks(RUNS).zip(far.chunks(RUNS));
    // SAFETY: passed on to the caller.
    calls.try_for_each(|(near, far)| unsafe { remote_memory::copy(direction, pid, near, far) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::batch::{Batch, Effect};

    const CELLS: usize = 40_000;

    /// An operator, whether it fetches, the first cell or else the one after the last operation's, and values.
    type Step = (Operator, bool, Option<usize>, Vec<u32>);

    fn steps() -> impl Strategy<Value = Vec<Step>> {
        use Operator::*;
        let mixes = [vec![Replace], vec![NoOp], vec![Sum], vec![Replace, NoOp, Sum, Max]];
        (prop::sample::select(mixes.to_vec()), any::<bool>(), prop_oneof![Just(20), Just(CELLS - 8)])
            .prop_flat_map(|(operators, fetches, spread)| {
                let values = prop::collection::vec(any::<u32>(), 1..5);
                let fetches = any::<bool>().prop_map(move |it| it && fetches);
                let step = (prop::sample::select(operators), fetches, prop::option::of(0..spread), values);
                prop_oneof![7 => 1..40usize, 1 => 2500..3000usize]
                    .prop_flat_map(move |count| prop::collection::vec(step.clone(), count))
            })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(96))]
        #[test]
        fn a_batch_does_what_its_operations_do_one_by_one(steps in steps(), by_single_copy: bool) {
            let mut memory: Vec<u32> = (0..CELLS as u32).collect();
            let (mut expected, mut old) = (memory.clone(), Vec::new());
            let mut results = vec![0u32; 5 * steps.len()];
            let (mut batch, mut next, mut filled) = (Batch::default(), 0, 0);
            let (base, results_base) = (memory.as_mut_ptr() as usize, results.as_mut_ptr() as usize);
            for (operator, fetches, first, mut values) in steps {
                let (first, len) = (first.unwrap_or(next % (CELLS - 8)), 4 * values.len());
                let effect = Effect { operator, primitive: Primitive::Uint32, fetches };
                // SAFETY: the values outlive it.
                let data = unsafe { Buffer::bytes(values.as_mut_ptr().cast(), len) };
                batch.push(effect, Span { address: base + 4 * first, len }, &data, 0);
                next = first + values.len();
                if fetches {
                    // Some results touch, and some have a cell between them.
                    old.extend((first % 2 == 1).then_some(0));
                    batch.push_result(Span { address: results_base + 4 * old.len(), len });
                    old.extend(&expected[first..next]);
                    filled = old.len();
                }
                for (cell, value) in expected[first..].iter_mut().zip(values) {
                    *cell = match operator {
                        Operator::Replace => value,
                        Operator::Sum => cell.wrapping_add(value),
                        Operator::Max => value.max(*cell),
                        _ => *cell,
                    };
                }
            }
            let (mut copier, mut fetched) = (Copier::default(), Vec::new());
            // SAFETY: all targets lie in `memory`, and all results in `results`.
            unsafe {
                if by_single_copy {
                    fetched.extend(copier.apply(&batch.records, std::process::id()).unwrap());
                } else {
                    records(&batch.records).for_each(|it| it.apply(it.target.address, &mut fetched));
                }
                batch.store_results(&fetched);
            }
            prop_assert!(memory == expected);
            prop_assert!(results[..filled] == old && results[filled..].iter().all(|&cell| cell == 0));
        }
    }
}
