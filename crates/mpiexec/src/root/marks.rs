//! News of departures, on its way to every host. When a whole job finalizes, an order for each rank would make
//! work in proportion to its ranks times its hosts, so they go out in batches, as spans of ranks.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bootstrap::control::Member;

use crate::protocol::{Fate, Order};

/// After a batch, the next waits this long for each host that had to be told, unless it has a death.
const PAUSE_FOR_A_HOST: Duration = Duration::from_micros(20);

#[derive(Default)]
pub struct Marks {
    untold: BTreeMap<Member, Fate>,
    pause_ends: Option<Instant>,
}

impl Marks {
    /// As in the node table, a rank only moves on, and not from an end.
    pub fn add(&mut self, member: Member, fate: Fate) {
        let known = self.untold.entry(member).or_insert(fate);
        *known = if *known < Fate::Exited { fate.max(*known) } else { *known };
        self.pause_ends.take_if(|_| fate == Fate::Failed);
    }

    /// When the next batch is due, if there is one.
    pub fn due(&self, now: Instant) -> Option<Instant> {
        (!self.untold.is_empty()).then(|| self.pause_ends.unwrap_or(now))
    }

    pub fn take(&mut self, now: Instant, hosts: usize) -> Vec<Order> {
        let mut spans = BTreeMap::<_, Vec<std::ops::Range<u32>>>::new();
        for (Member { world, rank }, fate) in std::mem::take(&mut self.untold) {
            self.pause_ends = Some(now + PAUSE_FOR_A_HOST * hosts as u32);
            let spans = spans.entry((world, fate)).or_default();
            match spans.last_mut().filter(|last| last.end == rank) {
                Some(last) => last.end += 1,
                None => spans.push(rank..rank + 1),
            }
        }
        spans.into_iter().map(|((world, fate), ranks)| Order::Mark { world, ranks, fate }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_finalizes_is_told_in_few_orders_and_a_death_at_once() {
        let (mut marks, start, mut orders) = (Marks::default(), Instant::now(), Vec::new());
        let at = |rank: u32| start + Duration::from_micros(rank.into()) * 10;
        for rank in 0..10_000 {
            marks.add(Member { world: 0, rank }, Fate::Finalized);
            if marks.due(at(rank)) <= Some(at(rank)) {
                orders.extend(marks.take(at(rank), 1000));
            }
        }
        assert_eq!(orders.len(), 5);
        assert!(marks.due(at(9999)) > Some(at(9999)));
        marks.add(Member { world: 0, rank: 9000 }, Fate::Failed);
        assert_eq!(marks.due(at(9999)), Some(at(9999)));
        let batch = marks.take(at(9999), 1000);
        let [Order::Mark { ranks, fate: Fate::Finalized, .. }, Order::Mark { fate: Fate::Failed, .. }] =
            &batch[..]
        else {
            panic!("{batch:?}")
        };
        assert_eq!(*ranks, [8001..9000, 9001..10_000]);
    }
}
