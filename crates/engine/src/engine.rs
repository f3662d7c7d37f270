//! A process's engine: how it starts, its threads, and what it knows of other processes.

use std::ops::{Deref, Range};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use bootstrap::{Job, Report};
use transport::ProcessId;
use transport::network::{self, Contact, Network};

use crate::check::{Checker, Loans};
use crate::connections::Connections;
use crate::error::{Class, Error, Result};
use crate::group::Group;
use crate::ids::PeerId;
use crate::lane::Lanes;
use crate::options::Options;
use crate::progress::Progress;
use crate::protocol::Counters;
use crate::request::RequestId;
use crate::status::Outcome;
use crate::tracing::Tracer;

pub struct Engine {
    progress: Progress,
    pub(crate) sessions: Mutex<Sessions>,
    pub(crate) connections: Connections,
    /// This process's address on the network, once that has started.
    address: Mutex<Option<Vec<u8>>>,
    threads: Mutex<Threads>,
    checking: bool,
    job: Arc<Job>,
}

#[derive(Default)]
pub(crate) struct Sessions {
    pub open: usize,
    pub last_id: u32,
    pub world_used: bool,
    pub leaves_early: bool,
}

#[derive(Default)]
struct Threads {
    helper: Option<JoinHandle<()>>,
    /// With the request that ends it.
    progress: Option<(RequestId, JoinHandle<()>)>,
    /// A forked child has neither.
    pid: u32,
}

impl Deref for Engine {
    type Target = Progress;

    #[inline(always)]
    fn deref(&self) -> &Progress {
        &self.progress
    }
}

fn start_error(cause: impl ToString) -> Error {
    Error::new(Class::Other, cause.to_string())
}

impl Engine {
    /// Joins the job that this process was started in. Call it once for each process.
    pub fn join() -> Result<Arc<Self>> {
        settings::check_all().map_err(start_error)?;
        let job = bootstrap::join().map_err(start_error)?;
        let engine = Self::new(job, Options::from_settings(), settings::TRANSPORT.text() == "auto")?;
        if settings::HELPER_THREAD.is_on() {
            let engine_later = Arc::downgrade(&engine);
            engine
                .lanes
                .summons
                .start
                .get_or_init(|| Box::new(move || _ = engine_later.upgrade().map(Self::start_helper_thread)));
        }
        if engine.lanes.locals.len() < engine.job.size as usize {
            engine.open_to_other_jobs(false)?;
        }
        Ok(engine)
    }

    /// An engine that starts no thread, and reaches other hosts through a given network.
    pub fn simulated(job: Job, options: Options, network: Option<Box<dyn Network>>) -> Result<Arc<Self>> {
        Self::new(job, options, true)
            .inspect(|engine| network.into_iter().for_each(|it| engine.lanes.adopt(it)))
    }

