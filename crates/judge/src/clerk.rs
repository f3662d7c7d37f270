//! One host's part: it keeps its ranks' reports, and answers for them and for the hosts beneath it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use crate::message::{Ask, Charge, Question, Reply, Tally, Word};
use crate::ranks::{Process, Ranks};
use crate::sieve;
use crate::waiting::{LOCATE, Patience, Prospect, Waiting};

/// A child must answer so much sooner than its parent.
const HEAD_START: Duration = Duration::from_millis(250);
/// Ranks that have only just begun to wait get this long to answer an inquiry too.
const SHORTEST_INQUIRY: Duration = Duration::from_millis(20);
/// How long ranks get to confirm their reports: at first, and once some have been late again and again.
pub const CONFIRMING: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(3));

/// What the clerk's owner must do.
#[derive(Debug)]
pub enum Errand {
    /// Asks this host's waiting ranks to report, with this number. [`Clerk::house`] must be called too.
    Inquire(u32),
    /// For the clerk of a child.
    Down(u32, Question),
    /// For the parent's clerk, or at the root for the judge.
    Up(Reply),
}

struct Heard {
    waiting: Waiting,
    /// The last trial that has counted this spell of waiting before its inquiry.
    counted_in: Option<u64>,
    /// It has not answered an inquiry, and so has probably gone on.
    is_silent: bool,
    is_warned_of: bool,
}

/// The question that is being answered.
struct Pending {
    question: Question,
    asked: Instant,
    tally: Tally,
    children: BTreeSet<u32>,
    /// The ranks that have yet to answer an inquiry, and how long they are waited for at least and at most.
    ranks: BTreeSet<Process>,
    inquiry_time: Option<(Duration, Duration)>,
}

pub struct Clerk {
    host: String,
    pids: Vec<(Process, u32)>,
    heard: BTreeMap<Process, Heard>,
    /// Whether each is silent. It is then not asked until it speaks.
    children: BTreeMap<u32, bool>,
    pending: Option<Pending>,
    questions: u32,
    inquiry: u32,
    /// The last trial that has had reports confirmed, and by which inquiry.
    confirmation: Option<(u64, u32)>,
    confirming: Duration,
    has_stirred: bool,
    errands: VecDeque<Errand>,
}

impl Clerk {
    /// `inquiry` is the last that this host's ranks have had.
    pub fn new(inquiry: u32) -> Self {
        let (heard, children, pending, confirmation, errands) = Default::default();
        let confirming = CONFIRMING.0;
        Self {
            host: String::new(),
            pids: Vec::new(),
            heard,
            children,
            pending,
            questions: 0,
            inquiry,
            confirmation,
            confirming,
            has_stirred: false,
            errands,
        }
    }

    /// Takes this host's name, and the ids of its ranks' living processes.
    pub fn house(&mut self, host: String, pids: Vec<(Process, u32)>) {
        (self.host, self.pids) = (host, pids);
    }

    /// Takes the report of one of this host's ranks.
    pub fn hear(&mut self, mut waiting: Waiting) {
        if let Some(pending) = self.pending.as_mut().filter(|_| waiting.inquiry == self.inquiry) {
            pending.ranks.remove(&waiting.process);
        }
        let earlier = self.heard.remove(&waiting.process).filter(|it| it.waiting.spell == waiting.spell);
        // A thread that has since ended may have freed another rank, so all must be asked again.
        let unchanged = earlier.as_ref().filter(|it| it.waiting.prospect == waiting.prospect);
        if unchanged.is_some_and(|it| it.is_silent) {
            self.confirming = CONFIRMING.1.min(2 * self.confirming);
        }
        let is_known = unchanged.is_some_and(|it| !it.is_silent && it.waiting.patience == waiting.patience);
        (!is_known && is_rumoured(&waiting)).then(|| self.stir());
        let counted_in = unchanged.and_then(|it| it.counted_in);
        let is_warned_of = earlier.as_ref().is_some_and(|it| it.is_warned_of);
        // Only the answer to an inquiry has the line.
        let same_call = earlier.filter(|it| it.waiting.call == waiting.call);
        waiting.place = waiting.place.or_else(|| same_call?.waiting.place);
        self.heard.insert(waiting.process, Heard { waiting, counted_in, is_silent: false, is_warned_of });
    }

