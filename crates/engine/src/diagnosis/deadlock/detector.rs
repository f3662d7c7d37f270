//! What a process keeps in order to judge its waits.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use judge::{Patience, Prospect};
use rustc_hash::FxHashMap;

use super::futile::FutileTests;
use crate::lane::Lanes;
use crate::request::{Posting, RequestId};

/// Its locks are taken before a lane's.
pub struct Detector {
    pub(super) lanes: Arc<Lanes>,
    /// A call that waits for something outside the job holds a clone. The process is then in no deadlock.
    pub outsiders: Arc<()>,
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

impl Detector {
    pub fn new(lanes: Arc<Lanes>) -> Self {
        let (outsiders, partitions, futile, spell) = Default::default();
        Self { lanes, outsiders, partitions, futile, spell }
    }
}
