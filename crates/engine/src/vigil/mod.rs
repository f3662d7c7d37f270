//! Tells the launcher what a rank waits for, once it has waited a while with nothing happening.
//!
//! The launcher proves a deadlock with an inquiry. A rank that sees one looks for work once more, and
//! then answers. If it has done nothing since before the inquiry, and nor have the ranks that could wake
//! it, nothing is on its way through shared memory; counts of frames show the same for a network.

mod account;
mod place;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use bootstrap::Report;
use bootstrap::control::{LOCATE, Patience, Prospect, Waiting};
pub(crate) use place::place;
use rustc_hash::FxHashMap;

use crate::engine::Locked;
use crate::protocol::{Core, Posting};
use crate::wait::Wait;
use crate::{Engine, RequestId};

const AWHILE: Duration = Duration::from_millis(400);
/// A loop of tests reads the clock once in so many, and counts as computing if that takes too long.
const TESTS_PER_LOOK: u32 = 16;
const SLOWEST_LOOK: Duration = Duration::from_secs(2);
/// What else could end a wait can change with no event, as when a thread ends. So it is looked at again,
/// less often as the wait goes on.
const BETWEEN_REVIEWS: (Duration, Duration) = (Duration::from_millis(150), Duration::from_secs(4));

pub(crate) const PROGRESS_THREAD: &str = "the progress thread";

#[derive(Default)]
pub(crate) struct Vigil {
    /// Counts polls that found work, and waits.
    events: u32,
    /// What futures have probed for since the watchers were last woken.
    probes: Vec<Posting>,
    /// The partitioned sends that the program has yet to make ready, by their requests.
    pub partitions: FxHashMap<RequestId, Partitions>,
    /// Calls that wait for something outside the job.
    outsiders: u32,
    spell: u32,
    /// When the spell began, and the last look.
    times: Option<(Instant, Instant)>,
    reported: Patience,
    /// The prospect that was reported last in this spell, and when to look at it again.
    review: Option<(Prospect, Instant)>,
    inquiry: u32,
    unanswered: bool,
    tests: u32,
    tests_before_spell: u32,
    /// Given by this rank itself, for want of a launcher that looks for deadlocks.
    warnings: u32,
}

pub(crate) struct Partitions {
    pub to: Posting,
    pub is_ready: Arc<[AtomicBool]>,
}

impl Vigil {
    #[inline]
    pub fn note_event(&mut self) {
        self.events = self.events.wrapping_add(1);
    }
}

impl Core {
    pub(crate) fn note_probe(&mut self, posting: &Posting) {
        let probes = &mut self.vigil.probes;
        probes.retain(|it| !self.slots.watchers.is_empty() && it.context != posting.context);
        probes.push(*posting);
    }

    /// What futures are probing for.
    pub(crate) fn probes(&self) -> impl Iterator<Item = &Posting> {
        self.vigil.probes.iter().filter(|_| !self.slots.watchers.is_empty())
    }

    pub(crate) fn repeat_probes(&mut self) {
        self.vigil.probes.clear();
        self.slots.wake_watchers();
    }

    fn spell(&self) -> u32 {
        let counted = self.counters.messages_sent + self.counters.messages_received + self.slots.completions;
        self.vigil.events.wrapping_add(counted as u32)
    }
}

/// While it lives, this process waits for something outside its job, and so is in no deadlock.
#[must_use]
pub(crate) struct Outsider(Arc<Engine>);

impl Drop for Outsider {
    fn drop(&mut self) {
        self.0.lock().vigil.outsiders -= 1;
    }
}

impl Engine {
    /// For a call such as `MPI_Comm_accept`.
    pub(crate) fn expect_outsider(self: &Arc<Self>) -> Outsider {
        self.lock().vigil.outsiders += 1;
        Outsider(self.clone())
    }

    /// For a test that has found nothing.
    #[inline]
    pub(crate) fn note_idle_test(&self, mut core: Locked<'_>) {
        core.vigil.tests = core.vigil.tests.wrapping_add(1);
        if core.vigil.tests.is_multiple_of(TESTS_PER_LOOK) {
            self.keep_vigil(core, None);
        }
    }