    /// For a rank of this host that has ended.
    pub fn forget(&mut self, process: Process) {
        self.heard.remove(&process);
        self.pending.iter_mut().for_each(|pending| _ = pending.ranks.remove(&process));
    }

    pub fn set_children(&mut self, children: impl Iterator<Item = u32>) {
        self.children = children.map(|child| (child, self.children.get(&child) == Some(&true))).collect();
        if let Some(pending) = &mut self.pending {
            pending.children.retain(|child| self.children.contains_key(child));
        }
    }

    /// For a clerk that has a new parent, which knows nothing of what it has heard.
    pub fn introduce(&mut self) {
        (self.pending, self.has_stirred) = (None, false);
        self.stir();
    }

    fn stir(&mut self) {
        if !std::mem::replace(&mut self.has_stirred, true) {
            self.errands.push_back(Errand::Up(Reply(Word::Stirred)));
        }
    }

    pub fn hear_child(&mut self, child: u32, Reply(word): Reply) {
        let was_silent = self.children.get_mut(&child).is_some_and(std::mem::take);
        (was_silent || matches!(word, Word::Stirred)).then(|| self.stir());
        if let (Word::Answer(number, tally), Some(pending)) = (word, &mut self.pending)
            && number == self.questions
            && pending.children.remove(&child)
        {
            pending.tally.merge(*tally);
        }
    }

    /// Takes a question from above, in place of any that is still open.
    pub fn ask(&mut self, question: Question, now: Instant) {
        self.questions = self.questions.wrapping_add(1);
        let children: BTreeSet<_> =
            self.children.iter().filter(|(_, silent)| !**silent).map(|it| *it.0).collect();
        for &child in &children {
            let (number, within) = (self.questions, question.within.saturating_sub(HEAD_START));
            self.errands.push_back(Errand::Down(child, Question { number, within, ..question.clone() }));
        }
        let is_open = question.ranks == Ranks::all();
        let inquiry_time = match question.ask {
            Ask::Confirm => Some((SHORTEST_INQUIRY, self.confirming)),
            // Ranks that have never reported may be waiting too.
            Ask::Locate(limit) => Some((if is_open { limit } else { Duration::ZERO }, limit)),
            _ => None,
        };
        self.has_stirred &= !(is_open && matches!(question.ask, Ask::Sift { charge: Charge::Rumoured, .. }));
        let mut ranks = BTreeSet::new();
        if inquiry_time.is_some() {
            let is_confirmation = matches!(question.ask, Ask::Confirm);
            self.inquiry = (self.inquiry | LOCATE).wrapping_add(1) | if is_confirmation { 0 } else { LOCATE };
            self.confirmation = is_confirmation.then_some((question.trial, self.inquiry));
            self.errands.push_back(Errand::Inquire(self.inquiry));
            ranks.extend(self.heard.keys().filter(|&&process| question.ranks.contains(process)));
        }
        self.pending =
            Some(Pending { question, asked: now, tally: Tally::default(), children, ranks, inquiry_time });
    }

    /// When [`Self::poll`] must be called, if nothing comes before.
    pub fn deadline(&self) -> Option<Instant> {
        let Pending { question, asked, children, ranks, inquiry_time, .. } = self.pending.as_ref()?;
        let (least, most) = inquiry_time.unwrap_or_default();
        let own = if ranks.is_empty() { least } else { most };
        Some(*asked + if children.is_empty() { own } else { own.max(question.within) })
    }

