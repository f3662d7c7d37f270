//! All lanes of a process. The first has the network, and the others open when communicators need them.

use std::num::NonZeroU8;

use super::*;

/// Where threads have lanes of their own, one that nobody has polled for so long is visited.
const UNATTENDED: Duration = Duration::from_micros(100);

type Preparation = Box<dyn Fn(&mut Protocol) + Send>;

pub struct Lanes {
    pub first: Arc<Lane>,
    others: [OnceLock<Arc<Lane>>; LANES],
    /// A bit for each lane that exists. Sets of lanes are given in the same way.
    open: AtomicU8,
    /// Held to open a lane. It is what must be done to a new one.
    opening: Mutex<Option<Preparation>>,
    has_network: AtomicBool,
    /// Whether several of the program's threads may call at once.
    pub allow_threads: AtomicBool,
    common: Common,
}

deref!(Lanes, common: Common);

impl Lanes {
    pub fn new(job: Arc<Job>, options: Options, locals: Arc<[PeerId]>) -> std::io::Result<Self> {
        let doorbell = Doorbell { node_table: job.node_table.clone(), local: job.local_rank() };
        let common = Common { job, options, locals, doorbell, summons: Arc::default() };
        let (first, open) = (Lane::new(LaneState::new(&common, 0)?), 1.into());
        let (others, opening, has_network, allow_threads) = Default::default();
        Ok(Self { first, others, open, opening, has_network, allow_threads, common })
    }

    /// `None` if its memory cannot be mapped.
    pub fn open(&self, index: usize) -> Option<&Arc<Lane>> {
        let opening = self.opening.lock().unwrap();
        if self.all() >> index & 1 == 0 {
            let mut state = LaneState::new(self, index).ok()?;
            opening.iter().for_each(|prepare| prepare(&mut state));
            self.others[index].get_or_init(|| Lane::new(state));
            self.open.fetch_or(1 << index, Ordering::SeqCst);
            // Whoever sleeps must now listen here too.
            self.doorbell.ring();
        }
        Some(self.get(index))
    }

    /// Replaces the observer of all lanes, those that open later included.
    pub fn set_observer<O: Observer + Copy>(&self, observer: Option<O>) {
        let mut opening = self.opening.lock().unwrap();
        self.each().for_each(|lane| lane.visit().set_observer(observer));
        *opening = Some(Box::new(move |protocol| protocol.set_observer(observer)));
    }

    pub fn adopt(&self, network: Box<dyn Network>) {
        self.first.lock().adopt(network, self.options.way);
        self.has_network.store(true, Ordering::SeqCst);
        self.job.launcher.adopt_post(self.first.clone());
        self.summons.make();
        self.doorbell.ring();
    }

    pub fn has_network(&self) -> bool {
        self.has_network.load(Ordering::SeqCst)
    }

    pub fn all(&self) -> u8 {
        self.open.load(Ordering::Acquire)
    }

    /// The first stands in for one that does not exist.
    pub fn get(&self, index: usize) -> &Arc<Lane> {
        if index == 0 { &self.first } else { self.others[index % LANES].get().unwrap_or(&self.first) }
    }

    pub fn of(&self, id: RequestId) -> &Lane {
        self.get(id.lane())
    }

    pub fn of_set(&self, set: &(impl RequestSet + ?Sized)) -> u8 {
        let used =
            || ids_of(set).filter(|&id| id != RequestId::SENT).fold(0, |used, id| used | 1 << id.lane());
        if self.all() == 1 { 1 } else { (used() & self.all()).max(1) }
    }

    #[inline(always)]
    pub fn iter(&self, lanes: u8) -> impl Iterator<Item = &Lane> {
        let mut left = lanes & self.all();
        std::iter::from_fn(move || {
            let index = NonZeroU8::new(left)?.trailing_zeros();
            left &= left - 1;
            Some(&**self.get(index as usize))
        })
    }

    pub fn each(&self) -> impl Iterator<Item = &Lane> {
        self.iter(u8::MAX)
    }

    /// Makes progress on the other lanes that no thread attends.
    #[inline(never)]
    pub fn visit_from(&self, home: &Lane) -> bool {
        let is_due = |when| self.options.scheduler.is_some() || when <= Instant::now();
        let Some(mut round) = home.round.try_lock().ok().filter(|round| is_due(round.0)) else {
            return false;
        };
        let mut moved = false;
        for lane in self.iter(!(1 << home.index)) {
            // A task's tests poll a lane but do not run its polling tasks.
            let is_left = lane.polls() == round.1[lane.index] || lane.tasks.polling() > 0;
            moved |= is_left && lane.progress(Runner::Visitor);
            round.1[lane.index] = lane.polls();
        }
        // Nor does its visit, which therefore leaves the next one due.
        if running_task().is_some() {
            return moved;
        }
        let haste = if self.each().any(Lane::is_shared) { 1 } else { 16 };
        round.0 = Instant::now() + UNATTENDED / if moved { 32 } else { haste };
        moved
    }
}
