//! The program's side of an agent.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use bootstrap::seal::keyed_hash;
use engine::{Comm, Engine, Session};

use crate::cards::{Pass, who_is};
use crate::protocol::{Agent, Answer, Ending, Greeting, Protection, Pushed};
use crate::service::{self, Shared};
use crate::store::Store;
use crate::task::{Task, Who};
use crate::{Error, Options, Progress, Result, Summary, Traffic};

/// The most bytes in a result, which the coordinator and its deputies keep.
pub const RESULT_LIMIT: usize = 64 << 10;
/// Nothing announces that another program has freed space on the disk.
const DISK_RETRY: Duration = Duration::from_millis(500);

/// One agent of a pool. Dropping it leaves the pool.
pub struct Pool {
    shared: Arc<Shared>,
    service: Option<JoinHandle<engine::Result<()>>>,
    pub(crate) pass: Pass,
    pub(crate) options: Options,
    summary: Option<Arc<Summary>>,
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

impl Pool {
    /// Every member of `comm` calls this, in the order of its collectives, and none waits for another.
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
    pub(crate) fn start(
        session: &Session,
        pass: Pass,
        founders: &[Who],
        options: Result<Options>,
        admission: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let engine = session.engine();
        let me = who_is(engine, engine.me());
        let prepared = options.and_then(|options| {
            let joinable = options.joinable || founders.is_empty();
            let contact = joinable.then(|| engine.own_contact()).transpose()?;
            let card = contact.map(|contact| pass.write_card(me, &contact));
            Ok((options.open_store()?, card, Options { joinable, ..options }))
        });
        let ((store, card, options), refusal) = match prepared {
            Ok(prepared) => (prepared, None),
            Err(error) => ((Store::new(0, None), None, Options::default()), Some(error)),
        };
        // An agent of another job can die without ending this one.
        let mortal = engine.job().survive || options.joinable || founders.iter().any(|it| it.job != me.job);
        let protection = Protection { copies: options.copies as u8, rerun: mortal };
        let greeting = Greeting { host: host(engine), card, wants_results: options.results };
        let shared = Shared::new(Agent::new(me, founders, greeting, protection, store));
        let (for_thread, its_session) = (shared.clone(), session.clone());
        let thread = std::thread::Builder::new().name("campion-pool".to_owned());
        let service = thread.spawn(move || {
            engine::mark_helper_thread();
            os::sanitizer::hidden(move || service::run(&for_thread, &its_session, pass))
        });
        let service =
            service.map_err(|cause| Error::Other(format!("cannot start the pool's thread: {cause}")))?;
        session.set_leaves_early(false);
        let pool =
            Self { shared, service: Some(service), pass, options, summary: None, session: session.clone() };
        let admitted = admission();
        pool.shared.lock().admission_is_over = true;
        pool.tell(|agent| admitted.inspect_err(|_| agent.node.stop_waiting()))?;
        refusal.map_or(Ok(pool), Err)
    }

    /// Changes the agent, and has the service thread act on that.
    pub(crate) fn tell<T>(&self, change: impl FnOnce(&mut Agent) -> T) -> T {
        let mut state = self.shared.lock();
        let (value, service) = (change(&mut state.agent), state.service.clone());
        drop(state);
        service.into_iter().for_each(std::task::Waker::wake);
        value
    }