    fn new(job: Job, options: Options, shares_memory: bool) -> Result<Arc<Self>> {
        let (host, job) = (job.host_of[job.rank as usize], Arc::new(job));
        let is_local =
            |&rank: &u32| rank == job.rank || (shares_memory && job.host_of[rank as usize] == host);
        let lanes = Lanes::new(job.clone(), options, (0..job.size).filter(is_local).collect()).map_err(|cause| {
            start_error(format!(
                "cannot map this host's shared memory: {cause}; raise `ulimit -v`, or run fewer ranks on each host"
            ))
        })?;
        let (checking, mut first) = (settings::CHECK.is_on(), lanes.first.lock());
        checking.then(|| first.observers.push(Box::new(Checker::new(job.launcher.clone()))));
        journal::is_on().then(|| first.observers.push(Box::<Tracer>::default()));
        drop(first);
        let (connections, progress) =
            (Connections::new(job.launcher.clone()), Progress::new(Arc::new(lanes)));
        let (sessions, address, threads) = Default::default();
        Ok(Arc::new(Self { progress, sessions, connections, address, threads, checking, job }))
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

    /// In check mode, for `completion`, a call that completes the one-sided operations on `targets`.
    pub fn settle_loans(&self, loans: &Loans, completion: &str, targets: &Range<u32>) {
        loans.settle(&self.lanes, completion, targets);
    }

    /// Whether calls and messages are being recorded.
    #[inline]
    pub fn is_traced(&self) -> bool {
        journal::is_on()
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

    pub(crate) fn shares_memory(&self, group: &Group) -> bool {
        group.peers().all(|peer| self.lanes.locals.binary_search(&peer).is_ok())
    }

    pub fn counters(&self) -> Counters {
        self.lanes.each().map(|lane| lane.lock().counters()).fold(Counters::default(), Counters::plus)
    }
}

/// Threads.
impl Engine {
    /// Says that several threads may call at once. The engine is safe either way. This gives new communicators
    /// lanes of their own, and says that another thread could still cancel, or send to, a wait that no peer can meet.
    pub fn allow_threads(&self) {
        self.lanes.allow_threads.store(true, Ordering::Relaxed);
    }

    pub fn allows_threads(&self) -> bool {
        self.lanes.allow_threads.load(Ordering::Relaxed)
    }

    /// Says that the process's main thread only waits for it to end.
    pub fn discount_main_thread(&self) {
        os::idle::ignore_main_thread();
    }

    fn start_thread(
        self: &Arc<Self>,
        name: &str,
        body: impl FnOnce(&Self) + Send + 'static,
    ) -> Result<JoinHandle<()>> {
        let engine = self.clone();
        let thread = os::thread::spawn_deaf(name, move || {
            journal::mark_helper_thread();
            os::idle::ignore_this_thread();
            body(&engine);
        });
        thread.map_err(|cause| start_error(format!("cannot start the thread {name}: {cause}")))
    }

    /// Starts a thread that polls, and runs the program's own operations, until the last session ends.
    pub fn start_progress_thread(self: &Arc<Self>) -> Result<()> {
        let mut threads = self.threads.lock().unwrap();
        if threads.progress.is_none() {
            let stop = self.external();
            let thread = self.start_thread("campion", move |engine| engine.drive(stop))?;
            (threads.progress, threads.pid) = (Some((stop, thread)), std::process::id());
        }
        Ok(())
    }

    fn start_helper_thread(self: Arc<Self>) {
        let cores = if self.job.oversubscribed { bootstrap::cpu_list().len() } else { usize::MAX };
        let (mut threads, ranks_per_core) =
            (self.threads.lock().unwrap(), self.job.node_table.local_ranks().len().div_ceil(cores.max(1)));
        match self.start_thread("campion-helper", move |engine| engine.help(ranks_per_core as u32)) {
            Ok(thread) => (threads.helper, threads.pid) = (Some(thread), std::process::id()),
            Err(error) => self.warn(format!("{error}; messages move only in MPI calls")),
        }
    }

    pub(crate) fn stop_threads(&self) {
        let mut threads = self.threads.lock().unwrap();
        let (helper, progress, is_parent) =
            (threads.helper.take(), threads.progress.take(), threads.pid == std::process::id());
        drop(threads);
        let helper = helper.inspect(|_| self.stop_helping());
        let progress = progress.map(|(stop, thread)| (self.complete(stop, Outcome::EMPTY), thread).1);
        helper.into_iter().chain(progress).filter(|_| is_parent).for_each(|thread| _ = thread.join());
        self.lanes.summons.is_made.store(false, Ordering::Relaxed);
    }
}

/// Other processes.
impl Engine {
    /// The name by which all processes know one.
    pub fn process(&self, peer: PeerId) -> ProcessId {
        if peer < self.job.size {
            ProcessId { job: self.job.id, rank: peer }
        } else {
            self.lanes.first.lock().peers.process(peer)
        }
    }

    /// This process's number for one that may be of another job. It can be sent to only once it has
    /// a contact, or has sent here.
    pub fn introduce(&self, process: ProcessId, contact: Option<Contact>) -> PeerId {
        self.connections.contacts.lock().unwrap().extend(contact.map(|contact| (process, contact)));
        self.lanes.first.lock().peers.identify(process)
    }

    /// How a process of another job can reach this one; that starts the network if need be.
    pub fn own_contact(&self) -> Result<Contact> {
        self.open_to_other_jobs(self.is_host_only())
    }

    /// Whether other jobs are met without opening a network port.
    pub(crate) fn is_host_only(&self) -> bool {
        self.job.host_names.len() <= 1
            && settings::TRANSPORT.text() == "auto"
            && !settings::REMOTE_PEERS.is_on()
    }

    pub(crate) fn open_to_other_jobs(&self, host_only: bool) -> Result<Contact> {
        let (mut address, secret, launcher) =
            (self.address.lock().unwrap(), self.job.secret, self.job.launcher.clone());
        if address.is_none() {
            let warn = Arc::new(move |text| launcher.report(Report::Warning(text)));
            let config = network::Config {
                me: self.process(self.me()),
                secret,
                host_only,
                directory: self.directory(),
                warn,
            };
            let network = network::open(config, self.job.survive).map_err(start_error)?;
            self.job.launcher.publish_address(&network.address()).map_err(start_error)?;
            *address = Some(network.address());
            self.lanes.adopt(network);
        }
        Ok(Contact { address: address.clone().unwrap_or_default(), secret })
    }

    fn directory(&self) -> network::Directory {
        let (job, contacts) = (self.job.clone(), self.connections.contacts.clone());
        Arc::new(move |process| {
            let known = contacts.lock().unwrap().get(&process).cloned();
            if known.is_some() || process.job != job.id {
                return Ok(known);
            }
            let address = job.launcher.address_of(process.rank).map_err(|error| error.to_string())?;
            Ok(address.map(|address| Contact { address, secret: job.secret }))
        })
    }

    /// How to reach a process, if that is known.
    pub fn contact_of(&self, peer: PeerId) -> Result<Option<Contact>> {
        self.directory()(self.process(peer)).map_err(start_error)
    }
}
