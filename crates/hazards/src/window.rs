//! What the C interface tells of each call on a window, once the call has succeeded.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use callers::Place;
use datatype::Datatype;
use engine::check::Mistake;
use engine::{Comm, Result};

use crate::fit::Tenure;
use crate::footprint::Footprint;
use crate::loans::Loan;
use crate::report::report;
use crate::windows::access::{Assertions, Effect, Lock};
use crate::windows::ledger::{Clock, Ledger, Operation, Post};
use crate::windows::review::review;
use crate::windows::stores::WATCHED;
use crate::windows::timeline::{HAS_WINDOWS, Timeline, step, timeline, touch};

/// Beyond so many pending operations on one target, buffers are not followed.
const MOST_LOANS: usize = 16_384;
/// A review takes several collectives, so after so many fences only one in so many has it.
const FENCES_REVIEWED: u64 = 100;
/// Reading the bytes that a write replaces takes a round trip, so only a process's first short writes do it.
static VALUES_LEFT: AtomicIsize = AtomicIsize::new(1000);
const LONGEST_VALUES: usize = 4096;

/// The target's side of a put, a get or an accumulate.
pub struct Transfer<'a> {
    pub call: &'static str,
    pub rank: u32,
    /// In bytes; an address in a dynamic window.
    pub offset: usize,
    pub count: usize,
    pub datatype: &'a Datatype,
    pub writes: bool,
    pub fetches: bool,
    pub is_atomic: bool,
    pub is_requested: bool,
}

impl Transfer<'_> {
    /// Whether to give [`Window::transfer`] the bytes before and after, which show a store that this overwrites.
    pub fn wants_values(&self) -> bool {
        let is_short = (1..=LONGEST_VALUES).contains(&(self.count * self.datatype.size()));
        (self.writes && is_short && self.datatype.is_contiguous() && self.offset < WATCHED)
            && VALUES_LEFT.fetch_sub(1, Relaxed) > 0
    }
}

pub struct Window {
    number: u64,
    fences: AtomicU64,
    /// By target, those of the pending operations.
    loans: Mutex<BTreeMap<u32, Vec<Arc<Loan>>>>,
    /// Held while loans end, so that no thread's flush returns before its data is there.
    ending: Mutex<()>,
}

/// Stores cannot be told from the writes that come through another window.
fn overlay(timeline: &mut Timeline, memory: &Range<usize>) -> bool {
    let ledgers = timeline.ledgers.values_mut();
    let under = ledgers.filter(|it| it.part.start < memory.end && memory.start < it.part.end);
    under.map(|ledger| ledger.watch.end()).count() > 0
}

impl Window {
    /// `part` is this rank's memory, which `is_given` by the program or else allocated.
    pub fn new(comm: &Comm, part: Range<usize>, is_given: bool) -> Self {
        let tenure = (is_given && !part.is_empty()).then(|| Tenure::new(part.clone()));
        let mut timeline = step();
        timeline.clock.converse();
        let mut ledger = Ledger::new(comm.group().clone(), comm.rank(), part.clone(), &timeline.clock);
        ledger.tenure = tenure;
        overlay(&mut timeline, &part).then(|| ledger.watch.end());
        let (number, (loans, ending)) = (timeline.clock.now, Default::default());
        timeline.ledgers.insert(number, ledger);
        HAS_WINDOWS.store(true, Relaxed);
        Self { number, fences: 0.into(), loans, ending }
    }

    /// Takes a step.
    fn note<T>(&self, work: impl FnOnce(&mut Ledger, &mut Clock) -> T) -> T {
        let Timeline { clock, ledgers, .. } = &mut *step();
        work(ledgers.get_mut(&self.number).expect("it lives as long as the window"), clock)
    }

