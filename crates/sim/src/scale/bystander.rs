//! A launcher that does nothing for the ranks, as another library's would not.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use bootstrap::foreign::Mail;
use bootstrap::{Launcher, Post};

#[derive(Default)]
pub struct Bystander {
    /// The engine has its launcher, and so must not be had by it.
    pub post: OnceLock<Weak<dyn Post>>,
    /// Only a steward has any.
    pub mail: Mutex<Mail>,
}

impl Launcher for Bystander {
    fn publish_address(&self, _address: &[u8]) -> bootstrap::Result<()> {
        Ok(())
    }

    fn address_of(&self, _rank: u32) -> bootstrap::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn adopt_post(&self, post: Arc<dyn Post>) {
        self.post.get_or_init(|| Arc::downgrade(&post));
    }

    fn deliver(&self, rank: u32, bytes: &[u8]) {
        self.mail.lock().unwrap().feed(rank, bytes);
    }
}
