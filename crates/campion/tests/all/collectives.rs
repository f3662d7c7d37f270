use campion::{Comm, Data, Error, Result, op};

use crate::{Padded, padded};

/// Runs `check` on communicators of 1, 2, 3 and 5 ranks.
fn on_several_sizes(world: &Comm, check: impl Fn(&Comm) -> Result<()>) -> Result<()> {
    check(world)?;
    check(&world.split(world.rank() % 2, 0)?)?;
    check(&world.split(world.rank(), 0)?)
}

#[campion::test(ranks = 5)]
fn blocks_of_structs_reach_their_ranks(world: &Comm) -> Result<()> {
    on_several_sizes(world, |comm| {
        let (rank, size, root) = (comm.rank(), comm.size(), comm.size() - 1);
        let block = |from: usize, to: usize| vec![padded(10 * from + to); (from + 2 * to) % 4 * 300];
        let from_all = |to| (0..size).map(|from| block(from, to)).collect::<Vec<_>>();
        let for_all: Vec<_> = (0..size).map(|to| block(rank, to)).collect();
        assert!(comm.broadcast_vec(&block(rank, 1), root)? == block(root, 1));
        assert!(comm.gather_vecs(&block(rank, 0), root)? == (rank == root).then(|| from_all(0)));
        assert!(comm.scatter_vecs(&for_all, root)? == block(root, rank));
        assert!(comm.allgather_vecs(&block(rank, 1))? == from_all(1));
        assert!(comm.alltoall_vecs(&for_all)? == from_all(rank));

        let each: Vec<_> = (0..size).map(padded).collect();
        let requests = [
            comm.igather(vec![padded(rank)], root)?,
            comm.iscatter(if rank == root { each.clone() } else { Vec::new() }, 1, root)?,
            comm.iallgather(vec![padded(rank)])?,
            comm.ialltoall(vec![padded(rank); size])?,
        ];
        let gathered = if rank == root { each.clone() } else { Vec::new() };
        assert_eq!(campion::wait_all(requests)?, [gathered, vec![padded(rank)], each.clone(), each]);
        Ok(())
    })
}

fn check_reductions<T: Data + PartialEq>(
    comm: &Comm,
    value: impl Fn(usize) -> T,
    op: impl Fn(T, T) -> T + Copy + Send + Sync + 'static,
) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    for len in [1, 9000] {
        let up_to = |end: usize| -> Vec<T> {
            (0..len).map(|index| (0..end).map(|rank| value(rank + index)).reduce(op).unwrap()).collect()
        };
        let mine: Vec<T> = (0..len).map(|index| value(rank + index)).collect();
        let all = up_to(size);
        assert!(comm.iallreduce(mine.clone(), op)?.wait()? == all);
        assert!(
            comm.ireduce(mine.clone(), op, size / 2)?.wait()? == *if rank == size / 2 { &all } else { &mine }
        );
        assert!(comm.iscan(mine.clone(), op)?.wait()? == up_to(rank + 1));
        assert!(comm.iexscan(mine.clone(), op)?.wait()? == up_to(rank.max(1)));
        let bound = |rank: usize| rank * rank * len / (size * size);
        let counts: Vec<_> = (0..size).map(|rank| bound(rank + 1) - bound(rank)).collect();
        assert!(comm.reduce_scatter(&mine, &counts, op)? == all[bound(rank)..bound(rank + 1)]);
    }
    Ok(())
}

#[campion::test(ranks = 3)]
fn closures_are_applied_in_rank_order(world: &Comm) -> Result<()> {
    // Linear maps compose associatively, but do not commute.
    let compose = |[a, b]: [u32; 2], [c, d]: [u32; 2]| [a.wrapping_mul(c), a.wrapping_mul(d).wrapping_add(b)];
    check_reductions(world, |seed| [seed as u32 + 2, 1], compose)?;
    check_reductions(world, padded, |left, right| Padded { weight: left.weight + right.weight, ..left })
}

#[campion::test(ranks = 3)]
fn kernels_agree_with_the_functions_that_name_them(world: &Comm) -> Result<()> {
    macro_rules! check {
        ($($number:ty)*: $functions:tt) => { $(check!(@$number, $functions);)* };
        (@$number:ty, [$($function:ident)*]) => {$({
            let values = [-3i8 as $number, 100 as $number, 77 as $number];
            let expected = values.into_iter().reduce(op::$function).unwrap();
            assert_eq!(world.allreduce(values[world.rank()], op::$function)?, expected);
        })*};
    }
    check!(i8 u8 i16 u32 i128 u128 isize usize: [sum max and]);
    check!(i64 u16: [product min or xor]);
    check!(f32 f64: [sum product min max]);
    Ok(())
}

#[campion::test]
fn buffers_of_the_wrong_length_are_refused_before_anything_is_sent(world: &Comm) -> Result<()> {
    let errors = [
        world.allgather_into(&[1], &mut [0; 3]).unwrap_err(),
        world.alltoall(&[1, 2, 3]).unwrap_err(),
        world.alltoall_into(&[1, 2], &mut [0]).unwrap_err(),
        world.gather_into(&[1], &mut [0], world.rank()).unwrap_err(),
        world.alltoall_vecs(&[[1]]).unwrap_err(),
        world.reduce_scatter(&[1], &[usize::MAX, 2], op::sum).unwrap_err(),
        world.broadcast(&mut 0, 2).unwrap_err(),
    ];
    errors.iter().for_each(|error| assert!(matches!(error, Error::Invalid { .. }), "{error:?}"));
    assert_eq!(world.allgather(world.rank())?, [0, 1]);
    Ok(())
}

#[campion::test]
fn two_threads_cannot_mix_their_collectives(world: &Comm) -> Result<()> {
    if world.rank() == 1 {
        world.recv_into(&mut (), 0, 0)?;
        return world.allreduce(1, |a, b| a + b).map(|sum| assert_eq!(sum, 2));
    }
    // The other rank joins the first thread only once the second has been refused.
    let reduce = || match world.allreduce(1, |a, b| a + b) {
        Err(campion::Error::Invalid { .. }) => world.send((), 1, 0).map(|()| 0),
        other => other,
    };
    let sums = std::thread::scope(|threads| {
        [threads.spawn(reduce), threads.spawn(reduce)].map(|it| it.join().unwrap())
    });
    assert!(sums == [Ok(0), Ok(2)] || sums == [Ok(2), Ok(0)], "{sums:?}");
    Ok(())
}
