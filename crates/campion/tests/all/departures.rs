use campion::{ANY_SOURCE, Comm, Error, Interrupt, Result};

use crate::LARGE;

#[track_caller]
fn assert_left<T: std::fmt::Debug>(result: Result<T>, who: Option<usize>) {
    assert!(matches!(result, Err(Error::Finalized { rank, .. }) if rank == who), "{result:?}");
}

#[campion::test]
fn every_wait_for_a_rank_that_has_left_ends(world: &Comm) -> Result<()> {
    if world.rank() == 1 {
        return world.send(7, 0, 1);
    }
    assert_left(world.recv::<i32>(1, 0), Some(1));
    assert_left(world.recv::<i32>(ANY_SOURCE, 0), None);
    assert_eq!((world.finalized(), world.recv::<i32>(1, 1)?.0), (vec![1], 7));
    assert_eq!(world.irecv(0, 1, 0)?.cancel()?, None);
    world.send(vec![0u8; LARGE], 1, 0)?;
    // Another thread could not save any of these.
    let waits = || {
        assert_left(world.recv_vec::<i32>(1, 0), Some(1));
        assert_left(world.recv_until(&Interrupt::new(), &mut 0, 1, 0), Some(1));
        assert_left(world.ssend(0, 1, 0), Some(1));
        assert_left(world.irecv(0, 1, 0)?.wait(), Some(1));
        assert_left(campion::block_on(world.irecv(0, 1, 0)?), Some(1));
        assert_left(campion::wait_any(&mut [Some(world.irecv(0, 1, 0)?)]).unwrap().1, Some(1));
        let mut number = 0;
        assert_left(world.scope(|scope| scope.irecv(&mut number, 1, 0).map(drop)), Some(1));
        assert_left(world.barrier(), Some(1));
        assert_left(world.ibarrier()?.wait(), Some(1));
        Ok(())
    };
    std::thread::scope(|scope| scope.spawn(waits).join().unwrap())
}

/// A thread that sleeps as a pool's worker does, once it has been busy for a while.
fn start_idle_worker() {
    std::thread::spawn(|| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        loop {
            std::thread::park();
        }
    });
}

#[campion::test]
fn an_idle_thread_cannot_meet_a_wildcard(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        start_idle_worker();
        assert_left(world.recv::<i32>(ANY_SOURCE, 0), None);
        start_idle_worker();
        assert_left(campion::block_on(world.irecv(0, ANY_SOURCE, 0)?), None);
    }
    Ok(())
}

#[campion::test]
fn an_operation_that_polls_for_a_rank_that_has_left_ends(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        let receive = world.irecv(0, 1, 0)?;
        let operation = campion::start(async move {
            while !receive.is_done() {
                campion::yield_now().await;
            }
            receive.wait()
        });
        assert_left(campion::block_on(operation), Some(1));
    }
    Ok(())
}
