//! Timing another party's silence without counting this process's own pauses.

use std::time::{Duration, Instant};

/// How long a listener has heard nothing. A listener that was stopped, swapped out or held up by a file
/// server cannot blame the other side for that time, which may well have been stopped with it.
pub struct Silence {
    length: Duration,
    looked: Instant,
    period: Duration,
}

impl Silence {
    /// For a listener that means to look every `period`.
    pub fn new(now: Instant, period: Duration) -> Self {
        Self { length: Duration::ZERO, looked: now, period }
    }

    /// The silence so far.
    pub fn look(&mut self, now: Instant) -> Duration {
        self.length += (now - std::mem::replace(&mut self.looked, now)).min(2 * self.period);
        self.length
    }

    /// When to look again, in order to notice that the silence has reached `limit`.
    pub fn next_look(&self, limit: Duration) -> Instant {
        self.looked + limit.saturating_sub(self.length).min(self.period)
    }
}

#[test]
fn a_pause_of_the_listener_counts_for_two_periods() {
    let (start, seconds) = (Instant::now(), Duration::from_secs);
    let mut silence = Silence::new(start, seconds(2));
    assert_eq!(silence.look(start + seconds(3)), seconds(3));
    assert_eq!(silence.look(start + seconds(86_400)), seconds(7));
    assert_eq!(silence.next_look(seconds(8)), start + seconds(86_401));
    assert_eq!(silence.next_look(seconds(99)), start + seconds(86_402));
}
