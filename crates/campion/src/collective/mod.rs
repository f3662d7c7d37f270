//! Collective operations.
//!
//! Each is described once, by a [`Call`] method that takes raw memory. The blocking forms give it borrowed
//! memory, and the non-blocking ones give it vectors that their requests keep.

#[cfg(feature = "serde")]
mod encoded;
mod movement;
mod neighbours;
mod nonblocking;
mod ragged;
mod reduction;

use std::sync::atomic::{AtomicBool, Ordering};

use engine::collective::{Blocks, Collective, Gather, Operands, Root};

use crate::data::{self, buffer_of, elements_of};
use crate::process::without_unwinding;
use crate::reducer::{Reduction, operation};
use crate::{Comm, Data, Error, Result};

/// A collective that is being set up.
#[derive(Clone, Copy)]
struct Call<'a> {
    name: &'static str,
    comm: &'a engine::Comm,
    in_collective: &'a AtomicBool,
}

impl Comm {
    #[inline]
    fn call(&self, name: &'static str) -> Result<Call<'_>> {
        Ok(Call { name, comm: self.live()?, in_collective: &self.in_collective })
    }
}

impl Call<'_> {
    /// What it has filled is to be [`mended`](data::mended).
    #[inline]
    fn run(self, operation: &impl Collective) -> Result<()> {
        // Ranks could pair two threads' collectives in different orders, and mix their data.
        if self.in_collective.swap(true, Ordering::Acquire) {
            return Err(self.overlap());
        }
        let _call = self.comm.traced(self.name);
        let result = without_unwinding(|| self.comm.run(self.name, operation));
        self.in_collective.store(false, Ordering::Release);
        Ok(result?)
    }

    #[cold]
    fn overlap(self) -> Error {
        let name = self.name;
        Error::invalid(format!(
            "{name} overlaps another collective on its communicator; give each thread its own, from dup"
        ))
    }

    #[inline]
    fn root(self, root: usize) -> Result<Root> {
        Ok(self.comm.root(root as i64)?)
    }

    #[inline]
    fn size(self) -> usize {
        self.comm.size() as usize
    }

    /// The length of each rank's block, in a buffer that has one for all.
    fn share(self, len: usize) -> Result<usize> {
        let (name, size) = (self.name, self.size());
        let refuse = || Error::invalid(format!("{name} cannot divide {len} items evenly among {size} ranks"));
        len.is_multiple_of(size).then(|| len / size).ok_or_else(refuse)
    }

    /// Checks that there are as many of something as the operation needs.
    #[inline]
    fn expect(self, what: &str, count: usize, needed: usize) -> Result<()> {
        let refuse = || Error::invalid(format!("{} needs {needed} {what}, but got {count}", self.name));
        (count == needed).then_some(()).ok_or_else(refuse)
    }

    /// # Safety
    /// The memory stays valid until the collective has ended.
    #[inline]
    unsafe fn blocks<T: Data>(self, all: *const [T], each: usize) -> Result<Blocks> {
        self.expect("items in the buffer that has a block for each rank", all.len(), each * self.size())?;
        // SAFETY: passed on to the caller.
        Ok(Blocks::Regular { all: unsafe { elements_of(all) }, each })
    }

    /// A gather or a scatter of equal blocks. `all` counts only at the root.
    ///
    /// # Safety
    /// As for `blocks`.
    #[inline]
    unsafe fn rooted<T: Data>(self, mine: *const [T], all: *const [T], root: usize) -> Result<Gather> {
        let (root, each) = (self.root(root)?, mine.len());
        // SAFETY: passed on to the caller.
        unsafe {
            let all = match root.is_here(self.comm) {
                true => self.blocks(all, each)?,
                false => Blocks::Regular { all: elements_of::<T>(&[]), each },
            };
            Ok(Gather { mine: Some(buffer_of(mine.cast::<T>(), each)), all, root })
        }
    }
}

/// Results start as zeros, so that a peer that sends too little leaves nothing uninitialised.
fn zeros<T: Data>(len: usize) -> Vec<T> {
    vec![data::zeroed(); len]
}

/// # Safety
/// The memory stays valid until the collective has ended.
#[inline]
unsafe fn in_place<T: Data>(items: &mut [T], function: impl Reduction<T>) -> Operands {
    // SAFETY: passed on to the caller.
    let output = unsafe { elements_of(std::ptr::from_mut(items)) };
    Operands { input: output.clone(), output, op: operation(function) }
}
