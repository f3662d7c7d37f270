//! A receive that is dropped loses no message, and the order holds.

use std::time::Duration;

use campion::{ANY_SOURCE, ANY_TAG, Comm, Error, Result};

use crate::LARGE;

const LENGTHS: [usize; 6] = [0, 8, 3000, 20_000, 100_000, LARGE];

fn message(number: usize) -> Vec<u8> {
    (0..LENGTHS[number % LENGTHS.len()]).map(|at| (at / 7 + number) as u8).collect()
}

/// The last rank sends, so with one rank the messages are its own.
fn give_up_in_every_way(world: &Comm) -> Result<()> {
    let (sender, count) = (world.size() - 1, 2 * LENGTHS.len());
    let room = || vec![0u8; LARGE];
    for way in 0..6 {
        // In the first way, the messages find their receives posted.
        let early = (0..count).filter(|_| way == 0 && world.rank() == 0);
        let early = early.map(|_| world.irecv(room(), sender, ANY_TAG)).collect::<Result<Vec<_>>>()?;
        world.barrier()?;
        let numbers = (0..count).filter(|_| world.rank() == sender);
        let sends = numbers.map(|it| world.isend(message(it), 0, it as u32)).collect::<Result<Vec<_>>>()?;
        while early.last().is_some_and(|last| !last.is_done()) {}
        drop(early);
        for number in (0..count).filter(|_| world.rank() == 0) {
            world.probe(sender, ANY_TAG)?;
            match way {
                1 => (0..2).try_for_each(|_| world.irecv(room(), ANY_SOURCE, ANY_TAG).map(drop))?,
                2 => drop(world.recv_init(room(), sender, count as u32 - 1)?.start()?),
                3 => drop(world.message(sender, count as u32 - 1)?),
                4 => drop(world.message(sender, ANY_TAG)?.irecv_vec::<u8>()?),
                5 => {
                    let mut room = room();
                    let fails = world.scope::<()>(|scope| {
                        scope.irecv(&mut room, sender, ANY_TAG)?;
                        Err(Error::other("no"))
                    });
                    assert!(fails.is_err());
                }
                _ => {}
            }
            let (bytes, status) = world.recv_vec::<u8>(ANY_SOURCE, ANY_TAG)?;
            assert_eq!((status.source, status.tag), (sender, number as u32), "way {way}");
            assert!(bytes == message(number), "way {way}, message {number}");
        }
        campion::wait_all(sends)?;
        assert_eq!(world.try_probe(ANY_SOURCE, ANY_TAG)?, None);
    }
    Ok(())
}

#[campion::test]
fn a_matched_message_goes_back_to_its_place(world: &Comm) -> Result<()> {
    give_up_in_every_way(world)
}

#[campion::test(ranks = 1)]
fn a_matched_message_of_ones_own_goes_back_too(world: &Comm) -> Result<()> {
    give_up_in_every_way(world)
}

#[campion::test(ranks = 1)]
fn a_receive_that_waits_gets_the_message(world: &Comm) -> Result<()> {
    let (first, second) = (world.irecv(0, 0, 0)?, world.irecv(0, 0, 0)?);
    world.send(7, 0, 0)?;
    drop(first);
    assert_eq!(second.wait()?.0, 7);
    Ok(())
}

#[campion::test]
fn a_message_outlives_its_sender(world: &Comm) -> Result<()> {
    if world.rank() == 1 {
        return world.ssend(message(5), 0, 0);
    }
    let receive = world.irecv(vec![0u8; LARGE], 1, 0)?;
    assert!(matches!(world.recv::<u8>(1, 1), Err(Error::Finalized { .. })));
    drop(receive);
    assert!(world.recv_vec::<u8>(1, 0)?.0 == message(5));
    Ok(())
}

#[campion::test]
fn select_may_drop_a_receive_at_any_time(world: &Comm) -> Result<()> {
    const MESSAGES: usize = 120;
    if world.rank() == 1 {
        return (0..MESSAGES).try_for_each(|number| world.send(message(number), 0, 0));
    }
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let mut next = 0;
        for turn in (0..).step_by(37) {
            let other_work = async {
                std::thread::sleep(Duration::from_micros(turn % 200));
                if turn % 3 == 0 {
                    tokio::task::yield_now().await;
                }
            };
            tokio::select! {
                received = world.irecv(vec![0u8; LARGE], 1, 0)? => {
                    let (bytes, status) = received?;
                    assert!(bytes[..status.bytes] == message(next), "message {next}");
                    next += 1;
                }
                () = other_work => {}
            }
            if next == MESSAGES {
                break;
            }
        }
        Ok(())
    })
}
