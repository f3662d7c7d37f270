//! What each rank runs: some work, an agreement on whether it went well, and if not a shrink.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use engine::{Class, Comm, PeerId};
use fastrand::Rng;

use crate::{collectives, messages};

pub const PHASES: u32 = 3;
/// Each phase has three: work, agreement and shrink.
pub const STAGES: u32 = 3 * PHASES;
const WENT_WELL: u32 = 1 << 31;

#[derive(Debug, PartialEq)]
enum Decision {
    Agreed(u32, Option<Class>),
    Shrunk(Vec<PeerId>),
}

/// What all ranks have done, against which each one's results are checked.
#[derive(Debug)]
pub struct Record {
    seed: u64,
    stages: RefCell<Vec<u32>>,
    /// A bit for each rank that has died or is finalizing early.
    departed: Cell<u32>,
    /// By stage. Even a rank that dies just afterwards must have decided the same.
    decisions: RefCell<BTreeMap<u32, Decision>>,
    pub early_finalizations: Cell<u64>,
}

impl Record {
    pub fn new(seed: u64, size: u32) -> Self {
        let (departed, decisions, early_finalizations) = Default::default();
        Self { seed, stages: vec![0; size as usize].into(), departed, decisions, early_finalizations }
    }

    pub fn stage(&self, rank: u32) -> u32 {
        self.stages.borrow()[rank as usize]
    }

    pub fn is_recovering(&self, rank: u32) -> bool {
        !self.stage(rank).is_multiple_of(3)
    }

    pub fn depart(&self, rank: u32) {
        self.departed.set(self.departed.get() | 1 << rank);
    }

    pub fn shrinks(&self) -> u64 {
        self.decisions.borrow().values().filter(|it| matches!(it, Decision::Shrunk(_))).count() as u64
    }

    fn enter(&self, rank: u32, stage: u32) {
        self.stages.borrow_mut()[rank as usize] = stage;
    }

    fn decide(&self, rank: u32, decision: Decision) {
        let (mut decisions, stage) = (self.decisions.borrow_mut(), self.stage(rank));
        assert!(
            decisions.get(&stage).is_none_or(|it| *it == decision),
            "rank {rank} has {decision:?}: {decisions:?}"
        );
        decisions.insert(stage, decision);
    }
}

fn bits(peers: impl Iterator<Item = PeerId>) -> u32 {
    peers.map(|peer| 1 << peer).sum()
}

/// With `last_phase`, the rank finalizes instead of starting that one.
pub async fn run(mut comm: Comm, last_phase: Option<u32>, record: Rc<Record>) {
    let me = comm.rank();
    for phase in 0..PHASES {
        if last_phase == Some(phase) {
            record.early_finalizations.set(record.early_finalizations.get() + 1);
            record.depart(me);
            break;
        }
        record.enter(me, 3 * phase);
        let (mut script, members) =
            (Rng::with_seed(!record.seed ^ u64::from(phase) << 60), bits(comm.group().peers()));
        let (is_revoked_anyway, revokes) = (script.u32(..10) == 0, script.bool());
        let revoker = Some(script.u32(..comm.size())).filter(|_| is_revoked_anyway);
        let work = match script.bool() {
            true => messages::exchange(&comm, script, revoker).await,
            false => collectives::any(&comm, script).await,
        };
        if let Err(error) = &work {
            let is_explained = record.departed.get() & members != 0
                || (is_revoked_anyway && error.class() == Class::Revoked);
            assert!(is_explained && error.class() != Class::Truncate, "rank {me}: {error}");
            if revokes {
                comm.revoke();
            }
        }

        record.enter(me, 3 * phase + 1);
        let verdict = if work.is_ok() && revoker.is_none() { WENT_WELL } else { 0 };
        let agreement = comm.agree_later(!(WENT_WELL | 1 << me) | verdict).await;
        let (voters, class) = (!agreement.flag & !WENT_WELL, agreement.error.map(|error| error.class()));
        assert_eq!(members & !voters & !record.departed.get(), 0, "a living rank's flag is missing");
        assert!(voters == members || class.is_some(), "an absence went unreported");
        assert!(agreement.flag & WENT_WELL <= verdict && voters & !members == 0);
        record.decide(me, Decision::Agreed(agreement.flag, class));
        if class.is_none() && agreement.flag & WENT_WELL != 0 {
            continue;
        }

        record.enter(me, 3 * phase + 2);
        let known_dead = bits(comm.failed().peers());
        assert!(
            class != Some(Class::ProcFailed) || known_dead != 0,
            "the death that was agreed on is not known"
        );
        comm = comm.shrink_later().await.expect("shrinking never fails");
        let survivors = bits(comm.group().peers());
        assert_eq!(members & !survivors & !record.departed.get(), 0, "a living rank was dropped");
        assert_eq!(survivors & (known_dead | !voters), 0, "a departed rank was kept");
        record.decide(me, Decision::Shrunk(comm.group().peers().collect()));
    }
    record.enter(me, STAGES);
}
