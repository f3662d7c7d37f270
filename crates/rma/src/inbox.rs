//! A rank's inbox: shared memory in which origins on its host leave batches for its private memory.
//!
//! The rank empties it when it ends an exposure epoch, which costs no system call. Another rank's fence may have
//! returned before that, so whoever reaches into the rank's memory first does what is still in the inbox.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use engine::Result;

use crate::batch::{Batch, records};
use crate::direct::Copier;
use crate::window::Home;

pub(crate) const INBOX: usize = 128 << 10;

impl Home {
    fn inbox(&self, rank: u32) -> *mut u8 {
        self.segment
            .base()
            .wrapping_add(self.inboxes.expect("the window has inboxes") + rank as usize * INBOX)
    }

    /// Leaves a batch that fetches nothing, and says whether there was room.
    pub fn deposit(&self, rank: u32, batch: &Batch) -> Result<bool> {
        let (control, bytes) = (self.control(rank), &batch.records);
        let append = || {
            if control.is_withdrawn() {
                return Err(self.gone(rank));
            }
            let used = control.deposited.load(Relaxed);
            let fits = bytes.len() <= INBOX - used;
            if fits {
                // SAFETY: it fits, and an inbox is touched only within `atomically`.
                unsafe { self.inbox(rank).add(used).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
                control.deposited.store(used + bytes.len(), Release);
            }
            Ok(fits)
        };
        control.atomically(|| self.check_alive(), append)
    }

    /// Gives `work` the records in a rank's inbox, if there are any, and takes them out.
    #[inline]
    fn empty_inbox(&self, rank: u32, work: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
        let control = self.control(rank);
        if self.inboxes.is_none() || control.deposited.load(Acquire) == 0 {
            return Ok(());
        }
        let take = || {
            // SAFETY: so many bytes have been written, and an inbox is touched only within `atomically`.
            let result = work(unsafe {
                std::slice::from_raw_parts(self.inbox(rank), control.deposited.load(Relaxed))
            });
            control.deposited.store(0, Release);
            result
        };
        control.atomically(|| self.check_alive(), take)
    }

    pub fn empty_own_inbox(&self) -> Result<()> {
        self.empty_inbox(self.comm.rank(), |batches| {
            // SAFETY: each origin has checked that its targets lie in the window.
            records(batches)
                .for_each(|record| unsafe { record.apply(record.target.address, &mut Vec::new()) });
            Ok(())
        })
    }

    /// Comes before any other single copy to or from the rank.
    #[inline]
    pub fn empty_inbox_of(&self, rank: u32, pid: u32) -> Result<()> {
        // SAFETY: as above.
        let copy = |batches: &[u8]| unsafe { Copier::default().apply(batches, pid).map(drop) };
        self.empty_inbox(rank, |batches| self.visit(rank, || copy(batches)))
    }
}
