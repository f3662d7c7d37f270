use std::cell::Cell;

use campion_coll::{self as coll, Neighbours};
use proptest::prelude::*;

use crate::data::{Lengths, load, message, store, zeros};
use crate::network::{Job, jobs, run};

pub fn lengths(long: usize) -> impl Strategy<Value = Lengths> {
    (prop_oneof![3 => 0..6usize, 1 => long..long + 9], prop::bool::weighted(0.6))
        .prop_map(|(each, regular)| Lengths { each, regular })
}

fn check_gathers_and_scatter(job: &Job, lengths: Lengths, root: usize, in_place: bool) {
    let blocks: Vec<_> = (0..job.size()).map(|rank| message(rank, 0, lengths.between(rank, 0))).collect();
    let expected = blocks.concat();
    run(job, async |port| {
        let (rank, gaps) = (port.rank, port.rank % 8 == 1);
        let mine = store(&blocks[rank], gaps);
        let prepare = |stays: bool| {
            let (memory, all) = lengths.room_for(&blocks, gaps);
            if stays {
                all.get(rank).copy_from(&mine.buffer());
            }
            (memory, all, (!stays).then(|| mine.buffer()))
        };
        let (memory, all, data) = prepare(in_place);
        coll::allgather(port, data.as_ref(), &all).await;
        assert!(load(&memory.buffer()) == expected);

        let (memory, mut all, data) = prepare(in_place && rank == root);
        if rank != root {
            all = Lengths { each: 0, ..lengths }.lay_out(&[], false).1;
        }
        coll::gather(port, data.as_ref(), &all, root).await;
        assert!(rank != root || load(&memory.buffer()) == expected);

        let returned = zeros(blocks[rank].len(), gaps);
        let into = data.map(|_| returned.buffer());
        coll::scatter(port, &all, into.as_ref(), root).await;
        assert!(into.is_none_or(|into| load(&into) == blocks[rank]));
    });
}

#[test]
fn blocks_of_several_pieces() {
    for (size, each) in [(5, 100_003), (4, 70_003), (7, 5_000), (40, 2_100)] {
        for (regular, in_place) in [(true, true), (true, false), (false, true), (false, false)] {
            check_gathers_and_scatter(&Job::blocked(size, size), Lengths { each, regular }, 1, in_place);
        }
    }
}

proptest! {
    #![proptest_config(crate::cases(100))]

    #[test]
    fn nobody_leaves_a_barrier_early(job in jobs(70)) {
        let arrived = Cell::new(0);
        run(&job, async |port| {
            arrived.set(arrived.get() + 1);
            coll::barrier(port).await;
            assert_eq!(arrived.get(), port.size);
        });
    }

    #[test]
    fn bcast(job in jobs(40), count in prop_oneof![8 => 0..9usize, 1 => 70_000..70_009usize], root: usize) {
        let (root, sent) = (root % job.size(), message(1, 2, count));
        run(&job, async |port| {
            let gaps = port.rank == 1;
            let data = if port.rank == root { store(&sent, gaps) } else { zeros(count, gaps) };
            coll::bcast(port, &data.buffer(), root).await;
            assert!(load(&data.buffer()) == sent);
        });
    }

    #[test]
    fn gathers_and_scatter(job in jobs(40), lengths in lengths(400), root: usize, in_place: bool) {
        check_gathers_and_scatter(&job, lengths, root % job.size(), in_place);
    }

    #[test]
    fn alltoall(job in jobs(45), lengths in lengths(33), in_place: bool) {
        run(&job, async |port| {
            let (rank, gaps) = (port.rank, port.rank % 8 == 1);
            let block = |from, to| message(from, to, lengths.between(from, to));
            let sent: Vec<_> = (0..port.size).map(|peer| block(rank, peer)).collect();
            let (memory, data) = lengths.lay_out(&sent, gaps);
            let (result, into) = lengths.room_for(&sent, gaps);
            if in_place {
                coll::alltoall_in_place(port, &data).await;
            } else {
                coll::alltoall(port, &data, &into).await;
            }
            let expected: Vec<_> = (0..port.size).flat_map(|peer| block(peer, rank)).collect();
            assert!(load(&if in_place { memory.buffer() } else { result.buffer() }) == expected);
        });
    }

    #[test]
    fn a_ring_of_any_size_tells_its_two_sides_apart(job in jobs(4)) {
        run(&job, async |port| {
            let [below, above] = [port.size - 1, 1].map(|step| (port.rank + step) % port.size);
            let both = vec![Some(below), Some(above)];
            let ring = Neighbours { sources: both.clone(), destinations: both, on_a_grid: true };
            let (data, into) = (store(&message(port.rank, 0, 2), false), zeros(2, false));
            let block = |index| data.elements().slice(index, 1).buffer();
            coll::neighbour_exchange(port, &ring, block, |index| into.elements().slice(index, 1).buffer()).await;
            assert_eq!(load(&into.buffer()), [message(below, 0, 2)[1], message(above, 0, 2)[0]]);
        });
    }
}
