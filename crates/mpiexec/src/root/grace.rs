//! Ending the job on a signal, with time for the ranks to save their state.

use std::time::{Duration, Instant};

use libc::SIGKILL;

use super::{LAST_OUTPUT, Root};
use crate::plan::is_under_scheduler;
use crate::protocol::{Fate, HostId, Order};
use crate::system::describe_signal;

/// One request can come as two signals: `timeout` signals its child and then its group, and a script passes
/// on what a scheduler has sent to all. Most jobs are also gone by then, and need no word about waiting.
const ECHO: Duration = Duration::from_millis(250);

/// `None` where a scheduler will do the killing, after a time that its administrators have chosen.
fn limit() -> Option<Duration> {
    (settings::GRACE_SECONDS.is_given() || !is_under_scheduler()).then(|| settings::GRACE_SECONDS.seconds())
}

impl Root {
    pub(super) fn end_on_signal(&mut self, signal: i32) {
        let now = Instant::now();
        let first = self.grace.signalled;
        self.grace.signalled.get_or_insert(now);
        let is_answered = match first {
            Some(first) => now - first < ECHO,
            None => self.give_grace(signal, ""),
        };
        if !is_answered {
            self.grace.is_running = false;
            (self.next_signal, self.give_up) = (Some((now, SIGKILL)), Some(now));
        }
    }

    /// A scheduler signals every process of the job, in no order.
    pub(super) fn hear_of_signal(&mut self, host: HostId, signal: i32) {
        if self.options.survive && !self.stopping {
            self.order(Some(host), Order::Signal(signal));
        } else {
            self.give_grace(signal, &format!(", sent to host {}", self.hosts.name(host)));
        }
    }

    /// Says whether there are ranks to wait for. A failure that is still to be followed by SIGKILL gets the
    /// grace too, since it may be that of a rank which had the same signal sooner.
    fn give_grace(&mut self, signal: i32, place: &str) -> bool {
        let is_killed = self.stopping && self.next_signal.is_none();
        if !self.grace.is_running && !is_killed && self.give_up.is_none() {
            self.fail(128 + signal as u8, format!("ending the job on {}{place}", describe_signal(signal)));
            self.order(None, Order::Signal(signal));
            let now = Instant::now();
            self.next_signal = limit().map(|limit| (now + limit, SIGKILL));
            (self.grace.is_running, self.grace.notice) = (true, Some(now + ECHO));
        }
        self.grace.is_running
    }

    pub(super) fn tend_grace(&mut self, now: Instant) {
        if self.grace.notice.take_if(|at| *at <= now).is_some() && self.grace.is_running {
            let span = match limit() {
                Some(limit) => format!("up to {} seconds", limit.as_secs()),
                None => "as long as the scheduler allows".to_owned(),
            };
            self.output.say(&format!("waiting {span} for the ranks to end; a second signal kills them"));
        }
        if self.grace.is_running && self.next_signal.is_some_and(|(at, _)| at <= now) {
            self.output
                .say(&format!("killing the ranks that are left (see {})", settings::GRACE_SECONDS.name));
            self.cut_grace();
        }
    }

    /// Ranks that save may wait for others to leave. News of a death would only abort them, unless they survive.
    pub(super) fn matters_in_grace(&self, fate: Fate) -> bool {
        self.grace.is_running && (fate != Fate::Failed || self.options.survive)
    }

    /// An abort still ends the job, unless it may follow from another rank's end or concern only some worlds.
    /// Its message may be the only sign that nothing was saved.
    pub(super) fn abort_in_grace(&mut self, cause: &str) {
        if self.grace.is_running {
            self.output.say(cause);
            if matches!(&self.worlds[..], [only] if !only.ended.contains(&true)) {
                self.cut_grace();
            }
        }
    }

    pub(super) fn cut_grace(&mut self) {
        if self.grace.is_running {
            self.next_signal = Some((Instant::now(), SIGKILL));
            self.close_grace();
        }
    }

    pub(super) fn close_grace(&mut self) {
        if std::mem::take(&mut self.grace.is_running) {
            self.give_up = Some(Instant::now() + LAST_OUTPUT);
        }
    }
}
