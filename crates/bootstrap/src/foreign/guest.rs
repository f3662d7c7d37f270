//! A rank's life under another launcher.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use node_table::{NodeTable, State};

use super::address_book::AddressBook;
use super::assembly::Assembly;
use super::presence::Presence;
use super::steward::{Charter, Plea};
use super::store::{Identity, Store};
use super::watch::{Host, Note, Task, Watch};
use crate::control::{Answer, Question};
use crate::error::{Context, Error, Result};
use crate::hired::Hired;
use crate::{Job, Launcher, Post, Report, exit_status, process};

/// For the exit handler and the watch.
static GUEST: OnceLock<Arc<Guest>> = OnceLock::new();

struct Guest {
    /// `None` once the launcher has been told that this rank is finished.
    store: Mutex<Option<Box<dyn Store>>>,
    pid: u32,
    host: Arc<Host>,
    /// A job of one has none.
    watch: OnceLock<Watch>,
    /// Whether all ranks publish an address as they start.
    networked: bool,
    _segment: os::SharedMemory,
    addresses: AddressBook,
    hired: Hired,
    has_met_jobs: AtomicBool,
    exiting: AtomicBool,
}

pub fn settle(store: Box<dyn Store>, me: &Identity, assembly: Assembly) -> Result<Job> {
    const FAILED: &str = "cannot map the memory shared with this host's ranks";
    let Assembly { world, secret, layout, memories: [file, segment, book] } = assembly;
    let node_table = file.as_fd().try_clone_to_owned().and_then(NodeTable::open).context(FAILED)?;
    let segment_file = segment.as_fd().try_clone_to_owned().context(FAILED)?;
    let locals = world.placement.neighbours_of(me.rank);
    let local_rank = locals.partition_point(|&rank| rank < me.rank);
    let networked = locals.len() < me.size as usize || settings::TRANSPORT.text() != "auto";
    let placement = world.placement.clone();
    let charter = Charter { job: world.id, rank: me.rank, placement, survive: world.survive };
    let presence = Presence::claim(file.into_descriptor(), local_rank).context(FAILED)?;
    let host =
        Arc::new(Host { charter, secret, locals, local_rank, node_table: node_table.clone(), presence });
    let guest = Arc::new(Guest {
        store: Mutex::new(Some(store)),
        pid: std::process::id(),
        host: host.clone(),
        watch: OnceLock::new(),
        networked,
        _segment: segment,
        addresses: AddressBook::open(book, me.size).context(FAILED)?,
        hired: Hired::new(secret),
        has_met_jobs: AtomicBool::new(false),
        exiting: AtomicBool::new(false),
    });
    GUEST.get_or_init(|| guest.clone());
    process::at_exit(leave);
    // It joins in order to open a session.
    node_table.local_ranks()[local_rank].in_session.store(true, Ordering::Release);
    process::become_rank(&node_table, local_rank, rustix::process::getppid());
    if me.size > 1 {
        let watch = Watch::start(host, end).context("cannot start the thread campion-watch")?;
        guest.watch.get_or_init(|| watch);
    }
    Ok(Job::of(
        (world, process::host_name()),
        me.rank,
        me.appnum,
        secret,
        layout,
        (node_table, segment_file),
        guest,
    ))
}

/// A session may be opened after the last has closed, so some launchers hear only at exit.
extern "C" fn leave() {
    if let Some(guest) = GUEST.get().filter(|guest| guest.pid == std::process::id()) {
        guest.exiting.store(true, Ordering::Relaxed);
        guest.sessions_open(guest.host.in_session(guest.host.local_rank));
    }
}

/// Any thread may call it, so it flushes no stream and waits for no lock.
fn end(code: i32, cause: Option<&str>) -> ! {
    cause.inspect(|cause| process::say(cause));
    // These launchers drop output that they have not passed on when they are told to kill.
    std::thread::sleep(Duration::from_millis(100));
    if let Some(mut store) = GUEST.get().and_then(|guest| guest.store.try_lock().ok()) {
        store.iter_mut().for_each(|store| store.abort(exit_status(code)));
    }
    process::exit(code)
}

