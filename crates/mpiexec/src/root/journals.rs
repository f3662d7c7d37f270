//! The root's turns at gathering the ranks' journals, and showing the run at its end.

use std::time::Instant;

use super::observer::{BETWEEN_BURSTS, Observer, QUESTIONS_PER_BURST};
use super::{LAST_OUTPUT, Root};
use crate::protocol::{Down, Observation, Order};
use crate::system::Signals;

/// A signal that comes twice, as `timeout` sends it, must not cost the trace.
fn is_out_of_time(signalled: Option<Instant>) -> bool {
    signalled.is_some_and(|at| at.elapsed() >= LAST_OUTPUT)
}

impl Root {
    pub(super) fn observe(&mut self, observation: Observation) {
        let Some(observer) = &mut self.observer else { return };
        match observation {
            Observation::Coming(member) => {
                observer
                    .coming
                    .insert(member, self.worlds[member.world as usize].hosts[member.rank as usize]);
            }
            Observation::Piece { member, bytes, is_last } => {
                observer.collector.add(observer.place_of(member), &bytes);
                observer.carriers.extend(observer.coming.get(&member));
                if is_last {
                    observer.coming.remove(&member);
                }
            }
            Observation::Time { host, asked, there } => {
                let clock = observer.clocks.entry(host).or_default();
                clock.soundings.add(clock.left == QUESTIONS_PER_BURST, asked, there, journal::now());
                clock.left = clock.left.saturating_sub(1);
                if clock.left > 0 {
                    self.order(Some(host), Order::TellTime(journal::now()));
                }
            }
        }
    }

    /// Once for each turn of the loop, so that a long journal keeps nothing else waiting.
    pub(super) fn tend_observer(&mut self, now: Instant) {
        let Some(observer) = &mut self.observer else { return };
        for host in observer.carriers.drain(..) {
            self.node.deliver(Down { host: Some(host), order: Order::NextPiece });
        }
        if observer.next_burst <= now {
            observer.next_burst = now + BETWEEN_BURSTS;
            for (&host, clock) in observer.clocks.iter_mut().filter(|(_, clock)| clock.left == 0) {
                clock.left = QUESTIONS_PER_BURST;
                self.node.deliver(Down { host: Some(host), order: Order::TellTime(journal::now()) });
            }
        }
    }

    /// Waits for the last journals, and for a last look at the clocks. A signal sets a limit to that.
    pub(super) fn gather_journals(&mut self, signals: Option<&Signals>) {
        let Some(observer) = &mut self.observer else { return };
        observer.next_burst = Instant::now();
        let give_up = self.give_up.take();
        self.run_until(signals, |root| {
            let Some(observer) = &root.observer else { return true };
            let sounded = observer.clocks.iter().filter(|(_, clock)| clock.left > 0).map(|(host, _)| host);
            let mut awaited = observer.coming.values().chain(sounded);
            is_out_of_time(root.give_up) || awaited.all(|host| root.hosts.lost.contains(host))
        });
        self.give_up = self.give_up.or(give_up);
    }

    pub(super) fn show_run(&mut self, observer: Observer, signals: Option<&Signals>) {
        let Observer { collector, mut run, mut clocks, coming, .. } = observer;
        if !coming.is_empty() {
            self.warn(format!(
                "the records of {} of the ranks were cut short on their way here",
                coming.len()
            ));
        }
        run.cause = self.outcome.cause.clone();
        run.hosts = (0..self.hosts.count())
            .map(|host| {
                (self.hosts.name(host).to_owned(), clocks.remove(&host).unwrap_or_default().soundings)
            })
            .collect();
        let ends_job = |signal| [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT].contains(&signal);
        let mut interrupted = None;
        let results = collector.finish(&run, || {
            interrupted =
                interrupted.or(signals.and_then(Signals::take).is_some_and(ends_job).then(Instant::now));
            is_out_of_time(interrupted)
        });
        results.profile.iter().for_each(|profile| self.output.say(profile));
        results.warnings.into_iter().for_each(|warning| self.warn(warning));
        for error in results.errors {
            self.output.say(&error);
            self.note_status(1);
        }
        self.give_up = self.give_up.map(|_| Instant::now() + LAST_OUTPUT);
    }
}
