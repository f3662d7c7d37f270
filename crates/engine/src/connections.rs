//! The other jobs that this process is connected to: those whose deaths end it, and for which it waits in
//! `MPI_Finalize`.
//!
//! Freeing communicators does not end a connection. It ends once the program has disconnected one that reaches
//! the job, and has disconnected or freed all the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use bootstrap::Launcher;
use rustc_hash::FxHashMap;
use transport::ProcessId;
use transport::network::Contact;

use crate::ids::{CommId, PeerId};

#[derive(Default)]
struct Connection {
    comms: BTreeSet<CommId>,
    is_disconnected: bool,
    /// The processes of that job that have this one as a partner too.
    partners: BTreeSet<PeerId>,
}

pub struct Connections {
    jobs: Mutex<BTreeMap<u64, Connection>>,
    /// How their processes are reached.
    pub contacts: Arc<Mutex<FxHashMap<ProcessId, Contact>>>,
    launcher: Arc<dyn Launcher>,
}

impl Connections {
    pub fn new(launcher: Arc<dyn Launcher>) -> Self {
        Self { jobs: Mutex::default(), contacts: Arc::default(), launcher }
    }

    /// Notes a new communicator, and the other jobs that it reaches.
    pub fn connect_through(&self, comm: CommId, jobs: BTreeSet<u64>) {
        let mut all = self.jobs.lock().unwrap();
        for job in jobs {
            if !all.contains_key(&job) {
                self.launcher.set_connected(job, true);
            }
            all.entry(job).or_default().comms.insert(comm);
        }
    }

    pub fn add_partner(&self, job: u64, peer: PeerId) {
        if let Some(connection) = self.jobs.lock().unwrap().get_mut(&job) {
            connection.partners.insert(peer);
            connection.is_disconnected = false;
        }
    }

    pub fn partners(&self) -> Vec<PeerId> {
        self.jobs.lock().unwrap().values().flat_map(|it| &it.partners).copied().collect()
    }

    /// Notes that a communicator is freed, or else disconnected. The launcher knows by the time this returns.
    pub fn stop_connecting_through(&self, comm: CommId, is_disconnected: bool) {
        self.jobs.lock().unwrap().retain(|&job, connection| {
            connection.is_disconnected |= connection.comms.remove(&comm) && is_disconnected;
            let is_over = connection.is_disconnected && connection.comms.is_empty();
            if is_over {
                self.launcher.set_connected(job, false);
            }
            !is_over
        });
    }
}
