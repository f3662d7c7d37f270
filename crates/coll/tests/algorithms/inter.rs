use std::cell::Cell;
use std::ops::Range;

use campion_coll::Shares;
use campion_coll::inter::{self, Root};
use proptest::prelude::*;

use crate::data::{load, message, store, zeros};
use crate::movement::lengths;
use crate::network::{Job, Port, jobs, run_in_two_groups};
use crate::reductions::{Case, reductions};

/// A job, where its second group starts, and the root.
fn two_groups(most: usize) -> impl Strategy<Value = (Job, usize, usize)> {
    jobs(most).prop_filter("two groups", |job| job.size() > 1).prop_flat_map(|job| {
        let size = job.size();
        (Just(job), 1..size, 0..size)
    })
}

/// The ranks of the other group, and this rank's view of the root.
fn view(job: &Job, port: &Port, root: usize) -> (Range<usize>, Root) {
    let others = if port.id == port.rank { port.size..job.size() } else { 0..port.id - port.rank };
    let root = match root {
        _ if root == port.id => Root::Here,
        _ if others.contains(&root) => Root::Across(root - others.start),
        _ => Root::Beside,
    };
    (others, root)
}

proptest! {
    #![proptest_config(crate::cases(60))]

    #[test]
    fn data_comes_from_the_other_group((job, split, root_id) in two_groups(40), lengths in lengths(40)) {
        let arrived = Cell::new(0);
        run_in_two_groups(&job, split, async |port| {
            let (others, root) = view(&job, port, root_id);
            arrived.set(arrived.get() + 1);
            inter::barrier(port).await;
            assert_eq!(arrived.get(), job.size());

            let data = store(&message(port.id, 0, lengths.each), false);
            inter::bcast(port, &data.buffer(), root).await;
            let source = if matches!(root, Root::Across(_)) { root_id } else { port.id };
            assert_eq!(load(&data.buffer()), message(source, 0, lengths.each));

            let block = |from, to| message(from, to, lengths.between(from, to));
            let theirs: Vec<_> = others.clone().map(|peer| block(peer, 0)).collect();
            let mine = store(&block(port.id, 0), false);
            let (memory, all) = lengths.room_for(&theirs, false);
            inter::allgather(port, &mine.buffer(), &all).await;
            assert_eq!(load(&memory.buffer()), theirs.concat());

            let (memory, all) = lengths.room_for(&theirs, true);
            inter::gather(port, &mine.buffer(), &all, root).await;
            assert!(root != Root::Here || load(&memory.buffer()) == theirs.concat());
            let returned = zeros(mine.elements().count(), false);
            inter::scatter(port, &all, &returned.buffer(), root).await;
            assert!(source == port.id || load(&returned.buffer()) == load(&mine.buffer()));

            let sent: Vec<_> = others.clone().map(|peer| block(port.id, peer)).collect();
            let ((_memory, data), (result, into)) = (lengths.lay_out(&sent, false), lengths.room_for(&sent, false));
            inter::alltoall(port, &data, &into).await;
            assert_eq!(load(&result.buffer()), others.flat_map(|peer| block(peer, port.id)).collect::<Vec<_>>());
        });
    }

    #[test]
    fn results_come_from_the_other_group((job, split, root) in two_groups(9), case in reductions()) {
        let case = Case { in_place: false, count: case.count.next_multiple_of(split * (job.size() - split)), ..case };
        run_in_two_groups(&job, split, async |port| {
            let (others, root) = view(&job, port, root);
            let expected = case.operation.over(others, case.count);
            let (operands, _memory) = case.operands(port, case.count);
            inter::allreduce(port, &operands).await;
            assert!(load(&operands.output.buffer()) == expected);

            let (operands, _memory) = case.operands(port, case.count);
            inter::reduce(port, &operands, root).await;
            assert!(root != Root::Here || load(&operands.output.buffer()) == expected);

            let shares = Shares::Equal(case.count / port.size);
            let (operands, _memory) = case.operands(port, case.count / port.size);
            inter::reduce_scatter(port, &operands, &shares).await;
            assert!(load(&operands.output.buffer()) == expected[shares.of(port.rank)]);
        });
    }
}
