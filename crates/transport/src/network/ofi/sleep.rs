//! Sleeping on the provider's descriptor, or in naps where that would wake nobody.

use std::os::fd::{AsRawFd, RawFd};
use std::time::{Duration, Instant};

use rustix::time::{Itimerspec, TimerfdTimerFlags, timerfd_settime};

use super::libfabric::TRY_AGAIN;
use super::table::Fabric;

/// A nap is this part of the time for which nothing has moved, so that it adds as little to any wait.
const NAP_SHARE: u32 = 16;
/// Polling is better than a shorter one.
const SHORTEST_NAP: Duration = Duration::from_micros(50);
/// While the provider may have data to move that it tells nobody of, and otherwise.
const LONGEST_NAPS: [Duration; 2] = [Duration::from_micros(100), Duration::from_millis(1)];

impl Fabric {
    pub(super) fn descriptor_for_sleep(&mut self) -> Option<RawFd> {
        self.agenda.has_sleeper = true;
        let has_work = self.post_listed() || self.agenda.endings.len() + self.agenda.detours.len() > 0;
        (!has_work && self.context.events.lock().unwrap().is_empty()).then_some(())?;
        let now = Instant::now();
        let mut limit = self.agenda.retries.first().map(|(time, _)| time.saturating_duration_since(now));
        if let Some(endpoint) = &mut self.endpoint {
            (endpoint.post_receives() != Err(TRY_AGAIN)).then_some(())?;
            match self.manners.wakes_sleepers.then(|| endpoint.domain.may_sleep()).flatten() {
                Some(may_sleep) => may_sleep.then_some(())?,
                None => {
                    let is_busy = !self.exposed.is_empty() || endpoint.under_way() > 0;
                    let idle = now - *self.agenda.idle_since.get_or_insert(now);
                    let nap = (idle / NAP_SHARE).min(LONGEST_NAPS[usize::from(!is_busy)]);
                    limit = Some(limit.map_or(nap, |limit| limit.min(nap)));
                }
            }
        }
        limit.is_none_or(|limit| limit >= SHORTEST_NAP).then_some(())?;
        // Setting it also clears an expiry, and zero stops it.
        if std::mem::replace(&mut self.agenda.is_timer_set, limit.is_some()) || limit.is_some() {
            let it_value = limit.unwrap_or_default().try_into().ok()?;
            let once = Itimerspec { it_value, it_interval: Default::default() };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once).ok()?;
        }
        Some(self.context.epoll.as_raw_fd())
    }
}
