//! A process's engine: how it starts, its lock, and what it knows of other processes.

use std::ops::{Deref, DerefMut};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use board::State;
use bootstrap::Job;
use smallvec::SmallVec;
use transport::network::Network;
use transport::shm::Shm;

use crate::dynamic::Connections;
use crate::lock::{BiasedLock, Guard};
use crate::protocol::Core;
use crate::session::Sessions;
use crate::task::Tasks;
use crate::wait::{Pacing, Ringer};
use crate::{Class, Contact, Counters, Error, Group, PeerId, ProcessId, Result};

pub struct Engine {
    pub(crate) core: BiasedLock<Core>,
    pub(crate) tasks: Arc<Tasks>,
    pub(crate) ringer: Arc<Ringer>,
    pub(crate) pacing: Pacing,
    /// Counts waits, where threads take turns.
    pub(crate) waits: AtomicU32,
    pub(crate) sessions: Mutex<Sessions>,
    pub(crate) connections: Connections,
    threads_allowed: AtomicBool,
    checking: bool,
    job: Arc<Job>,
}

/// The lock, with the wake-ups that must wait until it is released.
pub(crate) struct Locked<'a>(Option<Guard<'a, Core>>);

impl Deref for Locked<'_> {
    type Target = Core;

    #[inline(always)]
    fn deref(&self) -> &Core {
        self.0.as_ref().unwrap()
    }
}

impl DerefMut for Locked<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Core {
        self.0.as_mut().unwrap()
    }
}

impl Drop for Locked<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(core) = self.0.take().filter(|core| !core.slots.woken.is_empty()) {
            release_and_wake(core);
        }
    }
}

#[inline(never)]
fn release_and_wake(mut core: Guard<'_, Core>) {
    core.hold_wakes();
    let woken: SmallVec<[Waker; 4]> = core.slots.woken.drain(..).collect();
    drop(core);
    woken.into_iter().for_each(Waker::wake);
}

fn start_error(cause: impl ToString) -> Error {
    Error::new(Class::Other, cause.to_string())
}

impl Engine {
    /// Joins the job that this process was started in. Call it once for each process.
    pub fn join() -> Result<Arc<Self>> {
        settings::check_all().map_err(start_error)?;
        let job = Arc::new(bootstrap::join().map_err(start_error)?);
        let locals = locals_of(&job);
        let forced = settings::TRANSPORT.text() != "auto" && job.size > 1;
        let share = || Shm::join(job.segment.as_fd(), job.board.clone(), job.local_rank(), job.id);
        let shm = (locals.len() > 1 && !forced).then(share).transpose();
        let shm =
            shm.map_err(|cause| start_error(format!("cannot map this host's shared memory: {cause}; raise `ulimit -v`, or run fewer ranks on each host")))?;
        let needs_network = forced || locals.len() < job.size as usize;
        let mut core = Core::new(job.clone(), locals, shm);
        if needs_network {
            core.links.open_network(false).map_err(start_error)?;
        }
        Ok(Self::over(job, core))
    }

    /// An engine that reaches every other rank through one given network, as in a simulation.
    pub fn with_network(job: Job, network: Box<dyn Network>) -> Arc<Self> {
        let job = Arc::new(job);
        let mut core = Core::new(job.clone(), Vec::new(), None);
        core.links.adopt(network);
        Self::over(job, core)
    }

    fn over(job: Arc<Job>, mut core: Core) -> Arc<Self> {
        let checking = settings::CHECK.is_on();
        if checking {
            core.start_audit();
        }
        if journal::is_on() {
            core.start_tracing();
        }
        let ringer = Ringer { board: job.board.clone(), seat: job.local_rank() };
        Arc::new(Self {
            core: BiasedLock::new(core),
            tasks: Tasks::new(ringer.clone()),
            pacing: Pacing::new(&job, ringer.clone()),
            ringer: Arc::new(ringer),
            waits: 0.into(),
            sessions: Mutex::default(),
            connections: Connections::default(),
            threads_allowed: false.into(),
            checking,
            job,
        })
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Locked<'_> {
        Locked(Some(self.core.lock()))
    }

