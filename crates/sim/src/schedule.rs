//! One schedule: which rank runs when, who dies, and when each host hears of it.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};

use engine::Comm;
use fastrand::Rng;
use node_table::{NodeTable, State};

use crate::network::{Conditions, Wires};
use crate::program::{self, Record, STAGES};

/// Turns for each rank, with nothing in flight, after which the job has hung.
const PATIENCE: u64 = 400;

/// What schedules have been through.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Summary {
    pub schedules: u64,
    pub steps: u64,
    pub parcels: u64,
    pub deaths: u64,
    pub deaths_in_agreement_or_shrink: u64,
    pub early_finalizations: u64,
    pub shrinks: u64,
}

impl std::ops::AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        self.schedules += other.schedules;
        self.steps += other.steps;
        self.parcels += other.parcels;
        self.deaths += other.deaths;
        self.deaths_in_agreement_or_shrink += other.deaths_in_agreement_or_shrink;
        self.early_finalizations += other.early_finalizations;
        self.shrinks += other.shrinks;
    }
}

struct Rank {
    world: Comm,
    /// `None` once it only has to finalize.
    program: Option<Pin<Box<dyn Future<Output = ()>>>>,
    /// It is killed so many of its own turns after it has reached a stage.
    doom: Option<(u32, u32)>,
    /// It takes one turn in so many.
    slowness: u32,
}

struct Schedule {
    rng: RefCell<Rng>,
    wires: Arc<Mutex<Wires>>,
    /// A rank is taken out while it runs, and stays out once it has ended.
    ranks: RefCell<Vec<Option<Rank>>>,
    node_tables: Vec<NodeTable>,
    /// When a host's node table shows a rank's state.
    news: RefCell<Vec<(u64, usize, u32, State)>>,
    news_delay: u64,
    record: Rc<Record>,
    /// The one rank that is inside the blocking call to finalize.
    closing: Cell<Option<u32>>,
    idle_steps: Cell<u64>,
    summary: RefCell<Summary>,
}

thread_local! {
    static CURRENT: RefCell<Option<Rc<Schedule>>> = const { RefCell::new(None) };
}

/// Finalizing blocks the only thread, so the others take their turns from inside that rank's polls.
pub(crate) fn run_others_while_blocked(rank: u32) -> bool {
    let current = CURRENT.with_borrow(Clone::clone).filter(|it| it.closing.get() == Some(rank));
    current.map(|schedule| schedule.step()).is_some()
}

/// Makes a panic on this thread say how to replay the schedule. A hook also runs where panics abort.
fn name_on_panic(seed: u64) {
    thread_local!(static SEED: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
    static HOOK: std::sync::Once = std::sync::Once::new();
    SEED.set(seed);
    HOOK.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            usual(panic);
            eprintln!("replay this with: cargo run -p campion-sim -- {}", SEED.get());
        }));
    });
}