    /// For a thread that has just looked for work and found none. It gets the lock back unless it must
    /// look again before it sleeps.
    #[inline(never)]
    pub(crate) fn keep_vigil<'a>(&self, mut core: Locked<'a>, wait: Option<&Wait<'_>>) -> Option<Locked<'a>> {
        if wait.is_some_and(|wait| wait.call == PROGRESS_THREAD) {
            return Some(core);
        }
        let (now, spell, inquiry) = (Instant::now(), core.spell(), self.job().board.inquiry());
        let vigil = &mut core.vigil;
        let goes_on = |&(_, last): &_| spell == vigil.spell && (wait.is_some() || now - last < SLOWEST_LOOK);
        let since = vigil.times.filter(goes_on).map_or(now, |(since, _)| since);
        if since == now {
            (vigil.spell, vigil.reported, vigil.review) = (spell, Patience::Briefly, None);
            vigil.tests_before_spell = vigil.tests;
        }
        vigil.times = Some((since, now));
        if std::mem::replace(&mut vigil.inquiry, inquiry) != inquiry {
            vigil.unanswered = true;
            return None;
        }
        let patience = patience(now - since);
        let is_due = std::mem::replace(&mut vigil.reported, patience) < patience;
        let is_asked = std::mem::take(&mut vigil.unanswered);
        let is_open_to_review =
            |&(prospect, at): &_| at <= now && !matches!(prospect, Prospect::Nothing | Prospect::Tolerated);
        let is_overdue = patience == Patience::Long && self.must_warn(now - since, vigil.warnings);
        vigil.warnings += u32::from(is_overdue);
        if !is_due && !is_asked && !is_overdue && !vigil.review.as_ref().is_some_and(is_open_to_review) {
            return Some(core);
        }
        let mut waiting = Waiting { spell, patience, inquiry, ..self.account(&core, wait) };
        let next = now + ((now - since) / 8).clamp(BETWEEN_REVIEWS.0, BETWEEN_REVIEWS.1);
        let review = (patience > Patience::Briefly).then_some((waiting.prospect, next));
        let earlier = std::mem::replace(&mut core.vigil.review, review);
        if !is_due && !is_asked && !is_overdue && earlier.is_some_and(|(it, _)| it == waiting.prospect) {
            return Some(core);
        }
        drop(core);
        let is_own_waker =
            |(job, ranks): &(u64, std::ops::Range<u32>)| *job == self.job().id && ranks.end <= 1;
        let is_lone_deadlock = self.job().size == 1
            && waiting.prospect == Prospect::Nothing
            && patience > Patience::Briefly
            && waiting.wakers.iter().all(is_own_waker);
        let warns = is_overdue && waiting.prospect != Prospect::Open;
        if is_lone_deadlock || warns || (is_asked && inquiry & LOCATE != 0) {
            waiting.place = Some(place());
        }
        if is_lone_deadlock {
            self.job().launcher.abort(1, &format!("deadlock: the only rank can never be woken\n  {waiting}"));
        }
        if warns {
            let (rank, seconds) = (self.me(), (now - since).as_secs());
            self.warn(format!(
                "possible deadlock: rank {rank} has waited {seconds} s with nothing happening; the job goes on\n  {waiting}"
            ));
        }
        self.job().launcher.report(Report::Waiting(Box::new(waiting)));
        None
    }

    /// A rank that knows nothing of the others may be waiting for one that computes. So it is slow to warn,
    /// and twice as slow each time.
    fn must_warn(&self, quiet: Duration, warnings: u32) -> bool {
        let setting = match self.job().size {
            _ if self.job().launcher.detects_deadlocks() => return false,
            1 => &settings::DEADLOCK_QUIET_SECONDS,
            _ => &settings::LONG_WAIT_SECONDS,
        };
        quiet.as_secs().checked_shr(warnings).is_some_and(|seconds| seconds >= setting.number().max(1))
    }
}

fn patience(quiet: Duration) -> Patience {
    if quiet < AWHILE || settings::DEADLOCK.text() == "off" {
        Patience::Briefly
    } else if quiet < Duration::from_secs(settings::DEADLOCK_QUIET_SECONDS.number()) {
        Patience::Awhile
    } else {
        Patience::Long
    }
}
