//! The programs that people write first, in the words that they are likely to use.

use std::marker::PhantomData;

use campion::{ANY_SOURCE, Comm, Result, op, wait_all};
use num_complex::{Complex, Complex64};

#[campion::test(ranks = 3)]
fn greetings_and_rings(world: &Comm) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    world.send(format!("{rank} on {}", world.host_name()), next, 0)?;
    assert_eq!(world.recv_string(ANY_SOURCE, 0)?.0, format!("{previous} on {}", world.host_name()));
    world.send((rank, rank == 1), next, 1)?;
    assert_eq!(world.recv::<(usize, bool)>(previous, 1)?.0, (previous, previous == 1));

    let mut token = vec![rank as i32; 4];
    assert_eq!(world.sendrecv_replace(&mut token, next, previous, 2)?.source, previous);
    assert_eq!(token, [previous as i32; 4]);
    assert_eq!(world.sendrecv(1u8, None, &mut 0u8, None, 2)?, None);

    let receives = Vec::from_iter((0..size).map(|from| world.irecv(false, from, 3).unwrap()));
    (0..size).try_for_each(|to| world.send(to == rank, to, 3))?;
    assert_eq!(wait_all(receives)?.iter().position(|(is_own, _)| *is_own), Some(rank));
    Ok(())
}

#[campion::test(ranks = 4)]
fn reductions(world: &Comm) -> Result<()> {
    let rank = world.rank();
    let x = [0.5, -1.0, 3.0, -1.0][rank];
    assert_eq!(world.allreduce((x, rank), op::min)?, (-1.0, 1));
    assert_eq!(world.allreduce((x, 1u8, [1, rank]), op::sum)?, (1.5, 4, [4, 6]));
    assert_eq!(world.allreduce((x, x), |a: (f64, f64), b| (a.0.min(b.0), a.1.max(b.1)))?, (-1.0, 3.0));
    assert_eq!(world.scan((1u8, 2u64), op::product)?, (1, 2 << rank));
    assert_eq!((world.allreduce(x < 3.0, op::and)?, world.allreduce(x > 2.0, op::or)?), (false, true));
    assert_eq!((world.allreduce(x < 0.0, op::xor)?, world.allreduce(x < 0.0, op::max)?), (false, true));
    assert_eq!(world.allreduce(Complex64::i(), op::product)?, Complex::new(1.0, 0.0));

    let mut spectrum = vec![Complex::new(1f32, rank as f32); 50_000];
    world.allreduce_slice(&mut spectrum, op::sum)?;
    assert!(spectrum.iter().all(|&it| it == Complex::new(4.0, 6.0)));
    let mut best = Vec::from_iter((0..50_000).map(|at| (((at + rank) % 4) as f64, rank as u8)));
    world.allreduce_slice(&mut best, op::min)?;
    assert!(
        best.iter().enumerate().all(|(at, &(low, from))| low == 0.0 && (at + usize::from(from)) % 4 == 0)
    );

    let parity = world.split(rank % 2, world.size() - rank)?;
    assert_eq!(parity.allgather(rank)?, [rank | 2, rank & 1]);
    Ok(())
}

#[derive(Debug, Clone, Copy, PartialEq, campion::Data)]
struct Body<T> {
    is_fixed: bool,
    cell: (u8, i32),
    amplitude: Complex64,
    mass: Quantity<T>,
}

#[derive(Debug, Clone, Copy, PartialEq, campion::Data)]
struct Quantity<T>(T, PhantomData<str>);

#[campion::test(ranks = 2)]
fn structs_and_files(world: &Comm) -> Result<()> {
    let body = |rank| Body {
        is_fixed: rank == 1,
        cell: (1, -2),
        amplitude: Complex::i(),
        mass: Quantity(rank, PhantomData),
    };
    assert_eq!(world.allgather(body(world.rank()))?, [body(0), body(1)]);
    world.allgather(())?;

    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("input"), format!("from {}", world.rank()))?;
    let mut input = std::fs::read_to_string(folder.path().join("input"))?;
    world.broadcast_serde(&mut input, 1)?;
    assert_eq!(input, "from 1");
    Ok(())
}
