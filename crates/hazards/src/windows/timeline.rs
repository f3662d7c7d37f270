//! This process's steps, as all its windows see them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard};

use callers::Place;
use engine::{Comm, Likeness};

use super::ledger::{Clock, Ledger};
use crate::footprint::Footprint;

#[derive(Default)]
pub struct Timeline {
    pub clock: Clock,
    /// By a number that is never used again.
    pub ledgers: BTreeMap<u64, Ledger>,
    first_thread: Option<libc::pthread_t>,
    pub is_threaded: bool,
}

/// Until this is set, no step needs to be noted.
pub static HAS_WINDOWS: AtomicBool = AtomicBool::new(false);

/// Whether this process has windows, and so must be told of every call that communicates.
pub fn exist() -> bool {
    HAS_WINDOWS.load(Relaxed)
}

pub fn timeline() -> MutexGuard<'static, Timeline> {
    static TIMELINE: LazyLock<Mutex<Timeline>> = LazyLock::new(Mutex::default);
    TIMELINE.lock().unwrap()
}

/// Begins a step.
pub fn step() -> MutexGuard<'static, Timeline> {
    let mut guard = timeline();
    let Timeline { clock, ledgers, first_thread, is_threaded } = &mut *guard;
    // SAFETY: the call has no preconditions.
    let thread = unsafe { libc::pthread_self() };
    *is_threaded |= *first_thread.get_or_insert(thread) != thread;
    clock.now += 1;
    ledgers.values_mut().for_each(|ledger| ledger.look(clock));
    guard
}

/// For any call that may send or receive something, before it does.
pub fn converse() {
    if exist() {
        step().clock.converse();
    }
}

/// For a blocking collective, which in check mode no rank leaves before all have come.
pub fn meet(comm: &Comm) {
    if !exist() {
        return;
    }
    let Timeline { clock, ledgers, .. } = &mut *step();
    let (group, mut is_talk) = (comm.group(), false);
    let covers = |ledger: &Ledger| {
        let is_larger =
            || group.size() > ledger.group.size() && ledger.group.peers().all(|it| group.contains(it));
        comm.remote_group().is_none() && (group.compare(&ledger.group) != Likeness::Unequal || is_larger())
    };
    for ledger in ledgers.values_mut() {
        if covers(ledger) { ledger.end_phase(clock) } else { is_talk = true }
    }
    clock.showed = clock.now;
    // A phase that starts with this step does not count it.
    if is_talk {
        clock.converse();
    }
}

/// Notes those of a call's buffers that lie in this rank's windows, as part of the last step.
pub fn touch<'a>(call: &'static str, buffers: impl Iterator<Item = (&'a Footprint, bool)> + Clone) {
    let lies_in = |ledger: &Ledger| {
        !ledger.is_full() && buffers.clone().any(|(bytes, _)| ledger.part.contains(&bytes.hull().start))
    };
    if !exist() || !timeline().ledgers.values().any(lies_in) {
        return;
    }
    let site = (call, Place::here());
    let Timeline { clock, ledgers, .. } = &mut *timeline();
    for ledger in ledgers.values_mut() {
        for (bytes, writes) in buffers.clone() {
            bytes
                .within(&ledger.part)
                .into_iter()
                .for_each(|bytes| ledger.note_buffer(clock, site, writes, bytes));
        }
    }
}