    /// For a call that synchronises the window.
    fn synchronise(&self, call: &'static str, no_store: bool, work: impl FnOnce(&mut Ledger, &mut Clock)) {
        self.note(|ledger, clock| {
            let since = ledger.synchronised.replace(clock.now).filter(|_| no_store && !ledger.is_full());
            ledger.period.storeless.extend(since.map(|since| (call, since..clock.now)));
            work(ledger, clock);
        });
    }

    /// Before a call in which others' writes land. They could hide a store, and would wreck memory that has gone.
    pub fn expose(&self, call: &str) {
        let loss = self.note(|ledger, _| ledger.loss.take());
        loss.inspect(|(_, fate)| {
            report(Mistake::BufferFreed, format!("{call} exposes a window whose memory {fate}"))
        });
    }

    pub fn attach(&self, memory: &Range<usize>) {
        overlay(&mut timeline(), memory);
    }

    /// For a rank that has learnt where another's part is mapped.
    pub fn store_afar(&self) {
        self.note(|ledger, _| ledger.is_storing_afar = true);
    }

    /// Before the window is freed. Giving up its memory a little early is widespread, and harmless by itself.
    pub fn check_last(&self, call: &str) {
        let mut timeline = timeline();
        let Timeline { clock, ledgers, .. } = &mut *timeline;
        let ledger = ledgers.get_mut(&self.number).expect("it lives as long as the window");
        // The step that this belongs to has yet to be taken, since taking it allocates.
        ledger.check_tenure(&Clock { now: clock.now + 1, ..*clock }, true);
        let loss = ledger.loss;
        drop(timeline);
        loss.inspect(|(_, fate)| {
            report(Mistake::WindowOutlives, format!("{call} is called on a window whose memory {fate}"))
        });
    }

    pub fn has_room_for_loan(&self, rank: u32) -> bool {
        self.loans.lock().unwrap().get(&rank).is_none_or(|loans| loans.len() < MOST_LOANS)
    }

    /// For an operation that has started. It keeps `loan` until the operation is completed.
    pub fn transfer(&self, transfer: &Transfer<'_>, values: Option<(Vec<u8>, Vec<u8>)>, loan: &Arc<Loan>) {
        let &Transfer { call, rank, offset, count, datatype, writes, fetches, is_atomic, is_requested } =
            transfer;
        if loan.is_pending() {
            let mut all = self.loans.lock().unwrap();
            let loans = all.entry(rank).or_default();
            // Those of requests end with no flush.
            (loans.len() == loans.capacity()).then(|| loans.retain(|loan| !loan.has_ended()));
            loans.push(loan.clone());
        }
        let Some(bytes) = Footprint::new(datatype.strides(offset, 0, count * datatype.size())) else {
            return;
        };
        if writes && bytes.overlaps_itself() {
            report(Mistake::BufferOverlap, format!("the target's datatype of {call} overlaps itself"));
        }
        let atomic = datatype.primitive().filter(|_| is_atomic).map(|primitive| {
            // Types that are stored alike, such as MPI_INT and MPI_INT32_T, count as one.
            let stored = primitive.representation();
            (stored as u32) << 8 | (bytes.hull().start % stored.size().max(1)) as u32
        });
        let digest = loan.digest().filter(|_| writes && !is_atomic);
        let effect = Effect { writes, atomic: atomic.or(is_atomic.then_some(0)) };
        let (site, operation) = (
            (call, Place::here()),
            Operation { target: rank, effect, bytes, values, digest, fetches, is_requested },
        );
        self.note(|ledger, clock| ledger.note_operation(clock, site, operation));
        touch(call, loan.footprints());
    }

    /// Before `call` completes the operations on `ranks`: ends their loans, after a local `flush` if any fetch.
    pub fn end_loans(&self, call: &str, ranks: Range<u32>, flush: impl FnOnce() -> Result<()>) -> Result<()> {
        let _alone = self.ending.lock().unwrap();
        let loans: Vec<_> =
            self.loans.lock().unwrap().range_mut(ranks).flat_map(|(_, it)| it.drain(..)).collect();
        let flushed = if loans.iter().any(|loan| loan.has_doubles()) { flush() } else { Ok(()) };
        loans.iter().for_each(|loan| loan.end(call, 0));
        flushed
    }

