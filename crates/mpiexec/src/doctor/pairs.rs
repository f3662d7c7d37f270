//! Which hosts are tried together, and when.

/// Up to this many hosts, all pairs are tried.
pub const ROUNDS: usize = 16;

/// The partners of a host, in the order of the rounds. In a round, those hosts meet whose places have the same sum,
/// so each is in one trial at a time, and the pairs of every round are at all distances in the list.
pub fn partners(host: usize, hosts: usize) -> Vec<usize> {
    let rounds = ROUNDS.min(hosts);
    // The sums 0, 1 and 2 chain all hosts together. The others are spread evenly.
    let sum = |round| if round < 3 { round } else { 2 + (round - 2) * (hosts - 2) / (rounds - 2) };
    (0..rounds).map(|round| (sum(round) + hosts - host) % hosts).filter(|&it| it != host).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn pairs_are_mutual_few_and_connect_all_hosts() {
        for hosts in (1..70).chain([1000, 4096]) {
            let (mut reached, mut border) = (BTreeSet::from([0]), vec![0]);
            while let Some(host) = border.pop() {
                let all = partners(host, hosts);
                assert_eq!(BTreeSet::from_iter(&all).len(), all.len());
                assert!((hosts.min(ROUNDS) - 1..=ROUNDS).contains(&all.len()), "{host} of {hosts}");
                assert!(all.iter().all(|&other| partners(other, hosts).contains(&host)));
                border.extend(all.into_iter().filter(|&other| reached.insert(other)));
            }
            assert_eq!(reached.len(), hosts);
        }
    }
}