/// Runs one schedule, and panics if the engines do anything wrong.
pub fn run(seed: u64) -> Summary {
    name_on_panic(seed);
    let mut rng = Rng::with_seed(seed);
    let size = if rng.u32(..20) == 0 { rng.u32(8..=16) } else { rng.u32(2..=6) };
    let conditions = Conditions {
        frame_limit: 2048 << rng.u32(..4),
        capacity: 2 << rng.u32(..5),
        delay: 1 << rng.u32(..6),
        fetches: rng.bool(),
    };
    let (wires, worlds) = crate::cluster::start(size, conditions, rng.fork());
    let (record, mortality, first_stage) =
        (Rc::new(Record::new(seed, size)), rng.u32(..5), rng.u32(..STAGES));
    let node_tables = worlds.iter().map(|world| world.engine().job().node_table.clone()).collect();
    // Deaths come close together, so that later ones fall into the recovery from earlier ones.
    let rank = |world: Comm| {
        let doom = (rng.u32(..8) < mortality).then(|| (first_stage + rng.u32(..3), rng.u32(..12)));
        let last_phase = (rng.u32(..16) < mortality).then(|| rng.u32(..program::PHASES));
        let program = Box::pin(program::run(world.clone(), last_phase, record.clone()));
        Some(Rank { world, program: Some(program), doom, slowness: if rng.u32(..4) == 0 { 5 } else { 1 } })
    };
    let ranks = RefCell::new(worlds.into_iter().map(rank).collect());
    let (news, closing, idle_steps, summary) = Default::default();
    let (news_delay, rng) = (1 << rng.u32(..8), rng.into());
    let schedule = Rc::new(Schedule {
        rng,
        wires,
        ranks,
        node_tables,
        news,
        news_delay,
        record,
        closing,
        idle_steps,
        summary,
    });
    CURRENT.set(Some(schedule.clone()));
    while schedule.ranks.borrow().iter().any(Option::is_some) {
        schedule.step();
    }
    CURRENT.set(None);
    let (wires, record) = (schedule.wires.lock().unwrap(), &schedule.record);
    let (shrinks, early_finalizations) = (record.shrinks(), record.early_finalizations.get());
    Summary {
        schedules: 1,
        steps: wires.now,
        parcels: wires.parcels,
        shrinks,
        early_finalizations,
        ..schedule.summary.take()
    }
}

impl Schedule {
    fn step(&self) {
        self.advance_clock();
        let place = self.rng.borrow_mut().usize(..self.node_tables.len());
        let is_due = |rank: &mut Rank| self.rng.borrow_mut().u32(..rank.slowness) == 0;
        let Some(rank) = self.ranks.borrow_mut()[place].take_if(is_due) else { return };
        let rank = self.turn(rank);
        self.ranks.borrow_mut()[place] = rank;
    }

    fn advance_clock(&self) {
        let (mut wires, mut news) = (self.wires.lock().unwrap(), self.news.borrow_mut());
        wires.now += 1;
        for (_, host, rank, state) in news.extract_if(.., |(due, ..)| *due <= wires.now) {
            self.node_tables[host].mark(rank, state);
        }
        self.idle_steps.set(if wires.in_flight + news.len() == 0 { self.idle_steps.get() + 1 } else { 0 });
        let limit = PATIENCE * self.node_tables.len() as u64;
        assert!(
            self.idle_steps.get() < limit && wires.now < 1000 * limit,
            "the job hangs: {:?}",
            self.record
        );
    }

    /// Gives the rank back unless it has ended.
    fn turn(&self, mut rank: Rank) -> Option<Rank> {
        let me = rank.world.rank();
        if let Some((_, turns)) = rank.doom.as_mut().filter(|(stage, _)| self.record.stage(me) >= *stage) {
            let Some(left) = turns.checked_sub(1) else {
                let mut summary = self.summary.borrow_mut();
                summary.deaths += 1;
                summary.deaths_in_agreement_or_shrink += u64::from(self.record.is_recovering(me));
                self.record.depart(me);
                self.wires.lock().unwrap().end(me, true);
                self.spread(me, State::Failed);
                return None;
            };
            *turns = left;
        }
        rank.world.engine().progress();
        let context = &mut Context::from_waker(Waker::noop());
        rank.program.take_if(|program| program.as_mut().poll(context).is_ready());
        if rank.program.is_some() || self.closing.get().is_some() {
            return Some(rank);
        }
        self.closing.set(Some(me));
        rank.world.session().close("MPI_Finalize");
        self.closing.set(None);
        self.spread(me, State::Finalized);
        if self.rng.borrow_mut().bool() {
            self.spread(me, State::Exited);
        }
        self.wires.lock().unwrap().end(me, false);
        None
    }

    fn spread(&self, rank: u32, state: State) {
        let now = self.wires.lock().unwrap().now;
        let news = (0..self.node_tables.len())
            .map(|host| (now + self.rng.borrow_mut().u64(..self.news_delay), host, rank, state));
        self.news.borrow_mut().extend(news);
    }
}
