//! The use of one matching context.

use std::sync::Arc;

use crate::Result;
use crate::lane::Lane;

/// A context that can take messages, for a communicator that is made or about to be.
pub struct Reserved {
    pub lane: Arc<Lane>,
    pub id: u32,
}

impl Reserved {
    pub fn on(lane: &Arc<Lane>) -> Result<Self> {
        Ok(Self { id: lane.lock().contexts.open()?, lane: lane.clone() })
    }

    pub fn derived(lane: &Arc<Lane>, parent: u32, number: u64) -> Result<Self> {
        Ok(Self { id: lane.lock().contexts.open_derived(parent, number)?, lane: lane.clone() })
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        let mut state = self.lane.lock();
        state.contexts.leave(self.id).then(|| state.close_context(self.id));
        state.contexts.reclaim(self.id);
    }
}
