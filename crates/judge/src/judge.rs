//! The root's part: it puts the questions of a trial one after another, and draws the conclusion.
//!
//! A rank reports once it has waited a while, and says nothing when it goes on. So a trial first sifts the reports
//! down to a *knot*: ranks that only each other could wake. It then has those confirm them. A rank that answers
//! unchanged has done nothing from before the inquiry left the root until it looked for work after that. So all
//! such ranks were still at one moment, with nothing unread in shared memory, and their counts of frames show
//! whether anything was in a network. The verdict rests on a knot of those alone.

use std::time::{Duration, Instant};

use crate::clerk::CONFIRMING;
use crate::message::{Ask, Charge, Question, Reply, Tally, Word};
use crate::ranks::Ranks;
use crate::words::{self, Roll};

/// Reports that come together are looked at together.
const BATCH: Duration = Duration::from_millis(20);
const BETWEEN_TRIALS: Duration = Duration::from_millis(300);
/// How long the hosts get to pass on a question and its answers.
const RELAYING: Duration = Duration::from_secs(3);
/// How long ranks get to find their source lines.
const LOCATING: Duration = Duration::from_millis(900);
/// A few ranks need far less, unless their hosts are overloaded; then the lines are worth the wait.
const LOCATING_FEW: (usize, Duration) = (16, Duration::from_secs(5));

/// What the judge's owner must do.
#[derive(Debug)]
pub enum Act {
    /// For the clerk at the root.
    Ask(Question),
    /// These ranks are deadlocked, as the report says.
    End(Ranks, String),
    Warn(String),
    /// What [`Judge::want_status`] has asked for. Each line starts with a line break.
    Status(String),
}

struct Trial {
    /// `None` for a question of status.
    charge: Option<Charge>,
    /// The ranks that have been asked to confirm their reports.
    rumoured: Ranks,
    /// Those that are warned of unless a proof is imminent.
    revocable: Ranks,
    /// The question that is out.
    ask: Ask,
    ranks: Ranks,
    /// How many have been put for this charge.
    siftings: u32,
}

pub struct Judge {
    trials: u64,
    questions: u32,
    trial: Option<Trial>,
    answer: Option<Box<Tally>>,
    /// When to begin the next trial, and before when not to.
    due: Option<Instant>,
    rest_until: Option<Instant>,
    wants_status: bool,
}

impl Judge {
    /// No other judge of the same clerks may have this `name`.
    pub fn new(name: u32) -> Self {
        let (trial, answer, due, rest_until) = Default::default();
        Self {
            trials: u64::from(name) << 32,
            questions: 0,
            trial,
            answer,
            due,
            rest_until,
            wants_status: false,
        }
    }

    /// Takes what the clerk at the root says.
    pub fn hear(&mut self, Reply(word): Reply, now: Instant) {
        match word {
            Word::Stirred => self.stir(now),
            Word::Answer(number, tally) if number == self.questions => self.answer = Some(tally),
            Word::Answer(..) => {}
        }
    }

    fn stir(&mut self, now: Instant) {
        self.due.get_or_insert(now + BATCH);
    }

    /// With a rank gone, those that wait may be all that are left.
    pub fn note_end(&mut self, now: Instant) {
        self.rest_until.is_some().then(|| self.stir(now));
    }

    pub fn want_status(&mut self) {
        self.wants_status = true;
    }

    /// When [`Self::poll`] must be called, if nothing comes before.
    pub fn deadline(&self) -> Option<Instant> {
        self.due.filter(|_| self.trial.is_none()).map(|due| self.rest_until.map_or(due, |rest| rest.max(due)))
    }

    pub fn poll(&mut self, now: Instant, rolls: impl Fn() -> Vec<Roll>) -> Option<Act> {
        if let Some((tally, trial)) = self.answer.take().and_then(|it| Some((it, self.trial.take()?))) {
            self.rest_until = Some(now + BETWEEN_TRIALS);
            if let Some(act) = self.proceed(trial, *tally, now, rolls) {
                return Some(act);
            }
        }
        let is_due = self.deadline().is_some_and(|deadline| deadline <= now);
        (is_due || (self.wants_status && self.trial.is_none())).then_some(())?;
        self.trials += 1;
        let (rumoured, revocable, ranks) = Default::default();
        let trial = Trial { charge: None, rumoured, revocable, ask: Ask::Confirm, ranks, siftings: 0 };
        // Neither kind keeps the other waiting for more than one turn.
        if is_due {
            self.due = None;
            return self.charge(trial, Charge::Rumoured);
        }
        self.put(trial, Ask::Locate(LOCATING), Ranks::all())
    }

