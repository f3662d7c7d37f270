//! An id and an array in one message.
//!
//! Threads on every rank but 0 send arrays to rank 0, in any order, which lands each in the row that its id
//! names. The same arrays without ids give the speed to compare with. Usage: `id_and_array [KiB] [rounds]`.

use std::time::Instant;

use campion::{ANY_SOURCE, Comm, Result};

const THREADS: usize = 3;

fn array_of(id: usize, len: usize) -> Vec<f64> {
    (0..len).map(|index| (id * len + index) as f64).collect()
}

fn produce(comm: &Comm, len: usize, rounds: usize, with_ids: bool) -> Result<()> {
    let ids = (comm.rank() - 1) * THREADS..comm.rank() * THREADS;
    let arrays: Vec<_> = ids.map(|id| (id, array_of(id, len))).collect();
    let send = |(id, array): &(usize, Vec<f64>)| match with_ids {
        true => comm.send((id, array), 0, 0),
        false => comm.send(array, 0, 0),
    };
    comm.barrier()?;
    std::thread::scope(|scope| {
        let spawn = |array| scope.spawn(move || (0..rounds).try_for_each(|_| send(array)));
        let threads: Vec<_> = arrays.iter().map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

/// Gives the speed in bytes a second.
fn collect(comm: &Comm, len: usize, rounds: usize, with_ids: bool) -> Result<f64> {
    let mut rows = vec![vec![-1.0; len]; (comm.size() - 1) * THREADS];
    let messages = rounds * rows.len();
    comm.barrier()?;
    let start = Instant::now();
    for turn in (0..rows.len()).cycle().take(messages) {
        if with_ids {
            comm.recv_with(ANY_SOURCE, 0, |id: usize, len| &mut rows[id][..len])?;
        } else {
            comm.recv_into(&mut rows[turn], ANY_SOURCE, 0)?;
        }
    }
    let speed = (messages * len * size_of::<f64>()) as f64 / start.elapsed().as_secs_f64();
    for (index, row) in rows.iter().enumerate() {
        let id = if with_ids { index } else { row[0] as usize / len };
        assert!(*row == array_of(id, len), "row {index} does not hold array {id}");
    }
    Ok(speed)
}

fn main() -> Result<()> {
    let world = campion::launch(3)?;
    let argument = |place| std::env::args().nth(place).and_then(|text| text.parse().ok());
    let (len, rounds) = (argument(1).unwrap_or(256) * 1024 / size_of::<f64>(), argument(2).unwrap_or(4));
    for (name, with_ids) in [("plain", false), ("with ids", true)] {
        if world.rank() == 0 {
            println!("{name:>8}: {:6.0} MB/s", collect(&world, len, rounds, with_ids)? / 1e6);
        } else {
            produce(&world, len, rounds, with_ids)?;
        }
    }
    Ok(())
}
