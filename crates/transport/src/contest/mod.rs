//! Learns whether one peer's large messages go faster straight from the sender's pages, or through a buffer.
//!
//! Either can be twice as fast as the other, by the processor, the kernel, the place of the cores, and the size
//! of a message and of its pages. So transfers are timed, and now and then a few try the slower way.

mod tempo;

use std::time::{Duration, Instant};

pub use tempo::{Beat, Tempo};

/// The most messages in a trial. The first only moves the data to the caches that its way needs.
const TRIAL: u32 = 3;
/// The fewest and most messages between trials. The slower the other way is, the more there are.
const RESTS: [u32; 2] = [24, 400];
/// A forfeit is remembered for so many messages.
const MEMORY: u32 = 8;
/// The most non-blocking messages that answer one, as in an exchange of halos.
const BURST: u32 = 32;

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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    /// Both ranks are blocked on this message alone.
    OneWay,
    /// They are blocked, and another goes the other way meanwhile.
    Crossing,
    /// One of them may leave before the end. Such messages start at odd moments and share the cores in many ways,
    /// so what is timed is the whole period from the end of one round of them to the end of the next.
    Unattended,
    /// Mid-sized messages in quick succession, which a [`Tempo`] times.
    Brisk,
}

impl Traffic {
    /// The way at the start and in a near tie: the one that takes less of the cores, unless it makes a send wait
    /// that need not.
    fn default_way(self) -> Way {
        if self == Self::Brisk { Way::Staged } else { Way::Direct }
    }
}

/// Nanoseconds for 64 KiB.
fn sample(time: Duration, bytes: usize) -> u64 {
    ((time.as_nanos() << 16) / bytes.max(1) as u128).min(u32::MAX.into()) as u64
}

/// Messages that are alike enough to share a choice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Class {
    magnitude: u32,
    traffic: Traffic,
}

impl Class {
    fn new(len: usize, traffic: Traffic) -> Self {
        // A power of two lies in the middle of its class, so that a header beside it changes nothing.
        Self { magnitude: (len + len / 2).max(1).ilog2(), traffic }
    }
}

/// A transfer that is being timed.
#[derive(Clone, Copy)]
pub struct Run {
    pub way: Way,
    class: Class,
    len: usize,
    start: Instant,
    /// How many rounds had ended before it began.
    round: u32,
}

struct Record {
    class: Class,
    /// Nanoseconds for 64 KiB, each way.
    costs: [u64; 2],
    last: Option<Way>,
    favourite: Way,
    /// Messages until the next trial has ended.
    left: u32,
    /// It grows while trials agree, since one may be spoilt, as the first is by fresh pages.
    longest_rest: u32,
    /// Messages until the last forfeit is forgotten. Above [`MEMORY`], even the peer's wish for frames is refused.
    distrust: u32,
}

impl Record {
    fn way(&self) -> Way {
        if self.left <= TRIAL { self.favourite.other() } else { self.favourite }
    }

    /// Once may be an interrupt. If it is more often, a rank has other work.
    fn forfeit(&mut self) {
        self.last = None;
        if std::mem::replace(&mut self.distrust, MEMORY) > 0 {
            self.favour(Way::Direct, u64::MAX);
            self.distrust += self.left - TRIAL;
        }
    }

    /// Leaves the trials to the peer, for longer than it rests between two.
    fn yield_to_peer(&mut self) {
        (self.favourite, self.left) = (self.class.traffic.default_way(), RESTS[1] + 3 * TRIAL);
    }

    fn learn(&mut self, way: Way, sample: u64) {
        self.distrust = self.distrust.saturating_sub(1);
        let is_settled = self.last.replace(way) == Some(way);
        // An interrupt can only lengthen a sample, so a cost falls at once and rises slowly.
        let cost = &mut self.costs[way as usize];
        *cost = if is_settled { sample.min(*cost + *cost / 8 + 1) } else { sample };
        let (cost, rival) = (*cost, self.costs[way.other() as usize]);
        let is_hopeless = match self.class.traffic {
            // Such a sample is of several rounds, and only the first of them is unsettled.
            Traffic::Brisk => cost > rival + rival / 2,
            _ => is_settled && cost / 2 > rival,
        };
        self.left -= 1;
        if self.left == 0 || (self.left < TRIAL && way != self.favourite && is_hopeless) {
            let default = self.class.traffic.default_way();
            let [usual, other] = [default, default.other()].map(|way| self.costs[way as usize]);
            let winner = if other + other / 16 < usual { default.other() } else { default };
            let percent_slower = usual.abs_diff(other) * 100 / usual.min(other).max(1);
            self.favour(winner, percent_slower * u64::from(TRIAL));
        }
    }

    fn favour(&mut self, winner: Way, rest: u64) {
        let is_confirmed = std::mem::replace(&mut self.favourite, winner) == winner;
        self.longest_rest = if is_confirmed { 4 * self.longest_rest } else { 0 }.clamp(RESTS[0], RESTS[1]);
        self.left = rest.clamp(RESTS[0].into(), self.longest_rest.into()) as u32 + TRIAL;
    }
}

