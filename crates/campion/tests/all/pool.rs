use campion::pool::{Options, Pool};
use campion::{Comm, Error, Port, Result};

/// Gives this rank's group, and both. Ranks below `founders` accept, and the others connect.
fn meet(world: &Comm, founders: usize) -> Result<(Comm, Comm)> {
    let side = world.split(usize::from(world.rank() >= founders), 0)?;
    let port = (world.rank() == 0).then(Port::open).transpose()?;
    let name = port.iter().flat_map(|port| port.name().bytes()).collect::<Vec<_>>();
    let name = world.broadcast_vec(&name, 0)?;
    let both = match world.rank() < founders {
        true => side.accept(0, port.as_ref())?,
        false => side.connect(0, std::str::from_utf8(&name).unwrap())?,
    };
    Ok((side, both))
}

fn work(pool: &mut Pool) -> Result<u64> {
    while let Some(task) = pool.take()? {
        assert_eq!(task.payload(), [task.id() as u8; 1000]);
        task.finish([])?;
    }
    Ok(pool.summary().unwrap().done)
}

/// With fewer than three founders, newcomers become deputies as they are admitted.
#[campion::test(ranks = 4)]
fn newcomers_take_over_from_any_number_of_founders(world: &Comm) -> Result<()> {
    for founders in 1..world.size() {
        let (side, both) = meet(world, founders)?;
        if world.rank() < founders {
            let mut pool = Options::new().joinable(true).create(&side)?;
            pool.push(world.rank() as u64, [world.rank() as u8; 1000])?;
            pool.admit(&both)?;
            // Only the first rank's `admit` waits for the newcomers.
            side.barrier()?;
            pool.leave()?;
        } else {
            assert_eq!(work(&mut Options::new().join(&both)?)?, founders as u64);
        }
    }
    Ok(())
}

#[campion::test(ranks = 3)]
fn a_pool_that_refuses_a_newcomer_goes_on(world: &Comm) -> Result<()> {
    let founder = world.rank() < 2;
    let (side, both) = meet(world, 2)?;
    if founder {
        let mut pool = Options::new().joinable(world.rank() == 0).create(&side)?;
        pool.push(world.rank() as u64, [world.rank() as u8; 1000])?;
        assert!(matches!(pool.admit(world), Err(Error::Invalid { .. })));
        assert_eq!(pool.admit(&both).is_err(), world.rank() == 0);
        assert_eq!(work(&mut pool)?, 2);
    } else {
        assert!(Options::new().join(&both).unwrap_err().to_string().contains("must be joinable"));
    }
    Ok(())
}

#[campion::test(ranks = 1)]
fn the_communicator_is_borrowed_only_until_the_last_use(world: &Comm) -> Result<()> {
    let team = world.dup()?;
    let mut pool = Pool::new(&team)?;
    assert!(pool.take()?.is_none());
    drop(team);
    Ok(())
}