    /// Waits until `ready` gives a value, or the agent is out of the pool.
    fn wait<T>(&mut self, mut ready: impl FnMut(&mut Agent) -> Option<T>) -> Result<Option<T>> {
        let mut state = self.shared.lock();
        while !state.stopped {
            if let Some(value) = ready(&mut state.agent) {
                return Ok(Some(value));
            }
            state.service.iter().filter(|_| state.agent.node.has_unsent()).for_each(|it| it.wake_by_ref());
            let waited = self.shared.changed.wait_timeout(state, DISK_RETRY);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        let ending = state.agent.node.ending();
        self.summary = state.agent.summary.clone();
        drop(state);
        if let Some(service) = self.service.take() {
            service.join().map_err(|_| Error::Broken("the pool's thread has panicked".to_owned()))??;
            self.summary.iter().for_each(|summary| self.shared.show(Progress::at_end(summary, 0)));
        }
        match ending {
            _ if self.summary.is_some() => Ok(None),
            Some(Ending::Retired) => Ok(None),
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

    pub(crate) fn await_answer(&mut self) -> Result<Option<Answer>> {
        self.wait(|agent| agent.answer.take())
    }

    pub(crate) fn check_present(&self) -> Result<()> {
        match (&self.service, &self.summary) {
            (Some(_), _) => Ok(()),
            (None, Some(_)) => {
                Err(Error::Invalid("the pool has ended; create another for more tasks".to_owned()))
            }
            (None, None) => Err(Error::Invalid("this agent has left the pool".to_owned())),
        }
    }

    /// Adds a task, waiting for room if need be. Inside a task it is a child, which counts only if
    /// that task is finished. Otherwise it is in the pool, with its copies, when this returns.
    pub fn push(&mut self, id: u64, priority: i32, payload: Vec<u8>) -> Result<()> {
        self.check_present()?;
        let payload = Arc::new(payload);
        let pushed = self.wait(|agent| match agent.push(id, priority, &payload) {
            Pushed::Blocked if agent.answer.is_none() => None,
            pushed => Some(pushed),
        })?;
        if pushed == Some(Pushed::Child) && !self.shared.lock().agent.node.has_unsent() {
            return Ok(());
        }
        self.tell(Agent::stop_pushing);
        match pushed {
            Some(Pushed::Child) => Ok(()),
            Some(Pushed::Blocked) => Err(self.no_room(id, payload.len())),
            _ if matches!(self.await_answer()?, Some(Answer::Stored(true))) => Ok(()),
            _ => Err(Error::Other(format!("task {id} could not be read back from the spill folder"))),
        }
    }

    fn no_room(&self, id: u64, len: usize) -> Error {
        let Options { memory, ref folder, spill_limit, .. } = self.options;
        let state = self.shared.lock();
        let folder = match state.agent.store.spill.as_ref().and_then(|spill| spill.trouble.as_ref()) {
            Some(cause) => format!("{} takes no more ({cause})", folder.display()),
            None => format!("its spill limit is {spill_limit}"),
        };
        Error::Full(format!(
            "task {id} has {len} bytes, for which this agent has no room, and no other task can end to make \
             some: its memory budget is {memory} and {folder}; give it more of either"
        ))
    }

    /// Waits for a task, or gives `None` once the pool has ended or this agent has left.
    pub fn take(&mut self) -> Result<Option<Task>> {
        if self.has_task() {
            let text = "this agent still has a task; finish it or give it up before taking another";
            return Err(Error::Invalid(text.to_owned()));
        }
        self.tell(Agent::ask_for_task);
        Ok(if let Some(Answer::Task(task)) = self.await_answer()? { Some(task) } else { None })
    }

    pub fn has_task(&self) -> bool {
        self.shared.lock().agent.has_task()
    }

    fn check_task(&self) -> Result<()> {
        let text = "this agent has no task; take one first";
        self.has_task().then_some(()).ok_or_else(|| Error::Invalid(text.to_owned()))
    }

    /// Ends the task. It counts, with its children and its result, once or not at all.
    pub fn finish(&mut self, result: &[u8]) -> Result<()> {
        self.check_task()?;
        if result.len() > RESULT_LIMIT {
            return Err(Error::Invalid(format!(
                "the result has {} bytes, but the limit is {RESULT_LIMIT}; push larger data as a task",
                result.len()
            )));
        }
        self.tell(|agent| agent.finish(result.to_vec()));
        Ok(())
    }

    /// Puts the task back and discards its children. The third time, it has failed.
    pub fn give_up(&mut self) -> Result<()> {
        self.check_task().map(|()| self.tell(|agent| agent.give_back(true)))
    }

    /// Hands over all that this agent holds, with any task that it has not finished, and leaves. If the pool
    /// goes on, this process's `MPI_Finalize` will not wait for the others.
    pub fn leave(&mut self) -> Result<()> {
        if self.service.is_none() {
            return Ok(());
        }
        self.tell(Agent::leave);
        self.await_answer()?.map_or(Ok(()), |_| Err(Error::LastAgent))?;
        self.session.set_leaves_early(self.summary.is_none());
        Ok(())
    }

    /// Has `watcher` called on the service thread as the pool moves on, and by the last `take`.
    pub fn on_progress(&mut self, watcher: impl FnMut(Progress) + Send + 'static) {
        *self.shared.watcher.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(watcher));
        self.tell(Agent::watch);
    }

    /// How the pool ended, once [`Self::take`] has said that it has.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_deref()
    }

    pub fn traffic(&self) -> Traffic {
        let agent = &self.shared.lock().agent;
        let spilled = agent.store.spill.as_ref().map_or(0, |spill| spill.written);
        Traffic { spilled, peak_memory: agent.store.peak_memory, ..agent.traffic }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Err(Error::LastAgent) = self.leave() {
            self.tell(|agent| {
                agent.warn(
                    "the last agent of a task pool has dropped it, so the remaining tasks will not run",
                );
                agent.node.retire();
            });
            let _ = self.await_answer();
        }
    }
}
