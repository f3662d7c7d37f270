//! What one rank notes about a window from one fence to the next.

use std::collections::BTreeMap;
use std::ops::Range;

use callers::Place;
use engine::Group;
use rustc_hash::FxHashMap;

use super::access::{Access, Assertions, Conduct, Effect, Epoch, Letter, Lock, Moment};
use super::stores::Watch;
use crate::fit::Tenure;
use crate::footprint::Footprint;

/// Between two fences, only the first of each are noted.
const MOST_ACCESSES: usize = 16_384;
const MOST_EPOCHS: usize = 4096;
/// The steps at which it is checked that a window still has its memory, besides the last.
const TENURE_CHECKS: usize = 64;

/// The steps at which this process last did what may order accesses.
#[derive(Default, Clone, Copy)]
pub struct Clock {
    pub now: u64,
    /// By a message.
    pub said: u64,
    pub heard: u64,
    /// By a write in a passive epoch, or by reading what one may have written.
    pub signalled: u64,
    pub looked: u64,
    /// When it had learnt what it last relayed.
    pub relayed_from: u64,
    /// Anything by which others may learn that it holds a lock.
    pub showed: u64,
    pub handed_over: u64,
    pub locked_exclusively: u64,
}

impl Clock {
    pub fn say(&mut self) {
        (self.said, self.showed) = (self.now, self.now);
        self.relayed_from = self.relayed_from.max(self.looked);
    }

    pub fn converse(&mut self) {
        self.say();
        self.heard = self.now;
    }

    pub fn signal(&mut self) {
        self.signalled = self.now;
        self.relayed_from = self.looked.max(self.heard);
    }
}

pub struct Post {
    pub origins: Vec<u32>,
    pub assertions: Assertions,
}

/// The time between two calls in which this rank's part has changed.
pub struct Change {
    pub start: Moment,
    pub end: Moment,
    pub epoch: Epoch,
    pub lock: Option<Lock>,
}

