//! Waiting for shared memory to change, as for a window's lock. No message announces that.

use super::{Goal, Wait};
use crate::{ANY, Comm, Result};

impl Comm {
    /// Waits until `condition`, which only a member can bring about, holds. It runs under the engine's
    /// lock. `on_departure` is asked at first and whenever a process has left, and may end the wait.
    pub fn await_memory(
        &self,
        call: &'static str,
        condition: impl Fn() -> bool,
        on_departure: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let wait = Wait { call, goal: Goal::Memory(self.posting(0, ANY, ANY)) };
        loop {
            let seen = self.engine().lock().departures;
            if let Err(error) = on_departure() {
                return if condition() { Ok(()) } else { Err(error) };
            }
            let look = |core: &mut crate::protocol::Core| {
                let holds = condition();
                (holds || core.departures != seen).then_some(holds)
            };
            if self.engine().wait_until(&wait, look)? {
                return Ok(());
            }
        }
    }
}
