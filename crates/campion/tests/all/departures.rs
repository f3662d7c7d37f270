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

#[campion::test(ranks = 4)]
fn a_dropped_collective_is_completed_before_its_rank_leaves(world: &Comm) -> Result<()> {
    if world.rank() == 1 {
        drop(campion::start(world.iallreduce(vec![1u8; LARGE], |a, b| a + b)?));
        // This one never ends, and is not waited for.
        drop(campion::start::<()>(std::future::pending()));
        return Ok(());
    } else if world.rank() > 1 {
        return world.iallreduce(vec![1u8; LARGE], |a, b| a + b).map(drop);
    }
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert!(world.iallreduce(vec![1u8; LARGE], |a, b| a + b)?.wait()? == vec![4; LARGE]);
    Ok(())
}

#[test]
fn a_disconnected_childs_panic_leaves_its_parent_running() {
    const NAME: &str = "departures::a_disconnected_childs_panic_leaves_its_parent_running";
    let me = std::env::current_exe().unwrap();
    let arguments = [NAME, "--exact", "--nocapture"];
    if std::env::var_os("IN_JOB").is_none() {
        let job = std::process::Command::new(me).args(arguments).env("IN_JOB", "1").output().unwrap();
        assert_eq!(job.status.code(), Some(101));
        return assert!(String::from_utf8_lossy(&job.stdout).contains("the parent went on"), "{job:?}");
    }
    let world = campion::launch(1).unwrap();
    if let Some(family) = world.family() {
        family.disconnect().unwrap();
        panic!("the child fails");
    }
    let all = world.spawn(0, &[campion::Spawn::new(me, 1).args(arguments)]).unwrap();
    all.disconnect().unwrap();
    assert!(matches!(all.recv::<u8>(1, 0), Err(Error::Failed { .. })));
    std::thread::sleep(std::time::Duration::from_secs(1));
    println!("the parent went on");
}
