//! What is noted of each access to a window, and what the ranks send each other at a fence.

use serde::{Deserialize, Serialize};

use crate::footprint::Footprint;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lock {
    Shared,
    Exclusive,
}

/// What an access does to its bytes.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    pub writes: bool,
    /// For an accumulate, a number for its type and alignment. Those that agree in it are atomic against each other.
    pub atomic: Option<u32>,
}

impl Effect {
    pub fn clashes_with(self, other: Self) -> bool {
        (self.writes || other.writes) && (self.atomic.is_none() || self.atomic != other.atomic)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Epoch {
    Fence,
    Passive,
    /// An origin counts its starts on the target, which turns that into the number of its own post.
    Exposure(u32),
}

/// When an access starts or ends. A rank's steps are its calls; phases, which all ranks count alike, end with
/// each blocking collective that all the window's ranks are in.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moment {
    pub phase: u64,
    pub step: u64,
    /// At a start: the rank may have learnt something earlier in the phase, from a message or from a window.
    /// At an end: it may have told something later in the phase, in the same two ways.
    pub by_message: bool,
    pub by_memory: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    /// Among its rank's calls and places; `None` for a store of the program's.
    pub site: Option<u32>,
    /// It is the target's own, by a store or through a call's buffer.
    pub is_local: bool,
    pub effect: Effect,
    pub bytes: Footprint,
    pub epoch: Epoch,
    pub lock: Option<Lock>,
    pub start: Moment,
    pub end: Moment,
    /// For some writes of one run, the bytes before and after.
    pub values: Option<(Vec<u8>, Vec<u8>)>,
    /// Of a put's data.
    pub digest: Option<u64>,
}

/// What a rank has done in a phase that may order the accesses of others.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Conduct {
    /// It has passed on through a window what it had learnt, or by a message what it had learnt from a window.
    pub relays: bool,
    /// It has released a lock that others may have known it to hold.
    pub hands_over: bool,
    pub locks_exclusively: bool,
}

/// The `MPI_MODE_` constants.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Assertions {
    pub no_check: bool,
    pub no_store: bool,
    pub no_put: bool,
    pub no_precede: bool,
    pub no_succeed: bool,
}

/// From one rank to another, about the time since the last fence.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Letter {
    pub accesses: Vec<Access>,
    /// Whether each start on the reader had `MPI_MODE_NOCHECK`.
    pub starts: Vec<bool>,
    pub conduct: Vec<(u64, Conduct)>,
    /// Its conduct from this phase on is not listed.
    pub unlisted_from: Option<u64>,
    /// Some of its writes are not listed.
    pub is_incomplete: bool,
    /// Several threads call MPI, so its phases mean nothing.
    pub is_threaded: bool,
    /// Those of the fence.
    pub assertions: Assertions,
}
