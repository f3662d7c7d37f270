//! Rounds and bytes beside the known bounds.

use campion_coll::{self as coll, Blocks, Operands, Shares};
use datatype::{Op, Operator, Scratch};

use crate::network::{Cost, Job, run};

/// The cost of a collective on `count` bytes: in each block where there are blocks, and in all otherwise.
pub fn cost(name: &str, job: &Job, count: usize, exact: bool) -> Cost {
    let has_blocks = matches!(name, "gather" | "scatter" | "allgather" | "alltoall" | "reduce_scatter");
    // Only sizes matter, so all ranks share their memory.
    let len = if has_blocks { count * job.size() } else { count };
    let memory = [(); 2].map(|()| Scratch::bytes(len));
    memory.iter().for_each(|memory| memory.buffer().unpack(0, &vec![0; len]));
    let [input, output] = memory.each_ref().map(|memory| memory.elements().clone());
    let [data, into] = [&input, &output].map(|all| Blocks::Regular { all: all.clone(), each: count });
    let op = if exact { Operator::Bxor.into() } else { Op::user(true, |_, _| {}) };
    let operands = Operands { input, output: output.slice(0, count), op };
    let one = operands.output.buffer();
    run(job, async |port| match name {
        "barrier" => coll::barrier(port).await,
        "bcast" => coll::bcast(port, &one, 0).await,
        "gather" => coll::gather(port, Some(&one), &data, 0).await,
        "scatter" => coll::scatter(port, &data, Some(&one), 0).await,
        "allgather" => coll::allgather(port, Some(&one), &data).await,
        "alltoall" => coll::alltoall(port, &data, &into).await,
        "reduce" => coll::reduce(port, &operands, 0).await,
        "allreduce" => coll::allreduce(port, &operands).await,
        "reduce_scatter" => coll::reduce_scatter(port, &operands, &Shares::Equal(count)).await,
        "scan" => coll::scan(port, &operands).await,
        _ => unreachable!(),
    })
}

#[test]
fn short_collectives_take_logarithmic_rounds() {
    for size in [64usize, 100] {
        let (job, log) = (Job::blocked(size, 1), size.next_power_of_two().ilog2() as usize);
        for name in ["barrier", "bcast", "gather", "scatter", "allgather", "alltoall", "reduce", "allreduce"]
        {
            assert!(cost(name, &job, 8, false).rounds <= log, "{name} on {size}");
        }
        for name in ["scan", "reduce_scatter"] {
            assert!(cost(name, &job, 8, false).rounds <= 2 * log, "{name} on {size}");
        }
    }
}

#[test]
fn an_oversubscribed_host_takes_flat_steps() {
    let job = Job { oversubscribed: true, ..Job::blocked(16, 16) };
    for (name, rounds) in [("barrier", 2), ("allreduce", 2), ("allgather", 2), ("bcast", 1), ("alltoall", 1)]
    {
        assert_eq!(cost(name, &job, 8, false).rounds, rounds, "{name}");
    }
}

#[test]
fn a_long_allreduce_sends_less_than_twice_the_vector() {
    for job in [Job::blocked(8, 8), Job::blocked(6, 6), Job::blocked(32, 4)] {
        assert!(cost("allreduce", &job, 1 << 16, false).most_bytes_from_a_rank < 2 << 16);
    }
}

#[test]
fn the_network_is_crossed_as_little_as_can_be() {
    let (blocked, dealt) =
        (Job::blocked(32, 8), Job { hosts: (0..32).map(|rank| rank % 4).collect(), ..Job::blocked(32, 8) });
    for (job, exact) in [(&blocked, false), (&dealt, true)] {
        assert_eq!(cost("bcast", job, 1 << 19, exact).network_bytes, 3 << 19);
        assert_eq!(cost("reduce", job, 8, exact).network_messages, 3);
        assert_eq!(cost("allreduce", job, 8, exact).network_messages, 4 * 2);
        assert_eq!(cost("allreduce", job, 1 << 14, exact).network_bytes, 2 * (3 << 14));
        assert_eq!(cost("allgather", job, 8, exact).network_bytes, 3 * 32 * 8);
        assert_eq!(cost("alltoall", job, 8, exact).network_messages, 4 * 3);
    }
}

#[test]
fn transfers_in_flight_are_bounded() {
    let job = Job { oversubscribed: true, ..Job::blocked(100, 100) };
    for name in ["bcast", "gather", "scatter", "allgather", "alltoall", "allreduce"] {
        assert!(cost(name, &job, 4096, true).most_in_flight <= 33, "{name}");
    }
    assert!(cost("bcast", &job, 3 << 18, true).most_in_flight <= 66);
}

#[test]
#[ignore = "prints the table in docs/reference/collectives.md; run it in release mode"]
fn table_for_4096_ranks() {
    let job = Job::blocked(4096, 64);
    let short = ["barrier", "bcast", "gather", "scatter", "allgather", "alltoall", "reduce", "allreduce"];
    let short = short.into_iter().chain(["reduce_scatter", "scan"]).map(|name| (name, 8));
    for (name, count) in short.chain(["bcast", "reduce", "allreduce"].map(|name| (name, 1 << 18))) {
        let Cost { rounds, messages, most_bytes_from_a_rank: most, network_bytes, .. } =
            cost(name, &job, count, false);
        println!("| {name} | {count} | {rounds} | {messages} | {most} | {network_bytes} |");
    }
}