    /// `rank` is `None` for all, and `lock` with `MPI_MODE_NOCHECK`.
    pub fn lock(&self, rank: Option<u32>, lock: Option<Lock>) {
        self.synchronise("", false, |ledger, clock| {
            ledger.locks.insert(rank, (lock, clock.now));
            (lock == Some(Lock::Exclusive)).then(|| clock.locked_exclusively = clock.now);
        });
    }

    pub fn unlock(&self, rank: Option<u32>) {
        self.synchronise("", false, |ledger, clock| {
            if let Some((Some(lock), taken)) = ledger.locks.remove(&rank) {
                (clock.showed > taken).then(|| clock.handed_over = clock.now);
                (lock == Lock::Exclusive).then(|| clock.locked_exclusively = clock.now);
            }
            complete(ledger, clock, rank, true);
        });
    }

    pub fn flush(&self, rank: Option<u32>, remotely: bool) {
        self.synchronise("", false, |ledger, clock| complete(ledger, clock, rank, remotely));
    }

    pub fn sync(&self) {
        self.synchronise("", false, |_, clock| (clock.looked, clock.showed) = (clock.now, clock.now));
    }

    pub fn post(&self, origins: Vec<u32>, assertions: Assertions) {
        self.synchronise("MPI_Win_post", assertions.no_store, |ledger, clock| {
            ledger.note_post(Post { origins, assertions });
            clock.say();
        });
    }

    pub fn start(&self, targets: &[u32], no_check: bool) {
        self.synchronise("", false, |ledger, clock| {
            ledger.note_start(targets, no_check);
            clock.heard = clock.now;
        });
    }

    pub fn complete(&self) {
        self.synchronise("", false, |ledger, clock| {
            ledger.is_started = false;
            ledger.complete(clock, 0..u32::MAX, true);
            clock.say();
        });
    }

    pub fn wait(&self) {
        self.synchronise("", false, |ledger, clock| (ledger.is_posted, clock.heard) = (false, clock.now));
    }

    /// Collective, once all operations on the window are complete. Only a fence has `assertions`.
    pub fn review(&self, call: &'static str, comm: &Comm, assertions: Option<Assertions>) {
        let fences = self.fences.fetch_add(1, Relaxed);
        let is_due =
            assertions.is_none() || fences < FENCES_REVIEWED || fences.is_multiple_of(FENCES_REVIEWED);
        let assertions = assertions.unwrap_or_default();
        self.synchronise(call, assertions.no_store, |_, _| {});
        let mut timeline = timeline();
        let Timeline { clock, ledgers, is_threaded, .. } = &mut *timeline;
        let ledger = ledgers.get_mut(&self.number).expect("it lives as long as the window");
        let ((period, letters), watch) =
            (ledger.close(clock, assertions, *is_threaded), ledger.watch.restart());
        // To other windows, a fence is a message like any other.
        clock.converse();
        drop(timeline);
        // Where ranks may die, some could fail here while others go on.
        if is_due && !comm.engine().job().survive {
            let _ = review(call, comm, &period, &letters, &watch);
        }
    }
}

fn complete(ledger: &mut Ledger, clock: &mut Clock, rank: Option<u32>, remotely: bool) {
    ledger.complete(clock, rank.map_or(0..u32::MAX, |rank| rank..rank.saturating_add(1)), remotely);
    clock.showed = clock.now;
    // A program polls its own part between such calls.
    rank.is_none_or(|rank| rank == ledger.rank).then(|| clock.looked = clock.now);
}

impl Drop for Window {
    fn drop(&mut self) {
        let ledgers = &mut timeline().ledgers;
        ledgers.remove(&self.number);
        HAS_WINDOWS.store(!ledgers.is_empty(), Relaxed);
    }
}
