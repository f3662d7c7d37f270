use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use campion::{Comm, Error, Result};

use crate::LARGE;

fn tokio<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

/// All but the helper thread, which long messages start.
fn threads() -> usize {
    let name =
        |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm")).unwrap_or_default();
    std::fs::read_dir("/proc/self/task")
        .unwrap()
        .flatten()
        .map(name)
        .filter(|it| it != "campion-helper\n")
        .count()
}

async fn swap_and_sum(comm: Comm) -> Result<()> {
    let other = 1 - comm.rank();
    let (send, receive) = (comm.isend(vec![1u8; LARGE], other, 0)?, comm.irecv(vec![0u8; LARGE], other, 0)?);
    let (mine, (theirs, _)) = tokio::try_join!(send, receive)?;
    assert!(mine == theirs);
    assert_eq!(comm.iallreduce(vec![2], |a, b| a * b + 1)?.await?, [5]);
    Ok(())
}

#[campion::test]
fn only_another_executor_needs_a_thread(world: &Comm) -> Result<()> {
    let before = threads();
    campion::block_on(swap_and_sum(world.clone()))?;
    campion::start(swap_and_sum(world.clone())).wait()?;
    assert_eq!(threads(), before);
    tokio(async { tokio::spawn(swap_and_sum(world.clone())).await.unwrap() })?;
    tokio(campion::start(swap_and_sum(world.clone())))?;
    assert!(threads() <= before + 1);
    Ok(())
}

#[campion::test]
fn select_loses_no_message(world: &Comm) -> Result<()> {
    let message = |number: usize| vec![number as u8; if number.is_multiple_of(10) { LARGE } else { 10 }];
    if world.rank() == 1 {
        return (0..50).try_for_each(|number| world.ssend(message(number), 0, 0));
    }
    tokio(async {
        let mut next = 0;
        while next < 50 {
            tokio::select! {
                matched = world.next_message(1, 0) => {
                    assert!(matched?.irecv_vec::<u8>()?.await?.0 == message(next));
                    next += 1;
                }
                () = campion::yield_now() => std::thread::sleep(Duration::from_micros(50)),
            }
        }
        Ok(())
    })
}

#[campion::test]
fn a_future_hears_that_its_peer_has_left(world: &Comm) -> Result<()> {
    if world.rank() == 1 {
        return world.recv_into(&mut (), 0, 0).map(drop);
    }
    let (receive, matched, sent) = tokio(async {
        tokio::join!(world.irecv(0, 1, 0).unwrap(), world.next_message(1, 0), async { world.send((), 1, 0) })
    });
    assert!(matches!(receive, Err(Error::Finalized { rank: Some(1), .. })), "{receive:?}");
    assert!(matches!(matched, Err(Error::Finalized { rank: Some(1), .. })), "{matched:?}");
    sent
}

#[campion::test(ranks = 1)]
fn an_operation_keeps_its_error_or_panic_for_its_waiter(world: &Comm) -> Result<()> {
    let (first, second) = (world.irecv((), 0, 0)?, world.irecv((), 0, 0)?);
    let fails = campion::start(async { first.await.and(Err::<(), _>(Error::other("no"))) });
    let panics = campion::start::<()>(async { panic!("{:?}", second.await) });
    (0..2).try_for_each(|_| world.send((), 0, 0))?;
    while !panics.is_done() {}
    assert_eq!(fails.wait(), Err(Error::other("no")));
    assert!(catch_unwind(AssertUnwindSafe(|| panics.wait())).is_err());
    Ok(())
}
