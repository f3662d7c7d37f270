//! What crosses sockets, NUMA nodes and caches.

use std::collections::HashSet;

use proptest::prelude::*;

use crate::costs::cost;
use crate::data::Operation;
use crate::network::{Cost, Job, jobs};
use crate::reductions::{Case, check_the_three_reductions};

/// Hosts of two sockets, four NUMA nodes and eight caches, with consecutive ranks together.
fn in_blocks(hosts: usize, per_cache: usize) -> Job {
    Job::blocked(hosts * 8 * per_cache, 8 * per_cache).bound(|local| Some(local / per_cache))
}

/// The same, with the sockets taken in turn.
fn dealt(hosts: usize, per_cache: usize) -> Job {
    Job::blocked(hosts * 8 * per_cache, 8 * per_cache).bound(|local| Some(local % 2 * 4 + local / 2 % 4))
}

fn messages(name: &str, job: &Job, count: usize, exact: bool) -> [usize; 3] {
    cost(name, job, count, exact).crossings.map(|crossings| crossings.messages)
}

/// How many sockets, NUMA nodes and caches have ranks.
fn domains(job: &Job) -> [usize; 3] {
    let all = || (0..job.size()).map(|rank| job.locate(rank));
    [0, 1, 2]
        .map(|level| HashSet::<_>::from_iter(all().map(|it| (it.host, it.domains[..=level].to_vec()))).len())
}

proptest! {
    #![proptest_config(crate::cases(150))]

    #[test]
    fn a_broadcast_enters_each_domain_once(job in jobs(60)) {
        let job = Job { oversubscribed: false, ..job };
        prop_assume!(job.size() > 4);
        prop_assert_eq!(messages("bcast", &job, 8, false), domains(&job).map(|count| count - 1));
    }
}

#[test]
fn short_collectives_cross_each_boundary_once_each_way() {
    for per_cache in [4, 6, 8] {
        for job in [in_blocks(1, per_cache), dealt(1, per_cache)] {
            for name in ["bcast", "reduce", "gather", "scatter"] {
                assert_eq!(messages(name, &job, 8, true), [1, 3, 7], "{name} on {job:?}");
            }
            for name in ["barrier", "allreduce", "allgather"] {
                assert_eq!(messages(name, &job, 8, true), [2, 6, 14], "{name} on {job:?}");
            }
        }
    }
}

#[test]
fn so_they_do_on_each_of_several_hosts() {
    for (job, is_in_order) in [(in_blocks(2, 3), true), (dealt(2, 3), false)] {
        for name in
            ["bcast", "reduce"].into_iter().chain(["gather", "scatter"].into_iter().filter(|_| is_in_order))
        {
            assert_eq!(messages(name, &job, 8, true), [3, 7, 15], "{name}");
        }
        for name in ["barrier", "allreduce"].into_iter().chain(is_in_order.then_some("allgather")) {
            assert_eq!(messages(name, &job, 8, true), [6, 14, 30], "{name}");
        }
    }
}

#[test]
fn so_do_inexact_reductions_where_the_domains_are_subtrees() {
    assert_eq!(messages("reduce", &in_blocks(1, 8), 8, false), [1, 3, 7]);
    assert_eq!(messages("allreduce", &in_blocks(1, 8), 8, false), [2, 6, 14]);
    assert_eq!(messages("allreduce", &in_blocks(2, 4), 8, false), [6, 14, 30]);
}

#[test]
fn long_data_crosses_between_sockets_once_each_way() {
    const LEN: usize = 1 << 17;
    let bytes = |name, job: &Job, count, exact| cost(name, job, count, exact).crossings[0].bytes;
    for (job, exact) in [(in_blocks(1, 2), false), (in_blocks(1, 4), false), (dealt(1, 2), true)] {
        assert_eq!(bytes("bcast", &job, 4 * LEN, exact), 4 * LEN);
        assert_eq!(bytes("allreduce", &job, LEN, exact), 2 * LEN);
        assert_eq!(bytes("allgather", &job, 4096, exact), 2 * (job.size() - 1) * 4096);
    }
}

#[test]
fn a_few_ranks_take_the_same_steps_wherever_they_lie() {
    for size in 2..=4 {
        let (unbound, bound) =
            (Job::blocked(size, size), Job::blocked(size, size).bound(|local| Some(local / 2 * 4)));
        for (name, count) in
            ["barrier", "bcast", "allgather", "allreduce"].into_iter().flat_map(|it| [(it, 8), (it, 1 << 16)])
        {
            let [before, after] = [&unbound, &bound].map(|job| cost(name, job, count, true));
            assert_eq!((before.rounds, before.messages), (after.rounds, after.messages), "{name} on {size}");
        }
    }
}

#[test]
fn reductions_keep_their_bits_under_any_binding() {
    let unevenly = |size| Job::blocked(size, size).bound(|local| Some(local / 3 * 2));
    for job in [in_blocks(1, 3), dealt(1, 2), in_blocks(2, 1), dealt(2, 2), unevenly(7), unevenly(13)] {
        for (count, operation) in
            [3, 1100].into_iter().flat_map(|it| [(it, Operation::Hash), (it, Operation::Sum)])
        {
            let case = Case { count, operation, in_place: count == 3, gaps: false };
            check_the_three_reductions(&job, &case, job.size() - 2, true);
        }
    }
}

#[test]
#[ignore = "prints the table in docs/reference/collectives.md"]
fn table_for_two_sockets() {
    let job = in_blocks(1, 16);
    let short =
        ["barrier", "bcast", "gather", "allgather", "alltoall", "reduce", "allreduce"].map(|name| (name, 8));
    for (name, count) in
        short.into_iter().chain([("bcast", 1 << 18), ("allreduce", 1 << 18), ("allgather", 4096)])
    {
        for hides_domains in [false, true] {
            let Cost { rounds, crossings: [sockets, _, caches], .. } =
                cost(name, &Job { hides_domains, ..job.clone() }, count, false);
            let name = if hides_domains { format!("({name})") } else { name.to_owned() };
            println!(
                "| {name} | {count} | {rounds} | {} | {} | {} |",
                sockets.messages, sockets.bytes, caches.messages
            );
        }
    }
}
