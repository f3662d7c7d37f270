//! A rank's life under another launcher.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use board::{Board, State};

use super::address_book::AddressBook;
use super::assembly::Seating;
use super::presence::Presence;
use super::{Identity, Store};
use crate::control::{Answer, Question};
use crate::hired::Hired;
use crate::{Context, Error, Job, Launcher, Result, exit_status, host_name, process};

const PATROL_INTERVAL: Duration = Duration::from_millis(250);

/// For the exit handler.
static GUEST: OnceLock<Arc<Guest>> = OnceLock::new();

struct Guest {
    /// `None` once the launcher has been told that this rank is finished.
    store: Mutex<Option<Box<dyn Store>>>,
    pid: u32,
    rank: u32,
    seat: usize,
    /// The world ranks on this host.
    locals: Vec<u32>,
    /// Whether all ranks publish an address as they start.
    networked: bool,
    survive: bool,
    board: Board,
    presence: Presence,
    _segment: os::SharedMemory,
    addresses: AddressBook,
    hired: Hired,
    lone: bool,
    patrolled: Mutex<Instant>,
    exiting: AtomicBool,
}

pub fn settle(store: Box<dyn Store>, me: &Identity, seating: Seating) -> Result<Job> {
    const FAILED: &str = "cannot map the memory shared with this host's ranks";
    let Seating { world, secret, cores_each, memories: [file, segment, book] } = seating;
    let board = file.as_fd().try_clone_to_owned().and_then(Board::open).context(FAILED)?;
    let segment_file = segment.as_fd().try_clone_to_owned().context(FAILED)?;
    let here = world.host_of[me.rank as usize];
    let locals: Vec<u32> = (0..me.size).filter(|&rank| world.host_of[rank as usize] == here).collect();
    let seat = locals.partition_point(|&rank| rank < me.rank);
    let guest = Arc::new(Guest {
        store: Mutex::new(Some(store)),
        pid: std::process::id(),
        rank: me.rank,
        seat,
        networked: locals.len() < me.size as usize || settings::TRANSPORT.text() != "auto",
        locals,
        survive: world.survive,
        board: board.clone(),
        presence: Presence::claim(file.into_descriptor(), seat).context(FAILED)?,
        _segment: segment,
        addresses: AddressBook::open(book, me.size).context(FAILED)?,
        hired: Hired::new(secret),
        lone: me.size == 1,
        patrolled: Mutex::new(Instant::now()),
        exiting: AtomicBool::new(false),
    });
    GUEST.get_or_init(|| guest.clone());
    process::at_exit(leave);
    process::take_seat(&board, seat, rustix::process::getppid());
    Ok(Job::of(world, me.rank, me.appnum, secret, cores_each, (board, segment_file), guest))
}

/// A session may be opened after the last has closed, so the launcher hears only at exit.
extern "C" fn leave() {
    if let Some(guest) = GUEST.get().filter(|guest| guest.pid == std::process::id()) {
        guest.exiting.store(true, Ordering::Relaxed);
        guest.sessions_open(guest.in_session(guest.seat));
    }
}

impl Guest {
    fn store(&self) -> MutexGuard<'_, Option<Box<dyn Store>>> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_store<T>(&self, action: impl FnOnce(&mut dyn Store) -> Result<T>) -> Result<T> {
        action(self.store().as_deref_mut().ok_or_else(|| Error("this process is exiting".to_owned()))?)
    }

    fn in_session(&self, seat: usize) -> bool {
        self.board.seats()[seat].in_session.load(Ordering::Acquire)
    }
}

impl Launcher for Guest {
    fn publish_address(&self, address: &[u8]) -> Result<()> {
        // On one host a rank may open its network alone, for another job, and cannot fence.
        if !self.networked {
            return Ok(());
        }
        self.with_store(|store| self.addresses.gather(store, self.rank, self.seat == 0, address))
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
        self.board.seats()[self.seat].in_session.store(open, Ordering::Release);
        // A program's own exit handler may be what finalizes.
        if !open && self.exiting.load(Ordering::Relaxed) {
            self.board.mark(self.rank, State::Exited);
            self.store().take().into_iter().for_each(|mut store| store.finalize());
        }
    }

    fn patrol(&self) -> bool {
        let Some(mut last) = self.patrolled.try_lock().ok().filter(|last| last.elapsed() >= PATROL_INTERVAL)
        else {
            return false;
        };
        *last = Instant::now();
        for (seat, &rank) in self.locals.iter().enumerate().filter(|&(seat, _)| seat != self.seat) {
            let pid = self.board.seats()[seat].pid.load(Ordering::Acquire);
            if pid == 0 || self.board.state(rank) >= State::Exited || !self.presence.is_vacant(seat) {
                continue;
            }
            if self.in_session(seat) && !self.survive {
                let host = host_name();
                self.abort(
                    1,
                    &format!("rank {rank} on {host} (pid {pid}) ended without calling MPI_Finalize"),
                );
            }
            self.board.mark(rank, if self.in_session(seat) { State::Failed } else { State::Exited });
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
