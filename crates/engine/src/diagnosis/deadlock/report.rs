//! Tells this host's clerk what a rank waits for, once it has waited a while with nothing happening.
//!
//! The judge proves a deadlock with an inquiry. A rank that sees one looks for work once more, and then answers.

use std::time::{Duration, Instant};

use bootstrap::Report;
use callers::Stack;
use judge::{LOCATE, Patience, Prospect, Ranks, Waiting};

use super::detector::{Detector, Spell};
use crate::goal::{UNREPORTED, Wait};
use crate::lane::Runner;

const AWHILE: Duration = Duration::from_millis(400);
/// A loop of tests counts as computing if it takes longer than this from one look to the next.
const SLOWEST_LOOK: Duration = Duration::from_secs(2);
/// What else could end a wait can change with no event, as when a thread ends. So it is looked at again,
/// less often as the wait goes on.
const BETWEEN_REVIEWS: (Duration, Duration) = (Duration::from_millis(150), Duration::from_secs(4));

impl Detector {
    /// For a thread that has just looked for work and found none. Says whether it must look again before it sleeps.
    #[inline(never)]
    pub fn look(&self, wait: Option<&Wait<'_>>) -> bool {
        let (job, now) = (&self.lanes.job, Instant::now());
        let is_reported = wait.is_none_or(|wait| wait.call != UNREPORTED);
        let (true, Ok(mut spell)) = (is_reported, self.spell.try_lock()) else { return false };
        spell.has_tests |= wait.is_none();
        // Reading other threads' lanes would slow them.
        if wait.is_none() && spell.times.is_some_and(|(_, last)| now < last + Duration::from_millis(1)) {
            return false;
        }
        let activity = self.activity();
        let inquiry = job.node_table.inquiry();
        let goes_on = |&(_, last): &_| wait.is_some() || now - last < SLOWEST_LOOK;
        let since = spell.times.filter(goes_on).filter(|_| activity == spell.activity).map_or(now, |it| it.0);
        if since == now {
            *spell =
                Spell { activity, has_tests: false, reported: Patience::Briefly, review: None, ..*spell };
        }
        spell.times = Some((since, now));
        if std::mem::replace(&mut spell.inquiry, inquiry) != inquiry {
            spell.is_unanswered = true;
            drop(spell);
            self.lanes.each().for_each(|lane| _ = lane.progress(Runner::Visitor));
            return true;
        }
        let patience = patience(now - since);
        let is_overdue = patience == Patience::Long && self.must_warn(now - since, spell.warnings);
        let is_asked = std::mem::take(&mut spell.is_unanswered);
        let is_due = std::mem::replace(&mut spell.reported, patience) < patience || is_asked || is_overdue;
        spell.warnings += u32::from(is_overdue);
        let is_final = |prospect| matches!(prospect, Prospect::Nothing | Prospect::Tolerated);
        if !is_due && spell.review.is_none_or(|(prospect, at)| at > now || is_final(prospect)) {
            return false;
        }
        let has_tests = spell.has_tests;
        drop(spell);
        let is_located = is_asked && inquiry & LOCATE != 0;
        let account = self.account(wait, has_tests, is_located || is_overdue || job.size == 1);
        let mut waiting = Waiting { spell: activity, patience, inquiry, ..account };
        let next = now + ((now - since) / 8).clamp(BETWEEN_REVIEWS.0, BETWEEN_REVIEWS.1);
        let review = (patience > Patience::Briefly).then_some((waiting.prospect, next));
        let earlier = std::mem::replace(&mut self.spell.lock().unwrap().review, review);
        if !is_due && earlier.is_some_and(|(it, _)| it == waiting.prospect) {
            return false;
        }
        let is_alone = job.size == 1 && Ranks::of(job.id, 0..1).includes(&waiting.wakers);
        let is_lone_deadlock =
            is_alone && waiting.prospect == Prospect::Nothing && patience > Patience::Briefly;
        let warns = is_overdue && waiting.prospect != Prospect::Open;
        if is_lone_deadlock || warns || is_located {
            waiting.place = Some(Stack::here().story());
        }
        if is_lone_deadlock {
            job.launcher.abort(1, &format!("deadlock: the only rank can never be woken\n  {waiting}"));
        }
        if warns {
            let (rank, seconds) = (job.rank, (now - since).as_secs());
            let text = format!("rank {rank} has waited {seconds} s with nothing happening; the job goes on");
            job.launcher.report(Report::Warning(format!("possible deadlock: {text}\n  {waiting}")));
        }
        job.launcher.report(Report::Waiting(Box::new(waiting)));
        true
    }

    fn activity(&self) -> u32 {
        self.lanes.each().fold(0, |sum, lane| sum.wrapping_add(lane.activity()))
    }

    /// What [`Self::look`] would report of a wait that has lasted a while.
    pub fn report_of(&self, wait: &Wait<'_>) -> Waiting {
        Waiting {
            spell: self.activity(),
            patience: Patience::Awhile,
            ..self.account(Some(wait), false, false)
        }
    }

    /// A job of one warns by itself, twice as slowly each time.
    fn must_warn(&self, quiet: Duration, warnings: u32) -> bool {
        let seconds = quiet.as_secs().checked_shr(warnings).unwrap_or(0);
        !self.lanes.job.launcher.detects_deadlocks()
            && seconds >= settings::DEADLOCK_QUIET_SECONDS.number().max(1)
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
