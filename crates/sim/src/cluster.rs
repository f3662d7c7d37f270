//! Engines joined by simulated wires, each on a host of its own.

use std::sync::{Arc, Mutex};

use bootstrap::Job;
use engine::{Comm, Engine, Session};
use fastrand::Rng;
use node_table::NodeTable;

use crate::network::{Conditions, JOB, Port, Wires};

/// Gives the wires, and each rank's world.
pub fn start(size: u32, conditions: Conditions, rng: Rng) -> (Arc<Mutex<Wires>>, Vec<Comm>) {
    let wires = Arc::new(Mutex::new(Wires::new(size, conditions, rng)));
    let world = |rank| {
        let node_table = NodeTable::private(JOB, size, 1).expect("there is memory for a node table");
        let alone = Job::alone().expect("there is a descriptor for each rank");
        let job =
            Job { id: JOB, rank, size, host_of: (0..size).collect(), survive: true, node_table, ..alone };
        let engine = Engine::with_network(job, Box::new(Port::new(rank, wires.clone())))
            .expect("one rank needs no shared memory");
        Session::open_world(&engine).expect("a new engine has no world yet").1
    };
    let worlds = (0..size).map(world).collect();
    (wires, worlds)
}
