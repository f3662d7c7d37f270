//! What a process keeps in order to judge its waits.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bootstrap::control::{Patience, Prospect};
use rustc_hash::FxHashMap;

use super::futile::FutileTests;
use crate::lane::Lanes;
use crate::protocol::Posting;
use crate::request::RequestId;

/// Its locks are taken before a lane's.
pub struct Detector {
    pub(super) lanes: Arc<Lanes>,
    /// Calls that wait for something outside the job.
    pub(super) outsiders: AtomicU32,
    /// The partitioned sends that the program has yet to make ready, by their requests.
    pub partitions: Mutex<FxHashMap<RequestId, Partitions>>,
    pub(super) futile: Mutex<FutileTests>,
    pub(super) spell: Mutex<Spell>,
}

pub struct Partitions {
    pub to: Posting,
    pub is_ready: Arc<[AtomicBool]>,
}

/// A stretch in which nothing has happened.
#[derive(Default)]
pub struct Spell {
    pub activity: u32,
    /// When it began, and the last look.
    pub times: Option<(Instant, Instant)>,
    pub has_tests: bool,
    pub reported: Patience,
    /// The prospect that was reported last, and when to look at it again.
    pub review: Option<(Prospect, Instant)>,
    pub inquiry: u32,
    pub is_unanswered: bool,
    /// Given by this rank itself, for want of a launcher that looks for deadlocks.
    pub warnings: u32,
}

#[must_use]
pub struct Outsider<'a>(&'a AtomicU32);

impl Drop for Outsider<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Detector {
    pub fn new(lanes: Arc<Lanes>) -> Self {
        let (outsiders, partitions, futile, spell) = Default::default();
        Self { lanes, outsiders, partitions, futile, spell }
    }

    /// While the result lives, this process waits for something outside its job, and so is in no deadlock.
    pub fn expect_outsider(&self) -> Outsider<'_> {
        self.outsiders.fetch_add(1, Ordering::Relaxed);
        Outsider(&self.outsiders)
    }

    pub(super) fn activity(&self) -> u32 {
        self.lanes.each().fold(0u32, |sum, lane| sum.wrapping_add(lane.activity()))
    }
}
