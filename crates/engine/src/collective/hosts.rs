//! How a group lies on hosts. The usual groups of the usual placements take no pass over their members.

use bootstrap::Placement;
use coll::{Cuts, Homes, gcd};

use crate::Group;
use crate::runs::Run;

/// A rank knows the hosts of its own job only, so a group with others counts as one rank on each host.
pub fn hosts_of(group: &Group, placement: &Placement) -> Homes {
    let (size, runs) = (group.size() as usize, Vec::from_iter(group.runs()));
    let ends = Vec::from_iter(runs.iter().flat_map(|run| [run.first, run.last()]));
    if ends.iter().any(|&peer| peer >= placement.size()) {
        return Homes::in_blocks(Cuts::singles(size));
    }
    if let ([run], true) = (&runs[..], placement.is_dealt()) {
        let hosts = placement.hosts() as usize;
        return Homes::dealt(size, hosts / gcd(hosts, run.stride.unsigned_abs() as usize));
    }
    let is_monotonic = ends.is_sorted() || ends.iter().rev().is_sorted();
    let listed = || Vec::from_iter(group.peers().map(|peer| placement.host_of(peer) as usize));
    let blocks = is_monotonic.then(|| blocks_of(&runs, placement)).flatten();
    blocks.map_or_else(|| Homes::listed(&listed()), Homes::in_blocks)
}

/// `None` unless each host has consecutive ranks.
fn blocks_of(runs: &[Run], placement: &Placement) -> Option<Cuts> {
    // The last host, with its members so far: the next run may begin there.
    let (mut cuts, mut open) = (Cuts::default(), None);
    let close = |cuts: &mut Cuts, open: &mut Option<(u32, u32)>| {
        open.take().inspect(|&(_, members)| cuts.push(&[members as usize], 1));
    };
    for mut run in runs.iter().copied() {
        while run.count > 0 {
            let block = placement.block_of(run.first)?;
            let on_first_host = |run: Run| run.count_within(block.ranks_on(block.host_of(run.first)));
            let (host, members) = (block.host_of(run.first), on_first_host(run));
            open.is_some_and(|(last, _)| last != host).then(|| close(&mut cuts, &mut open));
            open.get_or_insert((host, 0)).1 += members;
            let others = run.count_within(block.ranks.clone()) - members;
            run = run.skip(members);
            // After so many members, the run is at the same offset within a host again.
            let period = block.each / gcd(block.each as usize, run.stride.unsigned_abs() as usize) as u32;
            if let repeats @ 1.. = others.saturating_sub(1) / period {
                let (mut turn, mut lens) = (Run { count: period, ..run }, Vec::new());
                while turn.count > 0 {
                    lens.push(on_first_host(turn) as usize);
                    turn = turn.skip(on_first_host(turn));
                }
                close(&mut cuts, &mut open);
                cuts.push(&lens, repeats as usize);
                run = run.skip(repeats * period);
            }
        }
    }
    close(&mut cuts, &mut open);
    Some(cuts)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn ranks_share_a_home_just_if_they_share_a_host(
            blocks in vec((1..9u32, 1..40usize), 1..4),
            (is_dealt, is_reversed, first, stride) in (any::<bool>(), any::<bool>(), 0..3u32, 1..12usize),
            gaps in vec(0..100u32, 0..3),
        ) {
            let lens = blocks.iter().flat_map(|&(each, hosts)| vec![each as usize; hosts]).chain([3]);
            let mut host_of = Vec::from_iter((0..).zip(lens).flat_map(|(host, len)| vec![host; len]));
            if is_dealt {
                host_of = (0..host_of.len() as u32).map(|rank| rank % blocks[0].0).collect();
            }
            let all = (first..host_of.len() as u32).step_by(stride);
            let mut peers = Vec::from_iter(all.filter(|&peer| peer == first || !gaps.contains(&peer)));
            is_reversed.then(|| peers.reverse());
            let homes = hosts_of(&peers.iter().copied().collect(), &host_of.iter().copied().collect());
            let host = |rank: usize| host_of[peers[rank] as usize];
            for rank in 0..peers.len() {
                assert!(homes.mates_of(rank).eq((0..peers.len()).filter(|&other| host(other) == host(rank))));
            }
        }
    }
}