    pub fn poll(&mut self, now: Instant) -> Option<Errand> {
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            self.pending.take().into_iter().for_each(|pending| self.answer(pending));
        }
        self.errands.pop_front()
    }

    fn answer(&mut self, Pending { question, mut tally, children, ranks, .. }: Pending) {
        self.children.extend(children.into_iter().map(|child| (child, true)));
        let in_question = self.heard.values_mut().filter(|it| question.ranks.contains(it.waiting.process));
        match question.ask {
            Ask::Sift { charge, room } => self.sift(&question, charge, room as usize, &mut tally),
            Ask::Confirm => in_question.for_each(|it| it.is_silent |= ranks.contains(&it.waiting.process)),
            Ask::Locate(_) => {
                let answers = in_question.filter(|it| it.waiting.inquiry == self.inquiry);
                answers.for_each(|it| tally.kept.insert(it.waiting.process.span()));
            }
            Ask::Describe { is_warning, is_status } => {
                is_status.then(|| tally.census.add_host(&self.host, &self.pids, &question.ranks));
                for Heard { waiting, is_warned_of, .. } in in_question {
                    *is_warned_of |= is_warning;
                    tally.has_other_threads |= waiting.prospect == Prospect::OtherThreads;
                    tally.has_tests |= waiting.prospect == Prospect::Testing;
                    tally.lines.add(waiting);
                    tally.successors.add(waiting.process, &waiting.wakers, &question.ranks);
                }
                tally.lines.trim();
                tally.successors.trim();
            }
        }
        self.errands.push_back(Errand::Up(Reply(Word::Answer(question.number, tally.into()))));
    }

    fn sift(&mut self, question: &Question, charge: Charge, room: usize, tally: &mut Tally) {
        let (suspects, trial) = (&question.ranks, question.trial);
        // With all in question, none can be freed by another.
        let is_census = *suspects == Ranks::all();
        for heard in self.heard.values_mut().filter(|it| suspects.contains(it.waiting.process)) {
            let has_answered = self.confirmation == Some((trial, heard.waiting.inquiry));
            let (waiting, process) = (&heard.waiting, heard.waiting.process);
            let mut wakers = waiting.wakers.clone();
            matches!(charge, Charge::Proven | Charge::Imminent).then(|| wakers.add(&waiting.revokers));
            if !heard.fits(charge, has_answered, trial) || !suspects.includes(&wakers) {
                (!is_census).then(|| tally.freed.insert(process.span()));
                continue;
            }
            heard.counted_in = if charge == Charge::Rumoured { Some(trial) } else { heard.counted_in };
            tally.kept.insert(process.span());
            tally.hints.extend(sieve::hints_of(process, &wakers).filter(|_| !is_census));
            for traffic in waiting.traffic.iter().filter(|it| suspects.contains(it.with)) {
                tally.in_flight = tally.in_flight.wrapping_add(traffic.sent).wrapping_sub(traffic.received);
            }
            tally.is_news |= !heard.is_warned_of;
            tally.is_old |= waiting.patience == Patience::Long;
            tally.note_remaining(process.job, waiting.remaining);
        }
        tally.freed.add(&sieve::follow(&tally.hints, suspects.without(&tally.freed)));
        tally.kept = tally.kept.without(&tally.freed);
        let hints = std::mem::take(&mut tally.hints);
        tally.hints = sieve::summarise(hints, &suspects.without(&tally.freed), &tally.kept, room);
    }
}

fn is_rumoured(waiting: &Waiting) -> bool {
    waiting.prospect != Prospect::Open && waiting.patience >= Patience::Awhile
}

impl Heard {
    fn fits(&self, charge: Charge, has_answered: bool, trial: u64) -> bool {
        let Waiting { prospect, patience, .. } = self.waiting;
        let is_confirmed = has_answered && self.counted_in == Some(trial) && is_rumoured(&self.waiting);
        match charge {
            Charge::Rumoured => !self.is_silent && is_rumoured(&self.waiting),
            Charge::Proven | Charge::Revocable => is_confirmed && prospect == Prospect::Nothing,
            Charge::Suspected => is_confirmed && patience == Patience::Long,
            Charge::Tolerated => is_confirmed && prospect == Prospect::Tolerated,
            Charge::Imminent => has_answered,
        }
    }
}
