//! The tree of hosts. A subtree's hosts are consecutive, so its ranks usually are too.
//!
//! A host's parent is its nearest ancestor that still has a rank, or else the first such host of all. Hosts only
//! ever go, so two that remain and have been neighbours stay so, whatever either has yet to hear.

use std::ops::Range;

const FAN_OUT: u32 = 8;

/// Each starts with its head, and all but the last are full.
fn branches(subtree: Range<u32>) -> impl Iterator<Item = Range<u32>> {
    let mut share = 1;
    while 1 + FAN_OUT * share < subtree.end - subtree.start {
        share = 1 + FAN_OUT * share;
    }
    let heads = (subtree.start + 1..subtree.end).step_by(share as usize);
    heads.map(move |head| head..subtree.end.min(head + share))
}

/// The stewards of a host's parent and children, where `steward` gives that of any host that has not gone.
pub fn neighbours(host: u32, hosts: u32, steward: impl Fn(u32) -> Option<u32>) -> (Option<u32>, Vec<u32>) {
    let towards_host = |subtree: &Range<u32>| branches(subtree.clone()).find(|branch| branch.contains(&host));
    let mut path = Vec::from_iter(std::iter::successors(Some(0..hosts), towards_host));
    let mut below = Vec::from_iter(path.pop().into_iter().flat_map(branches));
    let parent = path.iter().rev().map(|subtree| subtree.start).chain(0..host).find_map(&steward);
    below.extend((parent.is_none() && host != 0).then_some(0..hosts));
    let mut children = Vec::new();
    while let Some(subtree) = below.pop() {
        if subtree.start != host {
            steward(subtree.start)
                .map_or_else(|| below.extend(branches(subtree)), |rank| children.push(rank));
        }
    }
    (parent, children)
}

#[test]
fn the_hosts_that_remain_form_one_tree() {
    for (hosts, step) in
        [1, 2, 9, 10, 100].into_iter().flat_map(|hosts| (1..12).map(move |step| (hosts, step)))
    {
        for remains in [true, false] {
            let steward = |host: u32| (host.is_multiple_of(step) == remains).then_some(host);
            let all = Vec::from_iter((0..hosts).filter_map(steward));
            for &host in &all {
                let (parent, mut children) = neighbours(host, hosts, steward);
                assert!(parent < Some(host) && parent.is_none() == (host == all[0]));
                children.sort();
                let is_child = |other: &u32| neighbours(*other, hosts, steward).0 == Some(host);
                assert_eq!(children, Vec::from_iter(all.iter().copied().filter(is_child)));
            }
        }
    }
}
