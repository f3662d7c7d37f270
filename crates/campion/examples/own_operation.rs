//! A non-blocking operation of one's own, with no thread.
//!
//! An allreduce is written as an `async` block. Several run at once while the ranks compute for random
//! times, beside a receive of any source and tag that must not see their messages.

use std::time::{Duration, Instant};

use campion::{ANY_SOURCE, ANY_TAG, Comm, Request, Result};

const OPERATIONS: u64 = 8;

/// Starts to sum all ranks' items, by passing each rank's once around a ring.
fn start_sum(comm: &Comm, mut sums: Vec<u64>) -> Result<Request<Vec<u64>>> {
    // Taken now, in the order of the calls: the block's later steps come in any order.
    let comm = comm.private()?;
    let (left, right) = ((comm.rank() + comm.size() - 1) % comm.size(), (comm.rank() + 1) % comm.size());
    Ok(campion::start(async move {
        let (mut outgoing, mut spare) = (sums.clone(), sums.clone());
        for _ in 1..comm.size() {
            let receive = comm.irecv(spare, left, 0)?;
            spare = comm.isend(outgoing, right, 0)?.await?;
            (outgoing, _) = receive.await?;
            sums.iter_mut().zip(&outgoing).for_each(|(sum, item)| *sum += item);
        }
        Ok(sums)
    }))
}

/// Keeps the processor busy for up to a quarter of a millisecond.
fn compute(seed: &mut u64) {
    *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    let end = Instant::now() + Duration::from_micros(*seed >> 56);
    while Instant::now() < end {}
}

fn main() -> Result<()> {
    let world = campion::launch(4)?;
    let (rank, size) = (world.rank() as u64, world.size() as u64);
    let mut seed = rank;
    let stray = world.irecv(0u64, ANY_SOURCE, ANY_TAG)?;

    let mut sums = Vec::new();
    for operation in 0..OPERATIONS {
        compute(&mut seed);
        sums.push(Some(start_sum(&world, vec![rank + operation; 1 << (2 * operation)])?));
    }
    while sums.iter().any(Option::is_some) {
        compute(&mut seed);
        if let Some((operation, result)) = campion::test_any(&mut sums) {
            let expected = size * (size - 1) / 2 + size * operation as u64;
            assert!(result? == vec![expected; 1 << (2 * operation)], "sum {operation} is wrong");
        }
    }

    // An operation also goes on while its rank blocks elsewhere, as rank 0 does until the others' have ended.
    let mut last = Some(start_sum(&world, vec![1])?);
    if rank > 0 {
        assert_eq!(last.take().unwrap().wait()?, [size]);
    }
    assert!(!stray.is_done());
    world.barrier()?;
    if let Some(last) = last {
        assert_eq!(last.wait()?, [size]);
    }

    world.send(rank, world.rank(), 0)?;
    assert_eq!(stray.wait()?.0, rank);
    assert_eq!(std::fs::read_dir("/proc/self/task").unwrap().count(), 1, "there is a second thread");
    if rank == 0 {
        println!("all sums are right, on one thread");
    }
    Ok(())
}
