//! A window's state, and its end.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::sync::{Arc, Mutex};

use engine::{Class, Comm, Error, RequestId, Result, State};
use os::{Mapping, Span, valgrind};

use crate::bookkeeping::{Active, Found, Gathered, Outstanding};
use crate::control::Control;
use crate::regions::Regions;
use crate::visitors::Fabric;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    Create,
    Allocate,
    Shared,
    Dynamic,
}

/// How this process reaches one rank's memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// By loads and stores.
    Mapped,
    /// By single copy, through this pid.
    Process(u32),
    Requests,
}

/// One rank's part of the window.
pub(crate) struct Part {
    /// In this process if the part is mapped, else in its owner.
    pub memory: Span,
    pub unit: usize,
    pub reach: Reach,
    /// The bits of `epochs` that allow access to it.
    pub epoch: AtomicU8,
    pub outstanding: Mutex<Outstanding>,
    pub found: Mutex<Found>,
}

/// What the window's tasks share with it.
pub(crate) struct Home {
    pub comm: Comm,
    /// The controls, then the memory that the window allocated, or else inboxes. Private if `by_requests`.
    pub segment: Mapping,
    /// The offset of the first inbox.
    pub inboxes: Option<usize>,
    pub by_requests: bool,
    pub fabric: Option<Fabric>,
    pub flavour: Flavour,
    pub attached: Mutex<Regions>,
    pub gathered: Mutex<Gathered>,
    /// Whether `gathered` may have a batch or a failure.
    pub has_gathered: AtomicBool,
    /// Whether a courier has yet to take its turn.
    pub has_courier: AtomicBool,
}

pub struct Window {
    pub(crate) home: Arc<Home>,
    pub(crate) parts: Vec<Part>,
    /// The bits of `epochs` that allow access to all ranks, and the number of single locks held.
    pub(crate) epoch: AtomicU8,
    pub(crate) locks: AtomicU32,
    /// A fence has been the last synchronisation, so the next operation opens an epoch.
    pub(crate) is_fenced: AtomicBool,
    pub(crate) active: Mutex<Active>,
    /// There have been plain stores or loads since the last fence.
    pub(crate) unfenced: AtomicBool,
    pub(crate) next_tag: AtomicU32,
    /// The job is traced, checked or must survive a death, or atomics are the fabric's, so no call may take a shortcut.
    pub(crate) is_watched: bool,
    pub(crate) is_under_valgrind: bool,
    pub(crate) server: Mutex<Option<RequestId>>,
    /// Whether small operations may be gathered, and which kinds are coming in a row.
    pub(crate) gathers: bool,
    pub(crate) burst: AtomicU8,
    pub(crate) courier: Mutex<Option<RequestId>>,
}

impl Home {
    /// A rank's control: any on one host, else only this rank's.
    #[inline(always)]
    pub fn control(&self, rank: u32) -> &Control {
        assert!(rank < self.comm.addressed().size());
        let index = if self.by_requests { 0 } else { rank as usize };
        // SAFETY: the segment starts with these controls, which are atomics that start as zeros.
        unsafe { &*self.segment.base().cast::<Control>().add(index) }
    }

    /// Fails if a rank has died, since it may hold what this one waits for.
    pub fn check_alive(&self) -> Result<()> {
        let job = self.comm.engine().job();
        let is_dead = |peer| peer < job.size && job.node_table.state(peer) == State::Failed;
        self.comm.group().peers().position(is_dead).map_or(Ok(()), |rank| Err(self.gone(rank as u32)))
    }

    #[cold]
    pub fn gone(&self, rank: u32) -> Error {
        let (engine, peer) = (self.comm.engine(), self.comm.group().peer(rank));
        let seen = (peer < engine.job().size).then(|| engine.job().node_table.state(peer));
        let (class, fate) = match seen == Some(State::Failed) || self.comm.state_of(peer) == State::Failed {
            true => (Class::ProcFailed, "died"),
            false => (Class::ProcFinalized, "finalized"),
        };
        Error::new(class, format!("rank {rank} has {fate}, and its part of the window is gone")).about(rank)
    }

    pub fn has_died(&self, rank: u32) -> bool {
        self.check_alive().is_err() && self.gone(rank).class() == Class::ProcFailed
    }

