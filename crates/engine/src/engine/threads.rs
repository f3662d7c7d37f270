//! The threads that an engine starts, and what it is told of the program's.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Engine, Thread};
use crate::goal::UNREPORTED;
use crate::{Outcome, RequestId, Result};

impl Engine {
    /// Says that several threads may call at once. The engine is safe either way. This gives new communicators
    /// lanes of their own, and says that another thread could still cancel, or send to, a wait that no peer can meet.
    pub fn allow_threads(&self) {
        self.lanes.allow_threads.store(true, Ordering::Relaxed);
    }

    pub fn allows_threads(&self) -> bool {
        self.lanes.allow_threads.load(Ordering::Relaxed)
    }

    /// Starts a thread that polls, and runs the program's own operations, until the last session ends.
    pub fn start_progress_thread(self: &Arc<Self>) -> Result<()> {
        let mut threads = self.threads.lock().unwrap();
        if threads.iter().all(|thread| thread.stop.is_none()) {
            threads.push(self.start_thread("campion", Some(self.external()))?);
        }
        Ok(())
    }

    pub(super) fn start_helper_thread(self: Arc<Self>) {
        let mut threads = self.threads.lock().unwrap();
        match self.start_thread("campion-helper", None) {
            Ok(thread) => threads.push(thread),
            Err(error) => self.warn(format!("{error}; messages move only in MPI calls")),
        }
    }

    fn start_thread(self: &Arc<Self>, name: &str, stop: Option<RequestId>) -> Result<Thread> {
        let cores = if self.job.oversubscribed { bootstrap::cpu_list().len().max(1) } else { usize::MAX };
        let (engine, ranks_per_core) =
            (self.clone(), self.job.node_table.local_ranks().len().div_ceil(cores));
        let handle = os::thread::spawn_deaf(name, move || {
            journal::mark_helper_thread();
            os::idle::ignore_this_thread();
            stop.map_or_else(|| engine.help(ranks_per_core as u32), |stop| _ = engine.wait(UNREPORTED, stop));
        });
        let handle = handle.map_err(|cause| error!(Other, "cannot start the thread {name}: {cause}"))?;
        Ok(Thread { handle, stop, pid: std::process::id() })
    }

    pub(crate) fn stop_threads(&self) {
        let threads = std::mem::take(&mut *self.threads.lock().unwrap());
        for Thread { handle, stop, pid } in threads {
            stop.map_or_else(|| self.stop_helping(), |stop| _ = self.complete(stop, Outcome::EMPTY));
            (pid == std::process::id()).then(|| handle.join());
        }
        self.lanes.summons.is_made.store(false, Ordering::Relaxed);
    }
}