    fn put(&mut self, trial: Trial, ask: Ask, ranks: Ranks) -> Option<Act> {
        let within = match ask {
            Ask::Confirm => CONFIRMING.1 + RELAYING,
            Ask::Locate(limit) => limit + RELAYING,
            _ => RELAYING,
        };
        self.questions = self.questions.wrapping_add(1);
        self.trial = Some(Trial { ask, ranks: ranks.clone(), ..trial });
        Some(Act::Ask(Question { number: self.questions, trial: self.trials, within, ranks, ask }))
    }

    fn charge(&mut self, trial: Trial, charge: Charge) -> Option<Act> {
        let is_open = matches!(charge, Charge::Rumoured | Charge::Imminent);
        let suspects = if is_open { Ranks::all() } else { trial.rumoured.clone() };
        self.sift(Trial { siftings: 0, ..trial }, charge, suspects)
    }

    /// The room for hints grows until all fit, so the siftings are few whatever the ranks wait for.
    fn sift(&mut self, trial: Trial, charge: Charge, suspects: Ranks) -> Option<Act> {
        let ask = Ask::Sift { charge, room: 4u32.saturating_mul(2u32.saturating_pow(trial.siftings)) };
        self.put(Trial { charge: Some(charge), siftings: trial.siftings + 1, ..trial }, ask, suspects)
    }

    fn proceed(
        &mut self,
        trial: Trial,
        tally: Tally,
        now: Instant,
        rolls: impl Fn() -> Vec<Roll>,
    ) -> Option<Act> {
        match (trial.ask, trial.charge) {
            (Ask::Sift { charge, .. }, _) if tally.kept != trial.ranks && !tally.kept.is_empty() => {
                self.sift(trial, charge, tally.kept)
            }
            (Ask::Sift { charge, .. }, _) => self.weigh(trial, charge, tally, now, rolls),
            (Ask::Confirm, _) => self.charge(trial, Charge::Proven),
            (Ask::Locate(_), charge) => {
                let is_warning = charge.is_some_and(|charge| charge != Charge::Proven);
                let ranks = if charge.is_some() { trial.ranks.clone() } else { tally.kept };
                self.put(trial, Ask::Describe { is_warning, is_status: charge.is_none() }, ranks)
            }
            (Ask::Describe { .. }, None) => {
                self.wants_status = false;
                Some(Act::Status(words::status(&trial.ranks, &tally, &rolls())))
            }
            (Ask::Describe { .. }, Some(charge)) => {
                self.stir(now);
                let report = words::verdict(charge, &trial.ranks, &tally, &rolls());
                Some(if charge == Charge::Proven { Act::End(trial.ranks, report) } else { Act::Warn(report) })
            }
        }
    }

    /// Goes on from the knot of one charge, which may be empty.
    fn weigh(
        &mut self,
        trial: Trial,
        charge: Charge,
        tally: Tally,
        now: Instant,
        rolls: impl Fn() -> Vec<Roll>,
    ) -> Option<Act> {
        let Tally { kept: knot, in_flight, is_news, is_old, remaining, .. } = tally;
        let is_everyone = |Roll { job, size, ended }: Roll| {
            let running = (size as usize - ended.count())
                .min(remaining.get(&job).map_or(usize::MAX, |&it| it as usize));
            knot.within(job).map(|run| run.len()).sum::<usize>() >= running
        };
        let is_found = !knot.is_empty() && (is_news || charge == Charge::Proven);
        match charge {
            Charge::Rumoured if knot.is_empty() => None,
            Charge::Rumoured => self.put(Trial { rumoured: knot.clone(), ..trial }, Ask::Confirm, knot),
            Charge::Imminent if knot.includes(&trial.revocable) => None,
            Charge::Imminent => {
                let revocable = trial.revocable.clone();
                self.pronounce(trial, Charge::Revocable, revocable)
            }
            // The frame's receiver may go on without a word, and leave others deadlocked.
            _ if is_found && in_flight != 0 => {
                self.stir(now);
                None
            }
            Charge::Revocable if is_found && !is_old => {
                self.charge(Trial { revocable: knot, ..trial }, Charge::Imminent)
            }
            _ if is_found && (charge != Charge::Suspected || rolls().into_iter().all(is_everyone)) => {
                self.pronounce(trial, charge, knot)
            }
            Charge::Proven => self.charge(trial, Charge::Suspected),
            Charge::Suspected => self.charge(trial, Charge::Tolerated),
            Charge::Tolerated => self.charge(trial, Charge::Revocable),
            Charge::Revocable => None,
        }
    }

    fn pronounce(&mut self, trial: Trial, charge: Charge, knot: Ranks) -> Option<Act> {
        let limit = if knot.count() <= LOCATING_FEW.0 { LOCATING_FEW.1 } else { LOCATING };
        self.put(Trial { charge: Some(charge), ..trial }, Ask::Locate(limit), knot)
    }
}
