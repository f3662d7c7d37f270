//! How a host's clock stands to the launcher's.
//!
//! The launcher asks a host for the time. The answer was true at some moment between the asking and
//! its arrival, which bounds the offset from both sides. A burst of questions keeps the best bounds.

/// Past this, every other burst is forgotten.
const MOST_BURSTS: usize = 512;

/// At the host's time `at`, its clock was ahead by `low..=high` nanoseconds.
#[derive(Debug, Clone, Copy)]
struct Bounds {
    at: i64,
    low: i64,
    high: i64,
}

impl Bounds {
    fn and(self, other: Self) -> Self {
        Self { at: self.at, low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    fn middle(&self) -> i64 {
        self.low.midpoint(self.high)
    }
}

/// Empty for the launcher's own host.
#[derive(Debug, Clone, Default)]
pub struct Soundings(Vec<Bounds>);

impl Soundings {
    /// `asked` and `answered` are on the launcher's clock, and `there` is the answer.
    pub fn add(&mut self, starts_burst: bool, asked: u64, there: u64, answered: u64) {
        let at = there as i64;
        let bounds = Bounds { at, low: at - answered as i64, high: at - asked as i64 };
        if let Some(last) = self.0.last_mut().filter(|_| !starts_burst) {
            return *last = last.and(bounds);
        }
        if self.0.len() == MOST_BURSTS {
            self.0 = self.0.iter().copied().step_by(2).collect();
        }
        self.0.push(bounds);
    }
}

pub(crate) struct Clock {
    /// The offset is interpolated between these.
    points: Vec<Bounds>,
    /// How far off it can be. 0 for the launcher's own clock.
    pub error: i64,
    /// Added to its times, so that no message arrives before it was sent.
    pub shift: i64,
}

impl Clock {
    pub fn of(Soundings(bursts): &Soundings) -> Self {
        let points = match bursts.iter().copied().reduce(Bounds::and) {
            // Steady clocks count from boot, so two that agree this well are one.
            Some(all) if (all.low..=all.high).contains(&0) => Vec::new(),
            Some(all) if all.low <= all.high => vec![all],
            _ => bursts.clone(),
        };
        let error = points.iter().map(|point| (point.high - point.low).abs() / 2 + 1).max().unwrap_or(0);
        Self { points, error, shift: 0 }
    }

    /// The launcher's time at one of the host's.
    pub fn align(&self, time: u64) -> i64 {
        let time = time as i64;
        let (before, after) = self.points.split_at(self.points.partition_point(|point| point.at <= time));
        let offset = match (before.last(), after.first()) {
            (Some(from), Some(to)) => {
                let drift = i128::from(to.middle() - from.middle()) * i128::from(time - from.at);
                from.middle() + (drift / i128::from(to.at - from.at)) as i64
            }
            (before, after) => before.or(after).map_or(0, Bounds::middle),
        };
        time - offset + self.shift
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sounds a clock every ten seconds, over a link that is slower one way.
    fn sounded(host: impl Fn(u64) -> u64) -> Clock {
        let mut soundings = Soundings::default();
        for burst in 0..2000 {
            for (question, (out, back)) in
                [(900_000, 50_000), (30_000, 800_000), (40_000, 70_000)].into_iter().enumerate()
            {
                let asked = burst * 10_000_000_000 + question as u64 * 1_000_000;
                soundings.add(question == 0, asked, host(asked + out), asked + out + back);
            }
        }
        assert!(soundings.0.len() <= MOST_BURSTS);
        Clock::of(&soundings)
    }

    #[test]
    fn an_offset_and_a_drift_are_taken_out() {
        let hosts: [fn(u64) -> u64; 2] = [|time| time + 86_400_000_000_000, |time| time + 7 + time / 20_000];
        for host in hosts {
            let clock = sounded(host);
            assert!((1..=41_000).contains(&clock.error), "{}", clock.error);
            for time in (0..1990).map(|step| step * 10_003_000_000) {
                assert!((clock.align(host(time)) - time as i64).abs() <= clock.error);
            }
        }
    }

    #[test]
    fn the_same_clock_is_left_as_it_is() {
        let clock = sounded(|time| time);
        assert_eq!((clock.error, clock.align(123_456)), (0, 123_456));
    }
}
