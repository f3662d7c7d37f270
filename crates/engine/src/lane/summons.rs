//! Starts the helper thread when something is first left that needs it.

use super::*;

#[derive(Default)]
pub struct Summons {
    pub is_made: AtomicBool,
    /// Not set if the process is to have no such thread.
    pub start: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl Summons {
    /// The program's own operations progress without threads.
    #[inline]
    pub fn is_due(&self) -> bool {
        !self.is_made.load(Ordering::Relaxed) && self.start.get().is_some() && running_task().is_none()
    }

    /// No lane's lock may be held.
    pub fn make(&self) {
        if self.is_due() && !self.is_made.swap(true, Ordering::Relaxed) {
            self.start.get().inspect(|start| start());
        }
    }
}