    /// The lock, for a step that counts towards its bias.
    #[inline(always)]
    pub(crate) fn lock_for_operation(&self) -> Locked<'_> {
        let mut guard = self.core.lock();
        guard.count_operation();
        Locked(Some(guard))
    }

    /// The lock, for steps that wake nobody.
    #[inline(always)]
    pub(crate) fn lock_quietly(&self) -> Guard<'_, Core> {
        self.core.lock()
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

    /// Whether calls and messages are being recorded.
    #[inline]
    pub fn is_traced(&self) -> bool {
        journal::is_on()
    }

    /// Shows a warning, once however many ranks give it.
    pub fn warn(&self, text: String) {
        self.job.launcher.report(bootstrap::Report::Warning(text));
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

    /// Says that several threads may call at once. The engine is safe either way; this only tells
    /// it that another thread could still cancel, or send to, a wait that no peer can meet.
    pub fn allow_threads(&self) {
        self.threads_allowed.store(true, Ordering::Relaxed);
    }

    pub fn allows_threads(&self) -> bool {
        self.threads_allowed.load(Ordering::Relaxed)
    }

    /// Starts a thread that makes progress until the returned request is completed.
    pub fn start_progress_thread(
        self: &Arc<Self>,
    ) -> Result<(crate::RequestId, std::thread::JoinHandle<()>)> {
        let (engine, stop) = (self.clone(), self.external());
        let body = move || {
            journal::mark_helper_thread();
            os::idle::ignore_this_thread();
            engine.drive(stop);
        };
        let thread = std::thread::Builder::new().name("campion".to_owned()).spawn(body);
        Ok((stop, thread.map_err(|cause| start_error(format!("cannot start the progress thread: {cause}")))?))
    }

    /// Says that the process's main thread only waits for it to end.
    pub fn discount_main_thread(&self) {
        os::idle::ignore_main_thread();
    }

    /// How far a process has come, as far as that has taken effect here. It makes no progress.
    pub fn state_of(&self, peer: PeerId) -> State {
        self.lock_quietly().links.states[peer as usize]
    }

    /// The name by which all processes know one.
    pub fn process(&self, peer: PeerId) -> ProcessId {
        self.lock_quietly().links.process(peer)
    }

    /// This process's number for one that may be of another job. It can be sent to only once it has
    /// a contact, or has sent here.
    pub fn introduce(&self, process: ProcessId, contact: Option<Contact>) -> PeerId {
        let links = &mut self.lock_quietly().links;
        contact.into_iter().for_each(|contact| links.remember(process, contact));
        links.identify(process)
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
        let mut core = self.lock();
        let address = core.links.open_network(host_only).map_err(start_error)?;
        core.rouse_watcher();
        Ok(Contact { address, secret: self.job.secret })
    }

    /// How to reach a process, if that is known.
    pub fn contact_of(&self, peer: PeerId) -> Result<Option<Contact>> {
        self.lock_quietly().links.contact(peer).map_err(start_error)
    }

    pub fn counters(&self) -> Counters {
        let core = self.lock_quietly();
        let matchers = core.contexts.iter().flat_map(|(_, context)| &context.matchers);
        let traffic = core.links.network.as_ref().map(|network| network.traffic()).unwrap_or_default();
        Counters {
            network_staged_bytes: traffic.staged_bytes,
            network_direct_bytes: traffic.fetched_bytes,
            posted_receives: matchers.map(|matcher| matcher.posted.len() as u64).sum(),
            ..core.counters
        }
    }
}

fn locals_of(job: &Job) -> Vec<PeerId> {
    let host = job.host_of[job.rank as usize];
    (0..job.size).filter(|&rank| job.host_of[rank as usize] == host).collect()
}