    /// Runs single copies on a rank's private memory, unless it has taken that back.
    #[inline]
    pub fn visit<T>(&self, rank: u32, work: impl FnOnce() -> std::io::Result<T>) -> Result<T> {
        match self.control(rank).visit(work) {
            Some(Ok(value)) => Ok(value),
            failure => Err(self.explain(rank, failure.and_then(Result::err))),
        }
    }

    #[cold]
    fn explain(&self, rank: u32, cause: Option<std::io::Error>) -> Error {
        match cause.filter(|_| !self.has_died(rank)) {
            Some(cause) => {
                Error::new(Class::RmaRange, format!("rank {rank} has no such memory in the window: {cause}"))
            }
            None => self.gone(rank),
        }
    }

    /// Waits, serving others, for a condition that no message announces.
    pub fn await_condition(&self, call: &'static str, condition: impl Fn(&Self) -> bool) -> Result<()> {
        if condition(self) {
            return Ok(());
        }
        self.comm.await_memory(call, || condition(self), || self.check_alive())
    }
}

impl Window {
    /// The window's own communicator, which is not for messages of the user's.
    #[inline]
    pub fn comm(&self) -> &Comm {
        &self.home.comm
    }

    pub fn flavour(&self) -> Flavour {
        self.home.flavour
    }

    #[inline]
    pub(crate) fn part(&self, rank: u32) -> Result<&Part> {
        #[cold]
        fn refuse(rank: u32, size: usize) -> Error {
            Error::new(
                Class::Rank,
                format!("rank is {}, but the window's ranks are 0 to {}", rank as i32, size - 1),
            )
        }
        self.parts.get(rank as usize).ok_or_else(|| refuse(rank, self.parts.len()))
    }

    /// Fails if the rank is known to have left.
    #[inline]
    pub(crate) fn check_present(&self, part: &Part, rank: u32) -> Result<()> {
        let comm = self.comm();
        let has_left = if part.reach == Reach::Requests {
            let state = comm.state_of(comm.group().peer(rank));
            state > State::Finalized || (state == State::Finalized && comm.session().is_world_model())
        } else {
            self.home.control(rank).is_withdrawn()
        };
        if has_left { Err(self.home.gone(rank)) } else { Ok(()) }
    }

    /// A rank's memory, if this process can load and store there, and its displacement unit.
    pub fn memory_of(&self, rank: u32) -> Result<(Option<Span>, usize)> {
        let part = self.part(rank)?;
        Ok(((part.reach == Reach::Mapped).then_some(part.memory), part.unit))
    }

    /// The lowest rank whose part is not empty.
    pub fn first_with_memory(&self) -> Option<u32> {
        self.parts.iter().position(|part| part.memory.len > 0).map(|rank| rank as u32)
    }

    /// Memcheck does not see other processes write this rank's part.
    pub(crate) fn define_own_part(&self) {
        if !self.home.by_requests || self.home.fabric.is_some() {
            valgrind::define(self.parts[self.comm().rank() as usize].memory);
        }
    }

    /// A barrier among the window's ranks, which must all be in `call`.
    pub fn meet(&self, call: &'static str) -> Result<()> {
        if self.comm().engine().is_checking() {
            self.comm().engine().block_on(call, self.comm().check_same_call(call));
        }
        self.comm().barrier(call)
    }

    /// Frees the window together with those of its ranks that have not left.
    pub fn free(&self, call: &'static str) -> Result<()> {
        self.check_idle()?;
        let flushed = self.flush_every(call, true);
        if self.meet(call).is_err() {
            // Shrinking is a barrier among those that remain.
            let _ = self.comm().shrink(call);
        }
        self.leave(call, true);
        flushed.or_else(|error| if error.rank().is_some() { Ok(()) } else { Err(error) })
    }

    /// Leaves the window without waiting for the others. Once this returns no other rank touches
    /// this one's memory, and their operations on it fail.
    pub fn withdraw(&self, call: &'static str) {
        self.leave(call, false);
    }

    fn leave(&self, call: &'static str, together: bool) {
        self.release_everything(call);
        self.leave_fabric(call, together);
        let rank = self.comm().rank();
        let _ = self.home.await_condition(call, move |home| home.control(rank).withdraw());
        let _ = self.home.empty_own_inbox();
        self.await_courier(call);
        self.stop_server(call);
    }
}
