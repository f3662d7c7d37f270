//! The program's side of an agent. Any of its threads may make any call at any time.

mod joining;
mod outcomes;
mod tasks;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bootstrap::Report;
use bootstrap::seal::keyed_hash;
use engine::{Comm, Engine, Session};

use crate::cards::{Pass, who_is};
use crate::ids::Ids;
use crate::journal::{self, Journal, Log};
use crate::protocol::{Agent, Ending, Greeting, Resumption};
use crate::service::{self, Shared};
use crate::store::Store;
use crate::task::{Body, FileId, Who};
use crate::threads::{lock, spawn};
use crate::{Error, Options, Payload, Progress, Result, Summary};
pub use outcomes::Next;
pub use tasks::Push;

/// Nothing announces that another program has freed space on the disk.
const DISK_RETRY: Duration = Duration::from_millis(500);

/// One agent of a pool. Dropping it leaves the pool.
pub struct Pool {
    shared: Arc<Shared>,
    service: Mutex<Option<JoinHandle<engine::Result<()>>>>,
    pass: Pass,
    options: Options,
    journal: Option<(Arc<Resumption>, Journal)>,
    /// With a journal, the ids that this agent has pushed outside any task.
    roots: Mutex<Ids>,
    summary: OnceLock<Summary>,
    session: Session,
}

/// Takes the hosts in turn, so that one host's death does not take all keepers of the ledger.
fn founders(comm: &Comm) -> Vec<Who> {
    let (engine, mut peers) = (comm.engine(), comm.group().peers().collect::<Vec<_>>());
    if peers.iter().all(|&peer| peer < engine.job().size) {
        let mut counts = BTreeMap::<u32, u32>::new();
        peers.sort_by_cached_key(|&peer| {
            *counts.entry(engine.job().placement.host_of(peer)).and_modify(|count| *count += 1).or_default()
        });
    }
    peers.into_iter().map(|peer| who_is(engine, peer)).collect()
}

