//! The helper thread, by which what has been started goes on while the program computes.
//!
//! While the program polls, it only looks now and then whether that is still so. Once the program has been away
//! for a whole tick it sleeps on the doorbell in its place, at no cost until a peer rings or the program is back.

use super::*;

const TICK: Duration = Duration::from_micros(1500);
/// Once one of the program's threads has been the watcher for so many ticks, they stop until it leaves.
const TICKS_BESIDE_WATCHER: u32 = 16;

impl Progress {
    /// The thread's body. `ranks_per_core` lengthens the tick.
    pub(crate) fn help(&self, ranks_per_core: u32) {
        become_guest();
        os::thread::prefer_short_slices();
        let (me, mut rest, mut watched) = (Sleeper::new(&self.lanes.doorbell), Rest::default(), 0);
        self.sleepers.lock().unwrap().helper = Some(me.clone());
        let mut next_look = Instant::now();
        loop {
            let is_program_back = me.take_wake();
            let mut sleepers = self.sleepers.lock().unwrap();
            if std::mem::take(&mut sleepers.must_helper_stop) {
                return sleepers.helper = None;
            }
            watched = if sleepers.waiting.is_empty() { 0 } else { watched + 1 };
            sleepers.is_helper_excused = watched > TICKS_BESIDE_WATCHER;
            drop(sleepers);
            if watched > TICKS_BESIDE_WATCHER {
                std::thread::park();
                continue;
            } else if let Some(left) = next_look.checked_duration_since(Instant::now()) {
                std::thread::park_timeout(left);
                continue;
            }
            let (idle, is_free) = (rest.unattended(self, 0), watched == 0 && !is_program_back);
            let lanes = || self.lanes.iter(if is_free { idle } else { 0 });
            if lanes().filter(|lane| lane.progress(Runner::Helper)).count() > 0 {
                rest.quiet_since = None;
            } else if is_free && idle == self.lanes.all() {
                self.sleep_on_bell(&me, idle, rest.limit(), Runner::Helper).then(|| rest.quiet_since.take());
            } else {
                (next_look, rest.quiet_since) = (Instant::now() + TICK * ranks_per_core.div_ceil(2), None);
                std::thread::park_timeout(next_look - Instant::now());
            }
        }
    }

    /// Makes [`Self::help`] return.
    pub(crate) fn stop_helping(&self) {
        let mut sleepers = self.sleepers.lock().unwrap();
        sleepers.must_helper_stop = true;
        sleepers.helper.iter().for_each(Wake::wake_by_ref);
    }
}
