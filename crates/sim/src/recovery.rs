//! The program in which ranks die: some work, an agreement on whether it went well, and if not a shrink.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use engine::{Class, Comm, Group, PeerId};
use fastrand::Rng;

use crate::summary::Summary;
use crate::turns::pass;
use crate::{collectives, messages};

const PHASES: u32 = 3;
/// Each phase has three: work, agreement and shrink.
const STAGES: u32 = 3 * PHASES;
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
    /// The ranks that have made their communicator. None dies before all have.
    ready: Cell<u32>,
    /// The ranks that have finalized because of the last revocation.
    dismissed: Cell<u32>,
    summary: RefCell<Summary>,
}

impl Record {
    pub fn new(seed: u64, size: u32) -> Self {
        let (departed, decisions, ready, dismissed, summary) = Default::default();
        Self { seed, stages: vec![0; size as usize].into(), departed, decisions, ready, dismissed, summary }
    }

    pub fn has_begun(&self) -> bool {
        self.ready.get() > 0
    }

    fn stage(&self, rank: u32) -> u32 {
        self.stages.borrow()[rank as usize]
    }

    fn depart(&self, rank: u32) {
        self.departed.set(self.departed.get() | 1 << rank);
    }

    pub fn summary(&self) -> Summary {
        let shrinks = self.decisions.borrow().values().filter(|it| matches!(it, Decision::Shrunk(_))).count();
        Summary { shrinks: shrinks as u64, ..*self.summary.borrow() }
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

pub struct Fate {
    /// It is killed so many of its own turns after it has reached a stage.
    doom: Option<(u32, u32)>,
    /// It finalizes instead of starting this phase.
    last_phase: Option<u32>,
    /// It has a communicator that others lack, so their contexts have different ids.
    is_out_of_step: bool,
}

impl Fate {
    /// Deaths come close together, so that later ones fall into the recovery from earlier ones.
    pub fn all(size: u32, rng: &mut Rng) -> Vec<Self> {
        let (mortality, first_stage) = (rng.u32(..5), rng.u32(..STAGES));
        let (turns, are_out_of_step) = (12 << rng.u32(..=size.ilog2()), rng.bool());
        let fate = |_| Self {
            doom: (rng.u32(..8) < mortality).then(|| (first_stage + rng.u32(..3), rng.u32(..turns))),
            last_phase: (rng.u32(..16) < mortality).then(|| rng.u32(..PHASES)),
            is_out_of_step: are_out_of_step && rng.bool(),
        };
        (0..size).map(fate).collect()
    }
}

/// The program of a rank that was killed, with its buffers.
pub type Remains = Pin<Box<dyn Future<Output = ()>>>;

/// Runs a rank until it is killed, or only has to finalize.
pub fn live(
    world: &Comm,
    Fate { mut doom, last_phase, is_out_of_step }: Fate,
    record: Rc<Record>,
) -> Option<Remains> {
    let alone = || Comm::from_group("a constructor", world.session(), &Group::range(world.rank(), 1), "");
    let _own = is_out_of_step.then(alone);
    // Unlike the world, a duplicate may have a lane of its own.
    let (me, comm) = (world.rank(), world.dup("MPI_Comm_dup").expect("no rank has left"));
    record.ready.set(record.ready.get() + 1);
    while record.ready.get() < world.size() {
        world.engine().progress();
        pass();
    }
    let mut program = Box::pin(run(comm, last_phase, record.clone()));
    loop {
        if let Some((_, turns)) = doom.as_mut().filter(|(stage, _)| record.stage(me) >= *stage) {
            let Some(left) = turns.checked_sub(1) else { break };
            *turns = left;
        }
        world.engine().progress();
        if program.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            return None;
        }
        pass();
    }
    let mut summary = record.summary.borrow_mut();
    summary.deaths += 1;
    summary.deaths_in_agreement_or_shrink += u64::from(!record.stage(me).is_multiple_of(3));
    record.depart(me);
    Some(program)
}

/// A split that succeeds on a rank must give that rank the right group.
fn split(comm: &Comm, mut script: Rng) -> engine::Result<()> {
    let (colours, keys) = (script.u64(1..5), script.i32(1..40));
    let terms =
        |peer| (Some(script.u64(..=colours)).filter(|&colour| colour > 0), script.i32(-keys..keys), peer);
    let mut all = Vec::from_iter(comm.group().peers().map(terms));
    let (colour, key, _) = all[comm.rank() as usize];
    let part = comm.split("MPI_Comm_split", colour, key)?;
    all.sort_by_key(|&(_, key, _)| key);
    let mates = colour.map(|_| all.iter().filter(|it| it.0 == colour).map(|it| it.2).collect());
    assert_eq!(part.map(|part| part.group().clone()), mates);
    Ok(())
}

async fn run(mut comm: Comm, last_phase: Option<u32>, record: Rc<Record>) {
    let me = comm.rank();
    for phase in 0..PHASES {
        if last_phase == Some(phase) {
            record.summary.borrow_mut().early_finalizations += 1;
            record.depart(me);
            return record.enter(me, STAGES);
        }
        record.enter(me, 3 * phase);
        let (mut script, members) =
            (Rng::with_seed(!record.seed ^ u64::from(phase) << 60), bits(comm.group().peers()));
        let (is_revoked_anyway, revokes) = (script.u32(..10) == 0, script.bool());
        let revoker = Some(script.u32(..comm.size())).filter(|_| is_revoked_anyway);
        let work = match script.u32(..5) {
            0 => split(&comm, script),
            1 | 2 => messages::exchange(&comm, script, revoker).await,
            _ => collectives::any(&comm, script).await,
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
    dismiss(&comm, me, &record);
}

/// The first member revokes, and each of the others waits for the one before it, which finalizes once it has heard.
fn dismiss(comm: &Comm, me: u32, record: &Record) {
    match comm.rank().checked_sub(1) {
        None => comm.revoke(),
        Some(before) => {
            let error = comm.probe(before, 0).expect_err("nothing is sent");
            if error.class() != Class::Revoked {
                assert_eq!(record.dismissed.get() & 1 << comm.group().peer(before), 0, "rank {me}: {error}");
                return;
            }
        }
    }
    record.dismissed.set(record.dismissed.get() | 1 << me);
}
