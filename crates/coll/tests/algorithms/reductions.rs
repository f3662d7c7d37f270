use campion_coll::{self as coll, Operands, Shares};
use datatype::Scratch;
use proptest::prelude::*;

use crate::data::{Lengths, Operation, load, message, store, zeros};
use crate::network::{Job, Port, jobs, run};

#[derive(Debug, Clone)]
pub struct Case {
    pub count: usize,
    pub operation: Operation,
    pub in_place: bool,
    pub gaps: bool,
}

pub fn reductions() -> impl Strategy<Value = Case> {
    let operation = prop_oneof![Just(Operation::Sum), Just(Operation::Hash), Just(Operation::Hash)];
    let count = prop_oneof![4 => 0..40usize, 3 => 1020..1100usize, 1 => 8190..8300usize];
    (count, operation, any::<bool>(), prop::bool::weighted(0.2))
        .prop_map(|(count, operation, in_place, gaps)| Case { count, operation, in_place, gaps })
}

impl Case {
    /// The operands of `port`, with `results` elements of output, and the memory that they are in.
    pub fn operands(&self, port: &Port, results: usize) -> (Operands, [Scratch; 2]) {
        let memory = [store(&message(port.id, 0, self.count), self.gaps), zeros(results, self.gaps)];
        let output = memory[usize::from(!self.in_place)].elements().part(0..results);
        (Operands { input: memory[0].elements().clone(), output, op: self.operation.op() }, memory)
    }

    fn check(&self, port: &Port, operands: &Operands, expected: &[u64]) {
        assert!(load(&operands.output.buffer()) == expected, "wrong result on rank {}", port.rank);
        assert!(self.in_place || load(&operands.input.buffer()) == message(port.id, 0, self.count));
    }
}

pub fn check_the_three_reductions(job: &Job, case: &Case, root: usize, regular: bool) {
    let expected = case.operation.over(0..job.size(), case.count);
    let lengths = Lengths { each: case.count / job.size(), regular };
    let mut bounds = vec![0];
    (0..job.size()).for_each(|rank| bounds.push(bounds[rank] + lengths.between(rank, 0)));
    let scattered = Case { count: bounds[job.size()], ..*case };
    let shares = if regular { Shares::Equal(lengths.each) } else { Shares::Bounded(bounds.into()) };
    run(job, async |port| {
        let (operands, _memory) = case.operands(port, case.count);
        coll::allreduce(port, &operands).await;
        case.check(port, &operands, &expected);

        let results = if port.rank == root { case.count } else { 0 };
        let (operands, _memory) = case.operands(port, results);
        coll::reduce(port, &operands, root).await;
        case.check(port, &operands, &expected[..results]);

        let (operands, _memory) = scattered.operands(port, shares.of(port.rank).len());
        coll::reduce_scatter(port, &operands, &shares).await;
        scattered.check(port, &operands, &expected[shares.of(port.rank)]);
    });
}

proptest! {
    #![proptest_config(crate::cases(120))]

    #[test]
    fn every_algorithm_evaluates_one_tree(job in jobs(40), case in reductions(), root: usize, regular: bool) {
        check_the_three_reductions(&job, &case, root % job.size(), regular);
    }

    #[test]
    fn scans_keep_rank_order(job in jobs(40), count in 0..50usize, in_place: bool, gaps: bool) {
        let case = Case { count, operation: Operation::Compose, in_place, gaps };
        run(&job, async |port| {
            let (operands, _memory) = case.operands(port, count);
            coll::scan(port, &operands).await;
            case.check(port, &operands, &case.operation.over(0..port.rank + 1, count));

            let (operands, _memory) = case.operands(port, count);
            let before = load(&operands.output.buffer());
            coll::exscan(port, &operands).await;
            let expected = if port.rank == 0 { before } else { case.operation.over(0..port.rank, count) };
            case.check(port, &operands, &expected);
        });
    }
}

#[test]
fn vectors_of_several_pieces() {
    for (job, in_place) in
        [(Job::blocked(2, 2), true), (Job::blocked(3, 3), false), (Job::blocked(3, 1), true)]
    {
        let case = Case { count: 100_003, operation: Operation::Hash, in_place, gaps: false };
        check_the_three_reductions(&job, &case, 1, in_place);
    }
}

#[test]
fn oversubscribed_ranks_pass_long_vectors_from_stage_to_stage() {
    for (size, count) in [(2, 70_003), (3, 20_003), (4, 100_003), (6, 20_003), (10, 70_003), (33, 33_000)] {
        for variant in 0..8 {
            let operation = if (size + variant) % 3 == 0 { Operation::Sum } else { Operation::Hash };
            let case = Case { count, operation, in_place: variant & 1 > 0, gaps: variant & 6 == 2 };
            let job = Job { oversubscribed: true, ..Job::blocked(size, size) };
            check_the_three_reductions(&job, &case, variant % size, variant & 4 == 0);
        }
    }
}

#[test]
fn lopsided_trees() {
    for (size, count) in [(129, 3), (131, 3), (129, 1025)] {
        let case = Case { count, operation: Operation::Hash, in_place: false, gaps: false };
        check_the_three_reductions(&Job::blocked(size, size), &case, size - 1, true);
    }
}
