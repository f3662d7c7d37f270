//! What all of a process's waits share.

use std::os::unix::net::UnixDatagram;

use super::*;

/// Waits for requests, and runs futures.
pub struct Progress {
    pub(crate) lanes: Arc<Lanes>,
    pub(crate) detector: Detector,
    pub(crate) pacing: Pacing,
    pub(super) sleepers: Mutex<Sleepers>,
    /// Held by the thread that sleeps on the doorbell. Beside a network, the bell rings on the socket.
    pub(super) bell: Mutex<Option<UnixDatagram>>,
}

impl Progress {
    pub(crate) fn new(lanes: Arc<Lanes>) -> Self {
        let (detector, pacing) =
            (Detector::new(lanes.clone()), Pacing::new(&lanes.job, lanes.options.scheduler));
        Self { lanes, detector, pacing, sleepers: Mutex::default(), bell: Mutex::default() }
    }
}