fn host(engine: &Engine) -> u64 {
    let job = engine.job();
    let digest = keyed_hash(b"host", job.host_name.as_bytes());
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

/// Two for each core, so that one computes while the other asks for its next task.
fn first_starters(engine: &Engine, founders: &[Who]) -> Option<usize> {
    let (job, me) = (engine.job(), who_is(engine, engine.me()));
    let is_here =
        |who: &Who| who.job == me.job && job.placement.host_of(who.rank) == job.placement.host_of(me.rank);
    let is_crowded = job.oversubscribed && founders.first() == Some(&me) && founders.iter().all(is_here);
    is_crowded.then(|| 2 * std::thread::available_parallelism().map_or(1, usize::from))
}

/// Reads the journal into the first founder, and begins the file by which the others know the folder.
fn resume(agent: &mut Agent, folder: &std::path::Path, engine: &Engine) -> Result<Journal> {
    let claim = journal::claim(folder)?;
    let (run, replay, warning) = journal::replay(folder)?;
    warning.into_iter().for_each(|text| engine.job().launcher.report(Report::Warning(text)));
    Journal::create(folder, FileId { run, slot: 0 }, Some(claim)).inspect(|_| agent.resume(run, replay))
}

impl Pool {
    /// Every member of `comm` calls this, in the order of its collectives, and none waits for another
    /// unless there is a journal, which the first must read.
    /// If `options` is an error, this agent leaves at once and the others go on.
    pub fn create(comm: &Comm, options: Result<Options>) -> Result<Self> {
        if comm.remote_group().is_some() {
            let text =
                "a pool is created on an intracommunicator; merge this one, or admit and join through it";
            return Err(Error::Invalid(text.to_owned()));
        }
        let pass = Pass::of_founders(comm.engine(), comm.unique_key(), comm.group().peer(0))?;
        Self::start(comm.session(), pass, &founders(comm), options, || Ok(()))
    }

    /// The agent is at work before `admission` is awaited, since the pool may need it as a deputy for that.
    fn start(
        session: &Session,
        pass: Pass,
        founders: &[Who],
        options: Result<Options>,
        admission: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let engine = session.engine();
        let me = who_is(engine, engine.me());
        let prepared = options.and_then(Options::checked).and_then(|options| {
            let joinable = options.joinable || founders.is_empty();
            let contact = joinable.then(|| engine.own_contact()).transpose()?;
            let card = contact.map(|contact| pass.write_card(me, &contact));
            Ok((options.open_store()?, card, Options { joinable, ..options }))
        });
        let ((store, card, options), mut refusal) = match prepared {
            Ok(prepared) => (prepared, None),
            Err(error) => ((Store::new(0, None), None, Options::default()), Some(error)),
        };
        // An agent of another job can die without ending this one.
        let mortal = engine.job().survive || options.joinable || founders.iter().any(|it| it.job != me.job);
        let mut agent = Agent::new(me, founders, options.policy(engine.job().survive, mortal), store);
        let folder = options.journal.as_deref().filter(|_| founders.first() == Some(&me));
        let first_file = folder.map(|folder| resume(&mut agent, folder, engine)).transpose();
        let first_file = first_file.unwrap_or_else(|error| {
            agent.stop(Some(error.to_string()));
            refusal = Some(error);
            None
        });
        agent.greet(Greeting {
            host: host(engine),
            card,
            first_starters: first_starters(engine, founders),
            wants_results: options.results,
            tolerates_failures: !options.report_failures,
            journals: refusal.is_none().then_some(options.journal.is_some()),
        });
        let shared = Shared::new(agent);
        let (its_share, its_session) = (shared.clone(), session.clone());
        let service =
            Mutex::new(Some(spawn("campion-pool", move || service::run(&its_share, &its_session, pass))?));
        session.set_leaves_early(false);
        let (journal, roots, summary) = Default::default();
        let mut pool =
            Self { shared, service, pass, options, journal, roots, summary, session: session.clone() };
        let admitted = admission();
        pool.shared.lock().admission_is_over = true;
        pool.tell(|agent| admitted.inspect_err(|_| agent.node.stop_waiting()))?;
        refusal.map_or(Ok(()), Err)?;
        pool.journal = pool.open_journal(first_file)?;
        Ok(pool)
    }

    fn open_journal(&self, first_file: Option<Journal>) -> Result<Option<(Arc<Resumption>, Journal)>> {
        let Some(folder) = &self.options.journal else { return Ok(None) };
        let briefing = |agent: &mut Agent| {
            (agent.resumption.is_some() || agent.fault.is_some()).then(|| agent.resumption.clone())
        };
        let Some((resumption, slot)) = self.wait(None, briefing)?.flatten() else {
            return self.check_fault().and(Err(self.absence()));
        };
        let create = || Journal::create(folder, FileId { run: resumption.run, slot }, None);
        let journal = self.or_stop(first_file.map_or_else(create, Ok))?;
        Ok(Some((resumption, journal)))
    }

    /// The pool cannot keep its promises without its journal.
    fn or_stop<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| self.tell(|agent| agent.stop(Some(error.to_string()))))
    }

    /// Writes to the journal, if there is one.
    fn record<T>(&self, record: impl FnOnce(&mut Log<Arc<File>>) -> io::Result<T>) -> Result<Option<T>> {
        self.or_stop(self.journal.as_ref().map(|(_, journal)| journal.write(record)).transpose())
    }

    fn open(&self, body: Body) -> Result<Payload> {
        match (body, &self.options.journal) {
            (Body::Inline(bytes), _) => Ok(bytes),
            (Body::Filed(extent), Some(folder)) => self.or_stop(journal::read(folder, extent).map(Arc::new)),
            _ => Err(Error::Invalid("the pool has a journal, so this agent must name it too".to_owned())),
        }
    }

    /// Changes the agent, and has the service thread act on that.
    fn tell<T>(&self, change: impl FnOnce(&mut Agent) -> T) -> T {
        let mut state = self.shared.lock();
        let (value, service) = (change(&mut state.agent), state.service.clone());
        drop(state);
        service.into_iter().for_each(std::task::Waker::wake);
        value
    }

    /// Waits until `ready` gives a value, or the agent is out of the pool. It is asked again at `deadline`.
    fn wait<T>(
        &self,
        deadline: Option<Instant>,
        mut ready: impl FnMut(&mut Agent) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut state = self.shared.lock();
        loop {
            let value = ready(&mut state.agent);
            state.service.iter().filter(|_| state.agent.node.has_unsent()).for_each(|it| it.wake_by_ref());
            if value.is_some() {
                return Ok(value);
            } else if state.stopped {
                drop(state);
                return self.conclude().map(|()| None);
            }
            let left = deadline.map(|it| it.saturating_duration_since(Instant::now()));
            let waited = self.shared.changed.wait_timeout(state, left.unwrap_or(DISK_RETRY).min(DISK_RETRY));
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Ends this agent's threads once it is out of the pool, and says whether all is in order.
    fn conclude(&self) -> Result<()> {
        let mut service = lock(&self.service);
        if let Some(service) = service.take() {
            let served =
                service.join().map_err(|_| Error::Broken("the pool's thread has panicked".to_owned()));
            let watcher = lock(&self.shared.watcher).take();
            if let Some(watcher) = watcher {
                self.totals().into_iter().for_each(|totals| watcher.show(Progress::at_end(&totals, 0)));
                watcher.finish();
            }
            let closed = self.journal.as_ref().map_or(Ok(()), |(_, journal)| journal.close());
            served??;
            self.or_stop(closed)?;
        }
        self.check_fault()?;
        let agent = &self.shared.lock().agent;
        match agent.node.ending() {
            _ if agent.summary.is_some() => Ok(()),
            Some(Ending::Retired) => Ok(()),
            Some(Ending::Orphaned) => Err(Error::Broken(format!(
                "no coordinator of the pool has been heard of for {} seconds: it has died together with \
                 both of its deputies, so the work must be started again",
                service::patience().as_secs()
            ))),
            _ => Err(Error::Broken(
                "this agent was cut off from the pool, which goes on without it".to_owned(),
            )),
        }
    }

    fn check_fault(&self) -> Result<()> {
        let fault = self.shared.lock().agent.fault.clone();
        fault.map_or(Ok(()), |message| Err(Error::Journal { kind: io::ErrorKind::Other, message }))
    }

    fn absence(&self) -> Error {
        Error::Invalid(match self.totals() {
            Some(_) => "the pool has ended; create another for more tasks".to_owned(),
            None => "this agent has left the pool".to_owned(),
        })
    }

    fn check_present(&self) -> Result<()> {
        let is_over = self.shared.lock().stopped;
        if is_over { self.conclude().and(Err(self.absence())) } else { Ok(()) }
    }

    /// An empty buffer for a payload or result. It has room if an earlier one has left such memory.
    pub fn spare_buffer(&self, len: usize) -> Vec<u8> {
        self.shared.lock().agent.store.take_spare(len)
    }

    pub fn slots(&self) -> u64 {
        self.options.slots
    }

    /// While an agent holds it open, the pool does not end unless it is stopped.
    pub fn hold(&self, holds: bool) {
        self.tell(|agent| agent.hold(holds));
    }

    /// Drops the tasks that have not begun, and all that are pushed from now on.
    pub fn stop(&self) {
        self.tell(|agent| agent.stop(None));
    }

    pub fn is_stopped(&self) -> bool {
        self.shared.lock().agent.is_stopped
    }

    /// Hands over all that this agent holds, with any task that it has not finished, and leaves. If the pool
    /// goes on, this process's `MPI_Finalize` will not wait for the others.
    pub fn leave(&self) -> Result<()> {
        if lock(&self.service).is_none() {
            return Ok(());
        }
        self.tell(Agent::leave);
        if self.wait(None, |agent| (!agent.is_leaving).then_some(()))?.is_some() {
            return Err(Error::LastAgent);
        }
        self.session.set_leaves_early(self.totals().is_none());
        Ok(())
    }

    /// Leaves even as the last agent. The calls of other threads then return.
    pub fn close(&self) {
        while let Err(Error::LastAgent) = self.leave() {
            self.tell(|agent| {
                agent.warn(
                    "the last agent of a task pool has dropped it, so the remaining tasks will not run",
                );
                agent.stop(None);
            });
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.close();
    }
}
