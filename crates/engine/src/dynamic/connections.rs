//! The other jobs that this process is connected to: those whose deaths end it, and for which it waits in
//! `MPI_Finalize`.
//!
//! Freeing communicators does not end a connection. It ends once the program has disconnected one that reaches
//! the job, and has disconnected or freed all the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use crate::{CommId, Engine, Group, PeerId};

#[derive(Default)]
struct Connection {
    comms: BTreeSet<CommId>,
    is_disconnected: bool,
    /// The processes of that job that have this one as a partner too.
    partners: BTreeSet<PeerId>,
}

/// By job.
#[derive(Default)]
pub(crate) struct Connections(Mutex<BTreeMap<u64, Connection>>);

impl Engine {
    /// Notes a new communicator.
    pub(crate) fn connect_through(&self, comm: CommId, group: &Group) {
        let size = self.job().size;
        if group.is_range() && group.first() + group.size() <= size {
            return;
        }
        let outsiders = group.peers().filter(|&peer| peer >= size);
        let jobs: BTreeSet<_> = outsiders.map(|peer| self.process(peer).job).collect();
        let mut all = self.connections.0.lock().unwrap();
        for job in jobs {
            if !all.contains_key(&job) {
                self.job().launcher.set_connected(job, true);
            }
            all.entry(job).or_default().comms.insert(comm);
        }
    }

    /// Pairs the ranks of two groups that have just been joined, so that each has a partner in the other.
    pub(crate) fn pick_partners(&self, rank: u32, size: u32, others: &Group) {
        let step = size.min(others.size());
        for peer in others.peers().skip((rank % step) as usize).step_by(step as usize) {
            let job = self.process(peer).job;
            if let Some(connection) = self.connections.0.lock().unwrap().get_mut(&job) {
                connection.partners.insert(peer);
                connection.is_disconnected = false;
            }
        }
    }

    pub(crate) fn partners(&self) -> Vec<PeerId> {
        self.connections.0.lock().unwrap().values().flat_map(|it| &it.partners).copied().collect()
    }

    /// Notes that a communicator is freed, or else disconnected. The launcher knows by the time this returns.
    pub(crate) fn stop_connecting_through(&self, comm: CommId, is_disconnected: bool) {
        self.connections.0.lock().unwrap().retain(|&job, connection| {
            connection.is_disconnected |= connection.comms.remove(&comm) && is_disconnected;
            let is_over = connection.is_disconnected && connection.comms.is_empty();
            if is_over {
                self.job().launcher.set_connected(job, false);
            }
            !is_over
        });
    }
}
