//! Learns whether mid-sized messages that follow each other closely do better as offers than in frames.
//!
//! The sender must choose, and what it spends on one message says little. So it times windows of whole rounds of
//! the program's traffic. Where those are slow, the way matters less than that a send in frames waits for nobody.

use std::time::{Duration, Instant};

use super::{BURST, Class, Contest, Traffic, Way, sample};

/// The rounds in a window.
const ROUNDS: u32 = 4;
/// Traffic is brisk while a byte takes no more than this many nanoseconds.
const SLOWEST: u64 = 1;

/// The moment of a send.
#[derive(Clone, Copy)]
pub struct Beat {
    pub time: Instant,
    /// All that the rank has sent before, to any peer.
    pub bytes_sent: u64,
}

struct Window {
    class: Class,
    /// `None` while traffic is not known to be brisk.
    way: Option<Way>,
    start: Beat,
    rounds: u32,
}

#[derive(Default)]
pub struct Tempo {
    contest: Contest,
    window: Option<Window>,
    /// The peer's offers that are still to be answered in kind.
    owed: u32,
    last_followed: Option<Instant>,
    last_sent: Option<Instant>,
}

/// Whether so many bytes in the time between two moments are brisk traffic.
fn is_brisk(since: Option<Instant>, now: Instant, bytes: u64) -> bool {
    since.is_some_and(|since| now - since <= Duration::from_nanos(bytes.saturating_mul(SLOWEST)))
}

impl Tempo {
    /// The way for the next message. After a pause it begins a round in any case.
    pub fn next(&mut self, len: usize, now: Beat, begins_round: bool) -> Way {
        let has_paused = !is_brisk(self.last_sent.replace(now.time), now.time, len as u64);
        if is_brisk(self.last_followed, now.time, u64::from(self.owed) * len as u64) && self.owed > 0 {
            (self.owed, self.window) = (self.owed - 1, None);
            self.contest.record(Class::new(len, Traffic::Brisk)).yield_to_peer();
            return Way::Direct;
        }
        self.owed = 0;
        if begins_round || has_paused {
            self.begin_round(len, now);
        }
        self.window.as_ref().and_then(|window| window.way).unwrap_or(Way::Staged)
    }

    /// Notes an offer from a peer that leads: a way may pay only if both take it.
    pub fn follow(&mut self, now: Instant) {
        (self.owed, self.last_followed) = (BURST.min(self.owed + 1), Some(now));
    }

    fn begin_round(&mut self, len: usize, now: Beat) {
        let mut goes_on = false;
        if let Some(window) = &mut self.window {
            let (time, bytes) = (now.time - window.start.time, now.bytes_sent - window.start.bytes_sent);
            window.rounds += 1;
            goes_on = is_brisk(Some(window.start.time), now.time, bytes);
            if goes_on && window.rounds < ROUNDS {
                return;
            }
            // A way that makes traffic slow must lose.
            if let Some(way) = window.way {
                self.contest.record(window.class).learn(way, sample(time, bytes as usize));
            }
            goes_on &= window.rounds == ROUNDS;
        }
        let class = Class::new(len, Traffic::Brisk);
        let way = goes_on.then(|| self.contest.record(class).way());
        self.window = Some(Window { class, way, start: now, rounds: 0 });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 32 << 10;

    fn first_beat() -> Beat {
        Beat { time: Instant::now(), bytes_sent: 0 }
    }

    /// How many of 10,000 rounds of three messages go as offers.
    fn offered(tempo: &mut Tempo, nanos: impl Fn(Way, usize) -> u64) -> usize {
        let mut now = first_beat();
        let rounds = (0..10_000).filter(|&round| {
            let way = tempo.next(LEN, now, true);
            assert_eq!([tempo.next(LEN, now, false), tempo.next(LEN, now, false)], [way; 2]);
            now.time += Duration::from_nanos(nanos(way, round));
            now.bytes_sent += 3 * LEN as u64;
            way == Way::Direct
        });
        rounds.count()
    }

    fn costing(direct: u64, staged: u64) -> impl Fn(Way, usize) -> u64 {
        move |way, _| if way == Way::Direct { direct } else { staged }
    }

    #[test]
    fn offers_are_kept_only_if_they_clearly_pay() {
        assert!(offered(&mut Tempo::default(), costing(9_000, 15_000)) > 9_600);
        assert!(offered(&mut Tempo::default(), costing(15_000, 9_000)) < 100);
        assert!(offered(&mut Tempo::default(), costing(14_700, 15_000)) < 1_200);
        assert!(offered(&mut Tempo::default(), costing(9_000_000, 15_000)) < 40);
    }

    #[test]
    fn slow_traffic_is_never_offered() {
        assert_eq!(offered(&mut Tempo::default(), costing(9_000, 1_000_000)), 0);
        let bursts = |_, round| if round % 3 == 0 { 1_000_000 } else { 9_000 };
        assert_eq!(offered(&mut Tempo::default(), bursts), 0);
    }

    #[test]
    fn offers_end_with_the_first_slow_round() {
        let slowing = |way, round| if round < 5_000 { costing(9_000, 15_000)(way, 0) } else { 1_000_000 };
        assert!((4_700..=5_001).contains(&offered(&mut Tempo::default(), slowing)));
    }

    #[test]
    fn a_follower_answers_each_offer_with_one() {
        let (mut tempo, now) = (Tempo::default(), first_beat());
        (0..2).for_each(|_| tempo.follow(now.time));
        let ways = [(); 3].map(|()| tempo.next(LEN, now, true));
        assert_eq!(ways, [Way::Direct, Way::Direct, Way::Staged]);
    }

    #[test]
    fn a_follower_makes_no_trial_of_its_own_while_the_leader_rests() {
        let (mut tempo, mut now) = (Tempo::default(), first_beat());
        tempo.follow(now.time);
        let offers = (0..10_000).filter(|_| {
            now.time += Duration::from_micros(5);
            now.bytes_sent += LEN as u64;
            tempo.next(LEN, now, true) == Way::Direct
        });
        let rounds: Vec<u32> = offers.take(2).collect();
        assert!(rounds[0] == 0 && rounds[1] > ROUNDS * super::super::RESTS[1], "{rounds:?}");
    }

    #[test]
    fn a_follower_owes_nothing_after_a_pause() {
        let (mut tempo, mut now) = (Tempo::default(), first_beat());
        tempo.follow(now.time);
        now.time += Duration::from_millis(1);
        assert_eq!(tempo.next(LEN, now, true), Way::Staged);
    }

    #[test]
    fn a_pause_ends_a_round_that_nothing_else_does() {
        let (mut tempo, mut now) = (Tempo::default(), first_beat());
        while tempo.next(LEN, now, true) == Way::Staged {
            now.time += Duration::from_micros(5);
            now.bytes_sent += LEN as u64;
        }
        now.time += Duration::from_millis(1);
        assert_eq!(tempo.next(LEN, now, false), Way::Staged);
    }
}
