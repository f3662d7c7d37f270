//! Waiting for shared memory to change, as for a window's lock.

use std::cell::Cell;

use crate::goal::Goal;
use crate::{ANY, Comm, Result};

impl Comm {
    /// Waits until `condition` holds, which only a member can bring about, and which no message announces.
    /// `on_departure` is asked at first and whenever a process has left, and may end the wait.
    pub fn await_memory(
        &self,
        call: &'static str,
        condition: impl Fn() -> bool,
        on_departure: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let has_held = Cell::new(false);
        let holds = || has_held.get() || (has_held.set(condition()), has_held.get()).1;
        let wait = self.wait_for(call, Goal::Memory(self.posting(0, ANY, ANY), &holds));
        loop {
            let seen = self.lane().lock().damage.changes;
            let verdict = on_departure();
            if holds() {
                return Ok(());
            }
            verdict?;
            self.engine().wait_for(&wait, None, &mut |state| state.damage.changes != seen)?;
        }
    }
}
