//! Neighbours that leave, announced by a flag in a window.
//!
//! A rank that is done sets its flag at both neighbours, and leaves with the window still open. Ranks 1 and 2
//! stop in the same iteration, so either may find the other gone, which is no harm.

use campion::{Error, Result, Window};

const LEFT: usize = 0;
const RIGHT: usize = 1;

fn announce(has_left: &Window<u8>, neighbour: usize, my_side_there: usize) -> Result<()> {
    match has_left.put(&[1], neighbour, my_side_there) {
        Err(Error::Finalized { .. }) => Ok(()),
        result => result,
    }
}

fn main() -> Result<()> {
    let world = campion::launch(4)?;
    let rank = world.rank();
    assert_eq!(world.size(), 4);
    let has_left = Window::<u8>::new(&world, 2)?;

    if rank == 1 || rank == 2 {
        announce(&has_left, rank - 1, RIGHT)?;
        return announce(&has_left, rank + 1, LEFT);
    }

    // The outer ranks work on, and look at their own flags between steps.
    let mut flags = [0; 2];
    while flags == [0; 2] {
        std::thread::yield_now();
        has_left.get(&mut flags, rank, 0)?;
    }
    assert_eq!(flags, if rank == 0 { [0, 1] } else { [1, 0] });

    // Once the neighbour has finalized, a put to it is an error that names it.
    let neighbour = if rank == 0 { 1 } else { 2 };
    assert!(matches!(world.recv::<u8>(neighbour, 0), Err(Error::Finalized { .. })));
    let refused = has_left.put(&[1], neighbour, 0);
    assert!(matches!(refused, Err(Error::Finalized { rank, .. }) if rank == Some(neighbour)), "{refused:?}");
    has_left.free()?;
    println!("rank {rank} frees the window");
    Ok(())
}
