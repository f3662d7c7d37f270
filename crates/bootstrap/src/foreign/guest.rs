//! A rank's life under another launcher.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use node_table::{NodeTable, State};

use super::address_book::AddressBook;
use super::assembly::Assembly;
use super::presence::Presence;
use super::store::{Identity, Store};
use crate::control::{Answer, Question};
use crate::error::{Context, Error, Result};
use crate::hired::Hired;
use crate::{Job, Launcher, exit_status, host_name, process};

const PATROL_INTERVAL: Duration = Duration::from_millis(250);

/// For the exit handler.
static GUEST: OnceLock<Arc<Guest>> = OnceLock::new();

struct Guest {
    /// `None` once the launcher has been told that this rank is finished.
    store: Mutex<Option<Box<dyn Store>>>,
    pid: u32,
    rank: u32,
    local_rank: usize,
    /// The world ranks on this host.
    locals: Vec<u32>,
    /// Whether all ranks publish an address as they start.
    networked: bool,
    survive: bool,
    node_table: NodeTable,
    presence: Presence,
    _segment: os::SharedMemory,
    addresses: AddressBook,
    hired: Hired,
    lone: bool,
    patrolled: Mutex<Instant>,
    exiting: AtomicBool,
}

pub fn settle(store: Box<dyn Store>, me: &Identity, assembly: Assembly) -> Result<Job> {
    const FAILED: &str = "cannot map the memory shared with this host's ranks";
    let Assembly { world, secret, layout, memories: [file, segment, book] } = assembly;
    let node_table = file.as_fd().try_clone_to_owned().and_then(NodeTable::open).context(FAILED)?;
    let segment_file = segment.as_fd().try_clone_to_owned().context(FAILED)?;
    let locals = world.placement.neighbours_of(me.rank);
    let local_rank = locals.partition_point(|&rank| rank < me.rank);
    let guest = Arc::new(Guest {
        store: Mutex::new(Some(store)),
        pid: std::process::id(),
        rank: me.rank,
        local_rank,
        networked: locals.len() < me.size as usize || settings::TRANSPORT.text() != "auto",
        locals,
        survive: world.survive,
        node_table: node_table.clone(),
        presence: Presence::claim(file.into_descriptor(), local_rank).context(FAILED)?,
        _segment: segment,
        addresses: AddressBook::open(book, me.size).context(FAILED)?,
        hired: Hired::new(secret),
        lone: me.size == 1,
        patrolled: Mutex::new(Instant::now()),
        exiting: AtomicBool::new(false),
    });
    GUEST.get_or_init(|| guest.clone());
    process::at_exit(leave);
    process::become_rank(&node_table, local_rank, rustix::process::getppid());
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
        guest.sessions_open(guest.in_session(guest.local_rank));
    }
}

impl Guest {
    fn store(&self) -> MutexGuard<'_, Option<Box<dyn Store>>> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_store<T>(&self, action: impl FnOnce(&mut dyn Store) -> Result<T>) -> Result<T> {
        action(self.store().as_deref_mut().ok_or_else(|| Error("this process is exiting".to_owned()))?)
    }

    fn in_session(&self, local_rank: usize) -> bool {
        self.node_table.local_ranks()[local_rank].in_session.load(Ordering::Acquire)
    }
}

impl Launcher for Guest {
    fn publish_address(&self, address: &[u8]) -> Result<()> {
        // On one host a rank may open its network alone, for another job, and cannot fence.
        if !self.networked {
            return Ok(());
        }
        self.with_store(|store| self.addresses.gather(store, self.rank, self.local_rank == 0, address))
    }

    fn address_of(&self, rank: u32) -> Result<Option<Vec<u8>>> {
        Ok(self.networked.then(|| self.addresses.of(rank)))
    }

    fn ask(&self, question: Question) -> Result<Answer> {
        if self.lone || matches!(question, Question::Spawn(_) | Question::IsStarting { .. }) {
            return self.hired.ask(question);
        }
        let setting = settings::NAME_FOLDER.name;
        Ok(Answer::Refused(format!(
            "under this launcher names need a folder that all ranks see; set {setting}"
        )))
    }

    fn sessions_open(&self, open: bool) {
        self.hired.sessions_open(open);
        self.node_table.local_ranks()[self.local_rank].in_session.store(open, Ordering::Release);
        if let Some(store) = self.store().as_mut().filter(|_| !open) {
            // `_exit` and exec run no exit handler.
            if store.aborts_after_finalize() || self.node_table.state(self.rank) >= State::Finalized {
                store.finalize();
            }
        }
        // A program's own exit handler may be what finalizes.
        if !open && self.exiting.load(Ordering::Relaxed) {
            self.node_table.mark(self.rank, State::Exited);
            self.store().take().into_iter().for_each(|mut store| store.finalize());
        }
    }

    fn patrol(&self) -> bool {
        let Some(mut last) = self.patrolled.try_lock().ok().filter(|last| last.elapsed() >= PATROL_INTERVAL)
        else {
            return false;
        };
        *last = Instant::now();
        for (local_rank, &rank) in
            self.locals.iter().enumerate().filter(|&(local_rank, _)| local_rank != self.local_rank)
        {
            let pid = self.node_table.local_ranks()[local_rank].pid.load(Ordering::Acquire);
            if pid == 0
                || self.node_table.state(rank) >= State::Exited
                || !self.presence.is_vacant(local_rank)
            {
                continue;
            }
            if self.in_session(local_rank) && !self.survive {
                let host = host_name();
                self.abort(
                    1,
                    &format!("rank {rank} on {host} (pid {pid}) ended without calling MPI_Finalize"),
                );
            }
            self.node_table
                .mark(rank, if self.in_session(local_rank) { State::Failed } else { State::Exited });
        }
        true
    }

    fn abort(&self, code: i32, message: &str) -> ! {
        process::flush_output();
        process::say(&format!("rank {}: {message}", self.rank));
        if let Some(store) = self.store().as_mut() {
            // These launchers drop output that they have not passed on when they are told to kill.
            std::thread::sleep(Duration::from_millis(100));
            store.abort(exit_status(code));
        }
        process::exit(code)
    }
}
