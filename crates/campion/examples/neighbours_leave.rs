//! Neighbours that leave.
//!
//! Ranks in a chain swap values with both neighbours and meet at a barrier in every iteration. Each stops at
//! an iteration of its own, and its process ends. Its neighbours go on with the last value that it sent.

use campion::{Comm, Error, Result};

/// Only the checks use another rank's number.
fn iterations_of(rank: usize) -> usize {
    2 + rank * 7 % 5
}

fn value_of(rank: usize, iteration: usize) -> usize {
    100 * rank + iteration
}

/// A barrier of the ranks that are still there.
fn meet(team: &mut Comm) -> Result<()> {
    loop {
        match team.barrier() {
            Err(Error::Finalized { .. }) => *team = team.shrink()?,
            met => return met,
        }
    }
}

fn main() -> Result<()> {
    let world = campion::launch(6)?;
    let rank = world.rank();
    let neighbours: Vec<_> = (0..world.size()).filter(|other| other.abs_diff(rank) == 1).collect();
    let mut latest = vec![0; neighbours.len()];
    let mut team = world.clone();

    for iteration in 0..iterations_of(rank) {
        let mine = value_of(rank, iteration);
        world.scope(|scope| {
            for &neighbour in &neighbours {
                // To a rank that has left, this is discarded.
                scope.isend(&mine, neighbour, 0)?;
            }
            for (&neighbour, latest) in neighbours.iter().zip(&mut latest) {
                match world.recv(neighbour, 0) {
                    Ok((value, _)) => *latest = value,
                    Err(Error::Finalized { .. }) => assert!(world.finalized().contains(&neighbour)),
                    Err(error) => return Err(error),
                }
                assert_eq!(*latest, value_of(neighbour, iteration.min(iterations_of(neighbour) - 1)));
            }
            Ok(())
        })?;
        meet(&mut team)?;
        assert_eq!(team.size(), (0..world.size()).filter(|&other| iterations_of(other) > iteration).count());
    }
    println!("rank {rank} leaves a team of {}, with {latest:?} from its neighbours", team.size());
    Ok(())
}
