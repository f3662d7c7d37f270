//! A process's engine, and how it starts.

mod contacts;
mod rdma;
mod session;
mod threads;

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use bootstrap::{Job, Report};
use os::sanitizer;
pub use rdma::Registration;
pub use session::Session;
use transport::network::Network;

use crate::check::{Checker, Findings, Orders, Races, Suppressions, abandoning};
use crate::connections::Connections;
use crate::diagnosis::{overruns::Overruns, steps::Listener, tracing::Tracer};
use crate::goal::{Goal, Wait};
use crate::lane::Lanes;
use crate::{Counters, Error, Group, Options, PeerId, Progress, RequestId, Result};

pub struct Engine {
    progress: Progress,
    pub(crate) sessions: Mutex<Sessions>,
    pub(crate) connections: Connections,
    has_opened_network: Mutex<bool>,
    threads: Mutex<Vec<Thread>>,
    checking: bool,
    findings: Arc<Findings>,
    pub(crate) orders: Option<Orders>,
    is_watched: bool,
    job: Arc<Job>,
}

#[derive(Default)]
pub(crate) struct Sessions {
    pub open: usize,
    pub last_id: u32,
    pub keys_made: u64,
    pub world_used: bool,
    pub leaves_early: bool,
}

struct Thread {
    handle: JoinHandle<()>,
    /// The request that ends the progress thread. The helper thread has none.
    stop: Option<RequestId>,
    /// A forked child has no such thread.
    pid: u32,
}

deref!(Engine, progress: Progress);

impl Engine {
    /// Joins the job that this process was started in. Call it once for each process.
    pub fn join() -> Result<Arc<Self>> {
        settings::check_all().map_err(Error::other)?;
        let job = bootstrap::join().map_err(Error::other)?;
        if settings::BACKTRACE.is_on() {
            callers::report_crashes(format!("rank {}", job.rank), &bootstrap::campion_command());
        }
        let engine = Self::new(job, Options::from_settings())?;
        if settings::HELPER_THREAD.is_on() {
            let (later, start) = (Arc::downgrade(&engine), &engine.lanes.summons.start);
            start.get_or_init(|| Box::new(move || _ = later.upgrade().map(Self::start_helper_thread)));
        }
        if engine.lanes.locals.len() < engine.job.size as usize {
            engine.open_to_other_jobs(false)?;
        }
        Ok(engine)
    }

    /// An engine that starts no thread, and reaches other hosts through a given network.
    pub fn simulated(job: Job, options: Options, network: Option<Box<dyn Network>>) -> Result<Arc<Self>> {
        Self::new(job, options).inspect(|engine| network.into_iter().for_each(|it| engine.lanes.adopt(it)))
    }

    fn new(job: Job, options: Options) -> Result<Arc<Self>> {
        let locals =
            if options.shares_memory { job.placement.neighbours_of(job.rank) } else { vec![job.rank] };
        let job = Arc::new(job);
        let remedy = "raise `ulimit -v`, or run fewer ranks on each host";
        let lanes = Lanes::new(job.clone(), options, locals.into())
            .map_err(|cause| error!(Other, "cannot map this host's shared memory: {cause}; {remedy}"))?;
        let (checking, mut first) = (settings::CHECK.is_on(), lanes.first.lock());
        let suppressions = checking.then(Suppressions::from_settings).transpose().map_err(Error::other)?;
        let findings = Findings::new(job.launcher.clone(), suppressions.unwrap_or_default());
        let orders = Orders::from_settings().filter(|_| checking);
        checking.then(|| first.observers.push(Box::new(Races::new(findings.clone()))));
        checking.then(|| first.observers.push(Box::new(Checker::new(findings.clone()))));
        journal::is_on().then(|| first.observers.push(Box::<Tracer>::default()));
        sanitizer::checks_addresses().then(|| first.observers.push(Box::new(Overruns)));
        let is_watched = !first.observers.is_empty() || sanitizer::checks_threads();
        drop(first);
        let (connections, progress) = (Connections::new(job.launcher.clone()), Progress::new(lanes.into()));
        let (sessions, has_opened_network, threads) = Default::default();
        Ok(Arc::new(Self {
            progress,
            sessions,
            connections,
            has_opened_network,
            threads,
            checking,
            findings,
            orders,
            is_watched,
            job,
        }))
    }

    #[inline]
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Whether check mode is on.
    #[inline]
    pub fn is_checking(&self) -> bool {
        self.checking
    }

    /// Where check mode's findings go.
    pub fn findings(&self) -> &Arc<Findings> {
        &self.findings
    }

    /// In check mode, for a `call` that cancels or frees an active request.
    #[cold]
    pub fn check_abandoning(&self, call: &str, id: RequestId, is_partitioned: bool) {
        let found = abandoning(call, self.lanes.of(id).lock().requests.get(id), is_partitioned);
        found.into_iter().for_each(|(mistake, text)| self.findings.report(mistake, text));
    }

    /// Whether check mode, a trace or a sanitizer must see every call.
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.is_watched
    }

    /// Starts or stops telling a tool of messages.
    pub fn set_listener(&self, listener: Option<Listener>) {
        self.lanes.set_observer(listener);
    }

    /// Shows a warning, once however many ranks give it.
    pub fn warn(&self, text: String) {
        self.job.launcher.report(Report::Warning(text));
    }

    /// This process.
    #[inline]
    pub fn me(&self) -> PeerId {
        self.job.rank
    }

    /// All ranks of this job.
    pub fn world_group(&self) -> Group {
        Group::range(0, self.job.size)
    }

    /// Whether a process shares memory with this one.
    pub fn is_local(&self, peer: PeerId) -> bool {
        self.lanes.locals.binary_search(&peer).is_ok()
    }

    /// What this rank would report if it had waited a while for a request. It is for a simulation, in which no wait
    /// sleeps.
    pub fn report_of_wait(&self, call: &'static str, id: RequestId) -> judge::Waiting {
        self.detector.report_of(&Wait { call, lanes: 1 << id.lane(), goal: Goal::One { id, owned: false } })
    }

    pub fn counters(&self) -> Counters {
        self.lanes.each().map(|lane| lane.lock().counters()).fold(Counters::default(), Counters::plus)
    }
}
