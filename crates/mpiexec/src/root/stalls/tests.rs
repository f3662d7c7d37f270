use std::collections::BTreeMap;

use bootstrap::control::{Member, Patience, Traffic, Waiting};

use super::graph::Graph;
use crate::root::roster::Roster;

const JOB: u64 = 7;

fn world(size: usize) -> [Roster; 1] {
    [Roster { id: JOB, ended: vec![false; size], ..Roster::default() }]
}

/// The ranks that are deadlocked. A rank has a bit for each of its wakers, or `None` if it runs.
fn knot(wakers: &[Option<u32>], traffic: impl Fn(u32) -> Vec<Traffic>) -> Vec<u32> {
    let worlds = world(wakers.len());
    let waiting = |(rank, bits): (u32, &Option<u32>)| {
        let spans =
            (0..32).filter(|waker| bits.unwrap_or(0) >> waker & 1 == 1).map(|waker| (JOB, waker..waker + 1));
        bits.map(|_| {
            (
                Member { world: 0, rank },
                Waiting { wakers: spans.collect(), traffic: traffic(rank), ..Waiting::default() },
            )
        })
    };
    let waits: BTreeMap<_, _> = (0..).zip(wakers).filter_map(waiting).collect();
    let graph = Graph::new(&worlds, waits.iter().map(|(&member, waiting)| (member, waiting)).collect());
    graph.knot().waits.keys().map(|member| member.rank).collect()
}

#[test]
fn the_knot_of_three_ranks_is_the_largest_closed_set() {
    for code in 0..9u32.pow(3) {
        let wakers = [1, 9, 81].map(|place| Some(code / place % 9).filter(|&bits| bits < 8));
        let ranks = |set: u32| (0..3).filter(move |rank| set >> rank & 1 == 1);
        let is_closed =
            |&set: &u32| ranks(set).all(|rank| wakers[rank as usize].is_some_and(|bits| bits & !set == 0));
        let largest = (0..8).filter(is_closed).max().unwrap();
        assert_eq!(knot(&wakers, |_| Vec::new()), ranks(largest).collect::<Vec<_>>(), "{wakers:?}");
    }
}

#[test]
fn a_frame_in_flight_is_no_deadlock() {
    let after = |received| {
        let traffic = |rank| {
            [(5, 0), (0, received)].map(|(sent, received)| Traffic {
                job: JOB,
                rank: 1 - rank,
                sent,
                received,
            })
        };
        knot(&[Some(0b10), Some(0b01)], |rank| vec![traffic(rank)[rank as usize]])
    };
    assert_eq!((after(4), after(5)), (vec![], vec![0, 1]));
}

#[test]
fn a_revoker_that_waits_too_holds_back_the_warning_for_a_while() {
    let worlds = world(3);
    let warned_of = |ranks_waiting: usize, patience| {
        let waits = [1, 0, 0].map(|waker| Waiting {
            wakers: vec![(JOB, waker..waker + 1)],
            revokers: vec![(JOB, 0..3)],
            patience,
            ..Waiting::default()
        });
        let members = (0..).map(|rank| Member { world: 0, rank });
        let first = |count| Graph::new(&worlds, members.clone().zip(&waits).take(count).collect());
        first(2).knot().unless_about_to_be_proven(first(ranks_waiting)).waits.len()
    };
    assert_eq!(warned_of(2, Patience::Awhile), 2);
    assert_eq!(warned_of(3, Patience::Awhile), 0);
    assert_eq!(warned_of(3, Patience::Long), 2);
}
