use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use campion::{ANY_SOURCE, Comm, Error, Interrupt, Result};

use crate::{LARGE, padded};

#[campion::test]
fn a_dropped_send_keeps_its_buffer_until_it_is_received(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        let data: Arc<[u8]> = vec![7; LARGE].into();
        drop(world.isend(data.clone(), 1, 0)?);
        assert_eq!(Arc::strong_count(&data), 2);
        world.barrier()?;
        while Arc::strong_count(&data) > 1 {
            world.try_probe(1, 0)?;
        }
        return Ok(());
    }
    world.barrier()?;
    assert!(world.recv_vec::<u8>(0, 0)?.0 == vec![7; LARGE]);
    Ok(())
}

#[campion::test]
fn a_dropped_send_keeps_its_buffer_while_the_rank_finalizes(world: &Comm) -> Result<()> {
    if world.rank() == 0 {
        // So large that freeing it unmaps it.
        return world.isend(vec![7u8; 40 << 20], 1, 0).map(drop);
    }
    world.probe(0, 0)?;
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert!(world.recv_vec::<u8>(0, 0)?.0 == vec![7; 40 << 20]);
    Ok(())
}

#[campion::test(ranks = 1)]
fn a_dropped_receive_takes_nothing_and_a_late_cancel_loses_nothing(world: &Comm) -> Result<()> {
    drop(world.irecv(0, 0, 0)?);
    let receive = world.irecv((0, padded(0)), 0, 0)?;
    world.send((7, padded(1)), 0, 0)?;
    assert_eq!(receive.cancel()?.unwrap().0, (7, padded(1)));
    Ok(())
}

#[campion::test]
fn a_scope_waits_for_all_that_it_started(world: &Comm) -> Result<()> {
    let other = 1 - world.rank();
    let (mine, mut theirs): (Vec<_>, _) = ((0..600).collect(), vec![-1; 600]);
    world.scope(|scope| {
        for (tag, (mine, theirs)) in (0..).zip(mine.iter().zip(&mut theirs)) {
            let receive = scope.irecv(theirs, other, tag)?;
            scope.isend(mine, other, tag)?;
            if tag % 7 == 0 {
                assert_eq!(*receive.wait()?.0, *mine);
            }
        }
        Ok(())
    })?;
    assert_eq!(theirs, mine);
    Ok(())
}

#[campion::test(ranks = 1)]
fn a_scope_that_fails_or_panics_withdraws_its_requests(world: &Comm) -> Result<()> {
    let (mut number, large) = (0, vec![1u8; LARGE]);
    let failed = world.scope(|scope| {
        scope.irecv(&mut number, 0, 0)?;
        scope.isend(&large, 0, 1)?;
        Err::<(), _>(Error::other("no"))
    });
    assert_eq!(failed, Err(Error::other("no")));
    let panics = || world.scope::<()>(|scope| panic!("{:?}", scope.irecv(&mut number, 0, 0)));
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    world.send(7, 0, 0)?;
    assert_eq!((world.recv::<i32>(0, 0)?.0, number, world.try_probe(0, 1)?), (7, 0, None));
    Ok(())
}

#[campion::test]
fn an_interrupt_loses_no_message(world: &Comm) -> Result<()> {
    const MESSAGES: u64 = 300;
    if world.rank() == 1 {
        (0..MESSAGES).try_for_each(|number| world.ssend(number, 0, 0))?;
        return world.barrier();
    }
    let mut next = 0;
    while next < MESSAGES {
        let stop = Interrupt::new();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_micros(200));
                stop.raise();
            });
            let mut number = 0;
            loop {
                match world.recv_until(&stop, &mut number, ANY_SOURCE, 0) {
                    Ok(_) => assert_eq!(number, next),
                    Err(error) => break assert_eq!(error, Error::Interrupted),
                }
                next += 1;
            }
        });
    }
    world.barrier()
}

#[campion::test]
fn partitions_arrive_round_after_round(world: &Comm) -> Result<()> {
    let items = vec![padded(0); 6000];
    if world.rank() == 0 {
        let mut send = world.psend_init(items, 3, 1, 0)?;
        for round in 1..4 {
            send.round(|mut parts| {
                parts.iter_mut().for_each(|part| part.fill(padded(round)));
                std::mem::forget(parts.pop());
            })?;
        }
    } else {
        let mut receive = world.precv_init(items, 4, 0, 0)?;
        for round in 1..4 {
            receive.round(|arrivals| {
                assert!(arrivals.get(4).is_err());
                let part = std::iter::repeat_with(|| arrivals.get(1).unwrap()).flatten().next();
                assert!(part.unwrap() == [padded(round); 1500]);
            })?;
            assert!(*receive == vec![padded(round); 6000]);
        }
    }
    Ok(())
}

#[campion::test(ranks = 1)]
fn a_wait_for_all_takes_the_requests_on_both_sides_of_a_failure(world: &Comm) -> Result<()> {
    let send =
        |wrong| (0..300u32).try_for_each(|at| world.send(vec![at; if at == wrong { 2 } else { 1 }], 0, 0));
    for wrong in [0, 150, 299] {
        let receives = (0..300).map(|_| world.irecv(0u32, 0, 0)).collect::<Result<Vec<_>>>()?;
        send(wrong)?;
        assert!(matches!(campion::wait_all(receives), Err(campion::Error::Mismatch { .. })));

        let mut numbers = [u32::MAX; 300];
        let result = world.scope(|scope| {
            let receives = numbers.iter_mut().map(|number| scope.irecv(number, 0, 0));
            let mut receives = receives.collect::<Result<Vec<_>>>()?;
            send(wrong)?;
            // The place that this frees is used again.
            assert_eq!(*receives.swap_remove(7).wait()?.0, 7);
            scope.isend(&[0u8; LARGE], 0, 1)?;
            world.recv_vec::<u8>(0, 1).map(drop)
        });
        assert!(matches!(result, Err(campion::Error::Mismatch { .. })));
        assert!(numbers.into_iter().eq(0..300));
        assert_eq!(world.try_probe(0, 0)?, None);
    }
    Ok(())
}
