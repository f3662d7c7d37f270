//! Learns whether one peer's large messages go faster straight from the sender's pages, or through a buffer.
//!
//! Either can be twice as fast as the other, by the processor, the kernel, the place of the cores, and the size
//! of a message and of its pages. So transfers are timed, and now and then a few try the slower way.

use std::time::{Duration, Instant};

/// The most messages in a trial. The first only moves the data to the caches that its way needs.
const TRIAL: u32 = 3;
/// The fewest and most messages between trials. The slower the other way is, the more there are.
const RESTS: [u32; 2] = [24, 400];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// By single copy, or from pages that are lent to a socket.
    Direct,
    /// One core fills a buffer while another empties it.
    Staged,
}

impl Way {
    fn other(self) -> Self {
        if self == Self::Direct { Self::Staged } else { Self::Direct }
    }
}

/// Messages that are alike enough to share a choice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Class {
    magnitude: u32,
    /// Another goes the other way meanwhile.
    crosses: bool,
}

impl Class {
    fn new(len: usize, crosses: bool) -> Self {
        // A power of two lies in the middle of its class, so that a header beside it changes nothing.
        Self { magnitude: (len + len / 2).max(1).ilog2(), crosses }
    }
}

/// A transfer that is being timed.
#[derive(Clone, Copy)]
pub struct Run {
    pub way: Way,
    class: Class,
    len: usize,
    start: Instant,
}

struct Record {
    class: Class,
    /// Nanoseconds for 64 KiB, each way.
    costs: [u64; 2],
    last: Option<Way>,
    favourite: Way,
    /// Messages until the next trial has ended.
    left: u32,
}

impl Record {
    fn way(&self) -> Way {
        if self.left <= TRIAL { self.favourite.other() } else { self.favourite }
    }

    fn learn(&mut self, way: Way, sample: u64) {
        let is_settled = self.last.replace(way) == Some(way);
        // An interrupt can only lengthen a sample, so a cost falls at once and rises slowly.
        let cost = &mut self.costs[way as usize];
        *cost = if is_settled { sample.min(*cost + *cost / 8 + 1) } else { sample };
        let is_hopeless = is_settled && way != self.favourite && *cost / 2 > self.costs[way.other() as usize];
        self.left -= 1;
        if self.left == 0 || (self.left < TRIAL && is_hopeless) {
            // A near tie goes to the way that takes less of the cores.
            let [direct, staged] = self.costs;
            self.favourite = if staged + staged / 16 < direct { Way::Staged } else { Way::Direct };
            let percent_slower = direct.abs_diff(staged) * 100 / direct.min(staged).max(1);
            let rest = (percent_slower * u64::from(TRIAL)).clamp(RESTS[0].into(), RESTS[1].into());
            self.left = rest as u32 + TRIAL;
        }
    }
}

#[derive(Default)]
pub struct Contest {
    records: Vec<Record>,
    /// Of the last message that was timed, if none has answered it.
    unanswered: Option<Class>,
}

impl Contest {
    /// Chooses a way, unless the peer has `asked` for one.
    pub fn start(&mut self, len: usize, crosses: bool, asked: Option<Way>) -> Run {
        let class = Class::new(len, crosses);
        Run { way: asked.unwrap_or_else(|| self.record(class).way()), class, len, start: Instant::now() }
    }

    pub fn finish(&mut self, run: Run) {
        self.learn(run, run.start.elapsed());
    }

    /// If a message answers one like it, both do best to go the same way, which this gives.
    pub fn way_back(&mut self, len: usize) -> Option<Way> {
        let class = self.unanswered.take().filter(|&last| last == Class::new(len, last.crosses))?;
        Some(self.record(class).way())
    }

    fn learn(&mut self, Run { way, class, len, .. }: Run, time: Duration) {
        self.unanswered = Some(class);
        let sample = (time.as_nanos() << 16) / len.max(1) as u128;
        self.record(class).learn(way, sample.min(u32::MAX.into()) as u64);
    }

    /// A new class starts where the nearest stands.
    fn record(&mut self, class: Class) -> &mut Record {
        let place = self.records.iter().position(|it| it.class == class).unwrap_or_else(|| {
            let alike = self.records.iter().filter(|it| it.class.crosses == class.crosses);
            let nearest = alike.min_by_key(|it| it.class.magnitude.abs_diff(class.magnitude));
            let favourite = nearest.map_or(Way::Direct, |it| it.favourite);
            let left = nearest.map_or(0, |it| it.left.min(2 * RESTS[0])).max(RESTS[0] / 2);
            self.records.push(Record { class, costs: [u32::MAX.into(); 2], last: None, favourite, left });
            self.records.len() - 1
        });
        &mut self.records[place]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 messages are staged. A change of way costs three times as much, once.
    fn staged(contest: &mut Contest, len: usize, micros: impl Fn(Way, usize) -> u64) -> usize {
        let mut last = None;
        let ways = (0..1000).map(|number| {
            let run = contest.start(len, false, None);
            let factor = if last.replace(run.way) == Some(run.way) { 1 } else { 3 };
            contest.learn(run, Duration::from_micros(factor * micros(run.way, number)));
            run.way
        });
        ways.filter(|&way| way == Way::Staged).count()
    }

    fn costing(direct: u64, staged: u64) -> impl Fn(Way, usize) -> u64 {
        move |way, _| if way == Way::Direct { direct } else { staged }
    }

    #[test]
    fn each_size_finds_its_faster_way_and_follows_a_change() {
        let mut contest = Contest::default();
        assert!(staged(&mut contest, 128 << 10, costing(200, 100)) > 970);
        assert!(staged(&mut contest, 4 << 20, costing(100, 250)) < 60);
        assert!(staged(&mut contest, (128 << 10) + 4, costing(200, 100)) > 980);
        assert!(staged(&mut contest, 4 << 20, costing(100, 50)) > 580);
        assert!(staged(&mut contest, 4 << 20, costing(100, 50)) > 980);
    }

    #[test]
    fn an_interrupt_changes_nothing_and_a_tie_goes_to_the_direct_way() {
        let interrupted = |way, number| costing(100, 200)(way, 0) + if number % 5 == 0 { 9000 } else { 0 };
        assert!(staged(&mut Contest::default(), 1 << 20, interrupted) < 20);
        assert!(staged(&mut Contest::default(), 1 << 20, costing(100, 97)) < 120);
    }

    #[test]
    fn only_an_answer_of_like_size_is_told_the_way() {
        let mut contest = Contest::default();
        assert_eq!(contest.way_back(1 << 20), None);
        staged(&mut contest, 1 << 20, costing(300, 100));
        assert_eq!(contest.way_back(1 << 20), Some(Way::Staged));
        assert_eq!(contest.way_back(1 << 20), None);
        staged(&mut contest, 1 << 20, costing(300, 100));
        assert_eq!(contest.way_back(4 << 20), None);
    }
}
