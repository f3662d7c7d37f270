//! A doorbell that loom can see.

use std::sync::Arc;

use loom::sync::{Condvar, Mutex};

use crate::bell::Bell;

/// A bell, and the kernel's side of its futex.
#[derive(Clone, Default)]
pub struct Doorbell(Arc<(Bell, Mutex<()>, Condvar)>);

impl Doorbell {
    pub fn bell(&self) -> &Bell {
        &self.0.0
    }

    pub fn ring(&self) {
        if self.bell().take(true).is_some() {
            let _kernel = self.0.1.lock().unwrap();
            self.0.2.notify_all();
        }
    }

    pub fn sleep(&self) {
        let kernel = self.0.1.lock().unwrap();
        self.bell().is_armed().then(|| self.0.2.wait(kernel));
    }
}