#[derive(Default)]
pub struct Contest {
    records: Vec<Record>,
    /// Of the last message that was timed, with how many more may count as its answers.
    heard: Option<(Class, u32)>,
    rounds: u32,
    /// The unattended run that has opened this round, and that others join.
    opener: Option<Run>,
    /// When the last round ended, and the unattended bytes since then.
    last_end: Option<Instant>,
    bytes: usize,
}

impl Contest {
    /// Chooses a way, unless the peer has `asked` for one.
    pub fn start(&mut self, len: usize, traffic: Traffic, asked: Option<Way>) -> Run {
        let class = Class::new(len, traffic);
        let (record, start) = (self.record(class), Instant::now());
        let way = asked.filter(|_| record.distrust <= MEMORY).unwrap_or(record.way());
        let run = Run { way, class, len, start, round: self.rounds };
        if traffic != Traffic::Unattended {
            return run;
        }
        Run { len, ..*self.opener.get_or_insert(Run { start: self.last_end.unwrap_or(start), ..run }) }
    }

    pub fn finish(&mut self, run: Run) {
        self.learn(run, run.start.elapsed());
    }

    /// For a run in frames that could not be finished so.
    pub fn forfeit(&mut self, run: Run) {
        if let Some((record, _)) = self.end_round(run) {
            record.forfeit();
        }
    }

    /// If a message answers one like it, both do best to go the same way, which this gives.
    pub fn way_back(&mut self, len: usize) -> Option<Way> {
        let (class, answers) = self.heard.take().filter(|&(last, _)| {
            last.traffic == Traffic::Unattended || last == Class::new(len, last.traffic)
        })?;
        self.heard = (answers > 1).then_some((class, answers - 1));
        Some(self.record(class).way())
    }

    fn learn(&mut self, run: Run, time: Duration) {
        if let Some((record, bytes)) = self.end_round(run) {
            record.learn(run.way, sample(time, bytes));
        }
    }

    /// The first unattended run to end ends its round. It answers for all the bytes since the round before.
    fn end_round(&mut self, Run { class, round, len, .. }: Run) -> Option<(&mut Record, usize)> {
        if class.traffic != Traffic::Unattended {
            self.heard = Some((class, 1));
            return Some((self.record(class), len));
        }
        self.heard = Some((class, BURST));
        self.bytes = self.bytes.saturating_add(len);
        (round == self.rounds).then(|| {
            (self.rounds, self.opener, self.last_end) = (round.wrapping_add(1), None, Some(Instant::now()));
            let bytes = std::mem::take(&mut self.bytes);
            (self.record(class), bytes)
        })
    }

    /// A new class starts where the nearest stands.
    fn record(&mut self, class: Class) -> &mut Record {
        let place = self.records.iter().position(|it| it.class == class).unwrap_or_else(|| {
            let alike = self.records.iter().filter(|it| it.class.traffic == class.traffic);
            let nearest = alike.min_by_key(|it| it.class.magnitude.abs_diff(class.magnitude));
            let favourite = nearest.map_or(class.traffic.default_way(), |it| it.favourite);
            let left = nearest.map_or(0, |it| it.left.min(2 * RESTS[0])).max(RESTS[0] / 2);
            self.records.push(Record {
                class,
                costs: [u32::MAX.into(); 2],
                last: None,
                favourite,
                left,
                longest_rest: 0,
                distrust: 0,
            });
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
            let run = contest.start(len, Traffic::OneWay, None);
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
    fn a_spoilt_trial_is_soon_repeated() {
        let spoilt =
            |way, number| costing(200, 100)(way, 0) * if way == Way::Staged && number < 15 { 9 } else { 1 };
        assert!(staged(&mut Contest::default(), 1 << 20, spoilt) > 930);
    }

    /// Rounds of three messages of different sizes, of which the staged ones `are_forfeit` or else faster.
    fn staged_rounds(are_forfeit: impl Fn(usize) -> bool) -> usize {
        let mut contest = Contest::default();
        let rounds = (0..1000).filter(|&round| {
            let runs = [1 << 20, 1 << 17, 1 << 22].map(|len| contest.start(len, Traffic::Unattended, None));
            assert!(runs.iter().all(|run| run.way == runs[0].way));
            for run in runs {
                match run.way {
                    Way::Staged if are_forfeit(round) => contest.forfeit(run),
                    way => contest.learn(run, Duration::from_micros(costing(200, 100)(way, 0))),
                }
            }
            runs[0].way == Way::Staged
        });
        rounds.count()
    }

    #[test]
    fn messages_that_overlap_go_one_way_and_only_frequent_forfeits_change_it() {
        assert!(staged_rounds(|round| round % 20 == 0) > 950);
        assert!(staged_rounds(|_| true) < 15);
        assert!(staged_rounds(|round| round % 2 == 0) < 30);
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