/// All that is forgotten at a fence.
#[derive(Default)]
pub struct Period {
    /// Each with its target.
    pub accesses: Vec<(u32, Access)>,
    pub sites: Vec<(&'static str, Place)>,
    site_numbers: FxHashMap<(&'static str, Place), u32>,
    pub changes: Vec<Change>,
    pub posts: Vec<Post>,
    post_count: u32,
    starts: FxHashMap<u32, (u32, Vec<bool>)>,
    /// Each call with `MPI_MODE_NOSTORE`, and the steps that it speaks for.
    pub storeless: Vec<(&'static str, Range<u64>)>,
    /// Those of the fence that has begun it.
    pub assertions: Assertions,
    pub has_operations: bool,
    /// The ledger's, once this is closed.
    pub loss: Option<(Moment, &'static str)>,
    /// In a window's first, the step that has made the window.
    pub made_at: Option<u64>,
    /// What goes to every rank.
    circular: Letter,
    /// By target, the accesses that a local flush completes, and the others.
    pending: BTreeMap<u32, [Vec<usize>; 2]>,
    /// The accesses and the changes that have ended in this phase.
    ended: Vec<usize>,
    first_change: usize,
}

pub struct Ledger {
    pub group: Group,
    pub rank: u32,
    pub part: Range<usize>,
    pub watch: Watch,
    /// Of memory that the program has given, until that is seen to have ended.
    pub tenure: Option<Tenure>,
    tenure_checks: usize,
    /// When it was, and words for how.
    pub loss: Option<(Moment, &'static str)>,
    /// This rank may store into others' parts.
    pub is_storing_afar: bool,
    pub period: Period,
    phase: u64,
    phase_start: u64,
    /// The step of the last call that synchronised the window.
    pub synchronised: Option<u64>,
    /// By rank, or for all: the lock, unless `MPI_MODE_NOCHECK` waives it, and when it was taken.
    pub locks: FxHashMap<Option<u32>, (Option<Lock>, u64)>,
    pub is_started: bool,
    pub is_posted: bool,
}

impl Ledger {
    pub fn new(group: Group, rank: u32, part: Range<usize>, clock: &Clock) -> Self {
        let (period, locks) = (Period { made_at: Some(clock.now), ..Period::default() }, Default::default());
        Self {
            group,
            rank,
            watch: Watch::new(&part),
            part,
            tenure: None,
            tenure_checks: 0,
            loss: None,
            is_storing_afar: false,
            period,
            phase: 0,
            phase_start: clock.now,
            synchronised: None,
            locks,
            is_started: false,
            is_posted: false,
        }
    }

    fn start(&self, clock: &Clock) -> Moment {
        let [by_message, by_memory] = [clock.heard, clock.looked].map(|step| step > self.phase_start);
        Moment { phase: self.phase, step: clock.now, by_message, by_memory }
    }

    /// What has been told of it is filled in when the phase ends.
    fn end(&self, step: u64) -> Moment {
        Moment { phase: self.phase, step, ..Moment::default() }
    }

    fn lock_on(&self, rank: u32) -> Option<Option<Lock>> {
        self.locks.get(&Some(rank)).or(self.locks.get(&None)).map(|(lock, _)| *lock)
    }

    fn own_epoch(&self) -> Epoch {
        if self.is_posted { Epoch::Exposure(self.period.post_count - 1) } else { Epoch::Passive }
    }

    pub fn check_tenure(&mut self, clock: &Clock, is_last: bool) {
        self.tenure_checks += 1;
        let due = self.tenure.as_ref().filter(|_| is_last || self.tenure_checks <= TENURE_CHECKS);
        if let Some(fate) = due.and_then(Tenure::end) {
            (self.tenure, self.loss) = (None, Some((self.start(clock), fate)));
        }
    }

    /// At each step, before anything else is noted of it.
    pub fn look(&mut self, clock: &Clock) {
        self.check_tenure(clock, false);
        if self.watch.look() {
            // The store lies between two steps, so it is taken to start with the second and to end with the first.
            let (start, end) = (self.start(clock), self.end(clock.now - 1));
            let change =
                Change { start, end, epoch: self.own_epoch(), lock: self.lock_on(self.rank).flatten() };
            self.period.changes.push(change);
        }
    }

    pub fn is_full(&self) -> bool {
        self.period.accesses.len() >= MOST_ACCESSES
    }

    /// Notes an access that starts now, unless there are too many.
    fn note(
        &mut self,
        clock: &Clock,
        site: (&'static str, Place),
        target: u32,
        effect: Effect,
        bytes: Footprint,
    ) -> Option<usize> {
        (!self.is_full()).then_some(())?;
        let (start, end, epoch, lock) =
            (self.start(clock), self.end(clock.now), self.own_epoch(), self.lock_on(target).flatten());
        let Period { accesses, sites, site_numbers, .. } = &mut self.period;
        let site = *site_numbers.entry(site).or_insert_with(|| {
            sites.push(site);
            sites.len() as u32 - 1
        });
        accesses.push((
            target,
            Access {
                site: Some(site),
                is_local: true,
                effect,
                bytes,
                epoch,
                lock,
                start,
                end,
                values: None,
                digest: None,
            },
        ));
        Some(accesses.len() - 1)
    }

    /// For a call's buffer in this rank's part.
    pub fn note_buffer(
        &mut self,
        clock: &Clock,
        site: (&'static str, Place),
        writes: bool,
        bytes: Footprint,
    ) {
        if let Some(at) = self.note(clock, site, self.rank, Effect { writes, atomic: None }, bytes) {
            // A message may itself tell that its buffer has been used.
            self.period.accesses[at].1.end.by_message = clock.said == clock.now;
            self.period.ended.push(at);
        }
    }

    pub fn note_operation(&mut self, clock: &mut Clock, site: (&'static str, Place), operation: Operation) {
        let Operation { target, effect, bytes, values, digest, fetches, is_requested } = operation;
        let epoch = match self.period.starts.get(&target) {
            _ if self.lock_on(target).is_some() => Epoch::Passive,
            Some((count, _)) if self.is_started => Epoch::Exposure(count - 1),
            _ => Epoch::Fence,
        };
        self.period.has_operations |= epoch == Epoch::Fence;
        (epoch == Epoch::Passive && effect.writes).then(|| clock.signal());
        match self.note(clock, site, target, effect, bytes) {
            Some(at) => {
                let access = &mut self.period.accesses[at].1;
                (access.is_local, access.epoch, access.values, access.digest) =
                    (false, epoch, values, digest);
                if fetches && is_requested {
                    self.period.ended.push(at);
                } else {
                    access.end = Moment { phase: u64::MAX, step: u64::MAX, ..access.end };
                    self.period.pending.entry(target).or_default()[usize::from(!fetches)].push(at);
                }
            }
            None => self.period.circular.is_incomplete |= effect.writes,
        }
        // The end of such a fetch is not followed, so it counts at once.
        if fetches && epoch == Epoch::Passive && (is_requested || self.is_full()) {
            clock.looked = clock.now;
        }
    }

    /// Completes the operations on some ranks, at the origin or at the targets too.
    pub fn complete(&mut self, clock: &mut Clock, ranks: Range<u32>, remotely: bool) {
        let end = self.end(clock.now);
        let Period { accesses, pending, ended, .. } = &mut self.period;
        for [fetches, others] in pending.range_mut(ranks).map(|(_, lists)| lists) {
            if fetches.iter().any(|&at| accesses[at].1.epoch == Epoch::Passive) {
                clock.looked = clock.now;
            }
            for at in fetches.drain(..).chain(others.drain(..if remotely { others.len() } else { 0 })) {
                accesses[at].1.end = end;
                ended.push(at);
            }
        }
    }

    pub fn note_post(&mut self, post: Post) {
        self.is_posted = true;
        self.period.post_count += 1;
        self.period.posts.extend((self.period.posts.len() < MOST_EPOCHS).then_some(post));
    }

    pub fn note_start(&mut self, targets: &[u32], no_check: bool) {
        self.is_started = true;
        for &target in targets {
            let (count, listed) = self.period.starts.entry(target).or_default();
            *count += 1;
            listed.extend((listed.len() < MOST_EPOCHS).then_some(no_check));
        }
    }

    pub fn end_phase(&mut self, clock: &Clock) {
        let Period { accesses, changes, ended, first_change, circular, .. } = &mut self.period;
        let tell = |end: &mut Moment| {
            end.by_message |= clock.said > end.step;
            end.by_memory = clock.signalled > end.step;
        };
        ended.drain(..).for_each(|at| tell(&mut accesses[at].1.end));
        changes[*first_change..].iter_mut().for_each(|change| tell(&mut change.end));
        *first_change = changes.len();
        let [relays, hands_over, locks_exclusively] =
            [clock.relayed_from, clock.handed_over, clock.locked_exclusively]
                .map(|step| step > self.phase_start);
        let conduct = Conduct { relays, hands_over, locks_exclusively };
        if circular.conduct.len() == MOST_EPOCHS {
            circular.unlisted_from.get_or_insert(self.phase);
        } else if conduct != Conduct::default() {
            circular.conduct.push((self.phase, conduct));
        }
        (self.phase, self.phase_start) = (self.phase + 1, clock.now);
    }

    /// Ends the period, and gives it with a letter for each rank.
    pub fn close(
        &mut self,
        clock: &Clock,
        assertions: Assertions,
        is_threaded: bool,
    ) -> (Period, Vec<Letter>) {
        self.end_phase(clock);
        self.phase = 0;
        let mut period = std::mem::replace(&mut self.period, Period { assertions, ..Period::default() });
        period.loss = self.loss;
        self.loss.iter_mut().for_each(|(since, _)| *since = Moment::default());
        let is_incomplete = period.circular.is_incomplete || self.is_storing_afar;
        let circular =
            Letter { assertions, is_threaded, is_incomplete, ..std::mem::take(&mut period.circular) };
        let mut letters = vec![circular; self.group.size() as usize];
        period.accesses.drain(..).for_each(|(target, access)| letters[target as usize].accesses.push(access));
        period.starts.drain().for_each(|(target, (_, listed))| letters[target as usize].starts = listed);
        (period, letters)
    }
}

/// A put, a get or an accumulate.
pub struct Operation {
    pub target: u32,
    pub effect: Effect,
    pub bytes: Footprint,
    pub values: Option<(Vec<u8>, Vec<u8>)>,
    pub digest: Option<u64>,
    pub fetches: bool,
    pub is_requested: bool,
}