impl Guest {
    fn store(&self) -> MutexGuard<'_, Option<Box<dyn Store>>> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_store<T>(&self, action: impl FnOnce(&mut dyn Store) -> Result<T>) -> Result<T> {
        action(self.store().as_deref_mut().ok_or_else(|| Error("this process is exiting".to_owned()))?)
    }

    fn give(&self, task: Task) {
        self.watch.get().into_iter().zip([task]).for_each(|(watch, task)| watch.give(task));
    }
}

impl Launcher for Guest {
    fn publish_address(&self, address: &[u8]) -> Result<()> {
        // On one host a rank may open its network alone, for another job, and cannot fence.
        if !self.networked {
            return Ok(());
        }
        let (rank, is_scribe) = (self.host.charter.rank, self.host.local_rank == 0);
        self.with_store(|store| self.addresses.gather(store, rank, is_scribe, address))
    }

    fn address_of(&self, rank: u32) -> Result<Option<Vec<u8>>> {
        Ok(self.networked.then(|| self.addresses.of(rank)))
    }

    fn ask(&self, question: Question) -> Result<Answer> {
        if self.host.charter.placement.size() == 1
            || matches!(question, Question::Spawn(_) | Question::IsStarting { .. })
        {
            return self.hired.ask(question);
        }
        let setting = settings::NAME_FOLDER.name;
        Ok(Answer::Refused(format!(
            "under this launcher names need a folder that all ranks see; set {setting}"
        )))
    }

    fn sessions_open(&self, open: bool) {
        self.hired.sessions_open(open);
        let Host { node_table, local_rank, charter, .. } = &*self.host;
        node_table.local_ranks()[*local_rank].in_session.store(open, Ordering::Release);
        if let Some(store) = self.store().as_mut().filter(|_| !open) {
            // `_exit` and exec run no exit handler.
            if store.aborts_after_finalize() || node_table.state(charter.rank) >= State::Finalized {
                store.finalize();
            }
        }
        // A program's own exit handler may be what finalizes.
        let is_leaving = !open && self.exiting.load(Ordering::Relaxed);
        is_leaving.then(|| node_table.mark(charter.rank, State::Exited));
        match self.watch.get() {
            Some(watch) if is_leaving => watch.leave(),
            // The process may end with no exit handler, which other hosts must not take for a death.
            Some(watch) if !open && !self.host.is_only_host() => watch.have_done(Task::Flush),
            _ => self.give(Task::Tell(Note::Look)),
        }
        if is_leaving {
            self.store().take().into_iter().for_each(|mut store| store.finalize());
        }
    }

    fn announce(&self, _state: State) {
        self.give(Task::Tell(Note::Look));
    }

    fn note_all_finalized(&self) {
        self.give(Task::Tell(Note::Over));
    }

    fn set_connected(&self, _job: u64, _is_connected: bool) {
        self.has_met_jobs.store(true, Ordering::Relaxed);
    }

    /// Once all have finalized, the stewards of hosts with no session open let the tree fall apart.
    fn lacks_news(&self) -> bool {
        self.has_met_jobs.load(Ordering::Relaxed)
            || self.host.node_table.state(self.host.charter.rank) >= State::Finalized
    }

    fn adopt_post(&self, post: Arc<dyn Post>) {
        (!self.host.is_only_host()).then(|| self.give(Task::Adopt(post)));
    }

    fn deliver(&self, rank: u32, bytes: &[u8]) {
        self.give(Task::Mail(rank, bytes.to_vec()));
    }

    fn note_loss(&self) {
        self.give(Task::Loss);
    }

    fn abort(&self, code: i32, message: &str) -> ! {
        process::flush_output();
        let cause = format!("rank {}: {message}", self.host.charter.rank);
        self.watch.get().inspect(|watch| watch.plead(Plea { code, cause: cause.clone() }));
        end(code, Some(&cause))
    }

    fn detects_deadlocks(&self) -> bool {
        self.watch.get().is_some()
    }

    fn report(&self, report: Report) {
        match report {
            Report::Waiting(waiting) => self.give(Task::Tell(Note::Waiting(waiting))),
            other => other.show(),
        }
    }
}
