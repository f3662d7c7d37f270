//! A `bool` is 0 or 1 after every call that can fill one, whatever byte a peer has sent. Rank 1 uses `u8` for it.

use campion::file::File;
use campion::{Comm, Data, Interrupt, Result, Window, column_mut, op};

use crate::LARGE;

/// The bytes that are there, with no reading as `bool`.
fn bytes<T: Data>(items: &[T]) -> Vec<u8> {
    assert_eq!(size_of::<T>(), 1);
    // SAFETY: each item is one initialised byte.
    items.iter().map(|item| unsafe { std::ptr::from_ref(item).cast::<u8>().read_volatile() }).collect()
}

#[track_caller]
fn is_mended(items: &[bool]) {
    assert!(
        bytes(items).chunks(2).all(|pair| pair == [1, 0]) && !items.is_empty(),
        "{:?}",
        &bytes(items)[..2]
    );
}

#[derive(Clone, Copy, Data)]
struct Cell {
    weight: u32,
    flags: (u8, [bool; 2]),
}

#[campion::test(ranks = 2)]
fn in_messages(world: &Comm) -> Result<()> {
    for len in [2, LARGE / 8] {
        let fresh = || vec![false; len];
        let mut flags = fresh();
        let receives: [&dyn Fn(Vec<bool>) -> Result<Vec<bool>>; 13] = [
            &|mut it| world.recv_into(&mut it, 1, 0).map(|_| it),
            &|_| Ok(world.recv_vec(1, 0)?.0),
            &|mut it| world.message(1, 0)?.recv_into(&mut it).map(|_| it),
            &|mut it| world.recv_until(&Interrupt::new(), &mut it, 1, 0).map(|_| it),
            &|mut it| world.sendrecv((), 1, &mut it, 1, 0).map(|_| it),
            &|mut it| world.recv_with(1, 0, |(), _| &mut it[..]).map(|_| it),
            &|mut it| world.recv_into(&mut column_mut(&mut it, 1, 0), 1, 0).map(|_| it),
            &|mut it| world.recv_into(&mut ndarray::aview_mut1(&mut it), 1, 0).map(|_| it),
            &|it| Ok(world.irecv(it, 1, 0)?.wait()?.0),
            &|_| Ok(world.message(1, 0)?.irecv_vec()?.wait()?.0),
            &|it| Ok(world.recv_init(it, 1, 0)?.start()?.wait()?.to_vec()),
            &|mut it| {
                world
                    .scope(|scope| scope.irecv(&mut it, 1, 0)?.wait().map(|(it, _)| is_mended(it)))
                    .map(|()| it)
            },
            &|mut it| world.scope(|scope| scope.irecv(&mut it, 1, 0).map(drop)).map(|()| it),
        ];
        if world.rank() == 1 {
            (0..=receives.len()).try_for_each(|_| world.send([0xfeu8, 0].repeat(len / 2), 0, 0))?;
            world.recv::<()>(0, 0)?;
            continue;
        }
        receives.iter().try_for_each(|receive| receive(fresh()).map(|it| is_mended(&it)))?;
        assert!(world.recv_into(&mut flags[..1], 1, 0).is_err());
        assert!(bytes(&flags)[0] <= 1);
    }
    Ok(())
}

#[campion::test(ranks = 1)]
fn in_values(world: &Comm) -> Result<()> {
    (0..3).try_for_each(|_| world.send((9u32, [7u8, 2, 0]), 0, 0))?;
    let head = world.message(0, 0)?.head::<Cell>()?;
    for cell in [head, world.recv(0, 0)?.0, world.irecv(head, 0, 0)?.wait()?.0, world.recv_vec(0, 0)?.0[0]] {
        assert_eq!((cell.weight, cell.flags.0), (9, 7));
        is_mended(&cell.flags.1);
    }
    Ok(())
}

/// What each collective gives, where `odd` stands for true.
fn collectives<T: Data>(world: &Comm, odd: T, no: T) -> Result<Vec<Vec<T>>> {
    let (pair, twice, right) = ([odd, no], [odd, no, odd, no], |_, right| right);
    let ring = world.graph(&[1 - world.rank()], &[1 - world.rank()])?;
    let filled = |fill: &dyn Fn(&mut [T]) -> Result<()>| {
        let mut items = pair;
        fill(&mut items).map(|()| items.to_vec())
    };
    Ok(vec![
        filled(&|it| world.broadcast(it, 1))?,
        filled(&|it| world.allreduce_slice(it, right))?,
        filled(&|it| ring.neighbour_alltoall_into(&pair, it, 2))?,
        world.gather(pair, 0)?.unwrap_or_default().concat(),
        world.scatter(&[pair; 2], 1)?.to_vec(),
        world.allgather(pair)?.concat(),
        world.alltoall(&twice)?,
        world.reduce(pair, |_, right| right, 0)?.unwrap_or(pair).to_vec(),
        world.reduce_scatter(&twice, &[2, 2], right)?,
        world.broadcast_vec(&pair, 1)?,
        world.gather_vecs(&pair, 0)?.unwrap_or_default().concat(),
        world.scatter_vecs(&[pair; 2], 1)?,
        world.allgather_vecs(&pair)?.concat(),
        world.alltoall_vecs(&[pair; 2])?.concat(),
        ring.neighbour_allgather(&pair)?,
        ring.neighbour_alltoall_vecs(&[pair])?.concat(),
        world.ibroadcast(pair, 1)?.wait()?.to_vec(),
        world.iallgather(pair.to_vec())?.wait()?,
        world.ireduce_scatter(twice.to_vec(), &[2, 2], right)?.wait()?,
        world.broadcast_init(pair.to_vec(), 1)?.start()?.wait()?.to_vec(),
        world.allreduce_init(pair.to_vec(), right)?.start()?.wait()?.to_vec(),
    ])
}

#[campion::test(ranks = 2)]
fn in_collectives(world: &Comm) -> Result<()> {
    let strict = |left: bool, right: bool| {
        assert_eq!(bytes(&[left, right]), [1, 1]);
        left
    };
    if world.rank() == 1 {
        collectives(world, 0xfeu8, 0)?;
        return world.allreduce(2u8, |left, _| left).map(drop);
    }
    collectives(world, true, false)?.iter().for_each(|items| is_mended(items));
    assert!(world.allreduce(true, strict)?);
    Ok(())
}

#[campion::test(ranks = 1)]
fn in_files(world: &Comm) -> Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("flags"), [b'y', 0])?;
    let (file, mut flags) = (File::open(world, folder.path().join("flags"))?, [[false; 2]; 2]);
    file.read(0, &mut flags[0])?;
    file.read_all(0, &mut flags[1])?;
    is_mended(flags.as_flattened());
    is_mended(&file.iread_all(0, vec![false; 2])?.wait()?);
    Ok(())
}

#[campion::test(ranks = 2)]
fn in_windows(world: &Comm) -> Result<()> {
    if world.rank() == 1 {
        let window = Window::<u8>::new(world, 2)?;
        window.put(&[2, 0], 1, 0)?;
        return world.barrier().and_then(|()| window.free());
    }
    let (window, mut flags) = (Window::<bool>::new(world, 2)?, [false; 2]);
    world.barrier()?;
    window.get(&mut flags, 1, 0)?;
    is_mended(&flags);
    assert_eq!(
        bytes(&[window.compare_and_swap(false, true, 1, 0)?, window.fetch_and(true, 1, 0, op::and)?]),
        [1, 1]
    );
    window.free()
}
