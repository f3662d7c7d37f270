//! Reading and writing.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use datatype::Scratch;
use engine::{Error, Outcome, Result};

use crate::batch::Batcher;
use crate::disk::Direction;
use crate::error::{fail, failure};
use crate::file::{Opened, Settings};
use crate::memory::Staged;
use crate::team::Team;
use crate::{Choice, File, Memory};

/// Where an access starts. A pointer moves on by as much as was asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum At {
    /// So many etypes into the view.
    Offset(u64),
    /// At this rank's pointer.
    Individual,
    /// At the shared pointer; in a collective access, in rank order.
    Shared,
}

/// One rank's part in one access, with the view that held when it was started.
pub(crate) struct Access {
    pub file: Arc<Opened>,
    pub settings: Arc<Settings>,
    pub direction: Direction,
    pub staged: Staged,
    etypes: u64,
}

impl File {
    /// Reads or writes without the other ranks.
    pub fn access(&self, direction: Direction, at: At, memory: Memory) -> Outcome {
        let placed =
            Access::new(self, direction, at, memory).and_then(|access| Ok((access.place(at)?, access)));
        match placed {
            Ok((stretch, access)) => {
                let (len, result) = access.alone(&stretch);
                access.staged.finish(direction, len, result)
            }
            Err(error) => Err(error).into(),
        }
    }

    /// Starts a collective access. The future must be run to its end.
    pub fn access_all(
        &self,
        direction: Direction,
        at: At,
        memory: Memory,
    ) -> Result<impl Future<Output = Outcome> + Send + use<>> {
        self.take_part(direction, at, memory).inspect_err(|_| self.sit_out(direction, at == At::Shared))
    }

    /// For a rank whose arguments to a collective access are wrong. It takes part with no data, during its
    /// later calls, or the others would take its next collective call for this one.
    pub fn sit_out(&self, direction: Direction, is_ordered: bool) {
        let nothing = Memory { data: Scratch::bytes(0).elements().clone(), conversion: None };
        let at = if is_ordered { At::Shared } else { At::Offset(0) };
        // What forbids even this is the file's mode, which is the same on all ranks.
        if let Ok(part) = self.take_part(direction, at, nothing) {
            let engine = self.comm().engine();
            engine.detach(engine.spawn(part));
        }
    }

    fn take_part(
        &self,
        direction: Direction,
        at: At,
        memory: Memory,
    ) -> Result<impl Future<Output = Outcome> + Send + use<>> {
        let access = Access::new(self, direction, at, memory)?;
        let stretch = if at == At::Shared { None } else { Some(access.place(at)?) };
        let call = if direction == Direction::Read { "a collective read" } else { "a collective write" };
        let (team, id) = (Team::new(self.comm())?, self.comm().id());
        let same_call = self.comm().check_same_call(call);
        Ok(async move {
            same_call.await;
            let (len, result) = access.together(&team, stretch).await.unwrap_or_else(|error| (0, Err(error)));
            let Outcome { status, error } = access.staged.finish(direction, len, result);
            Outcome { status, error: error.map(|error| error.on(id)) }
        })
    }
}

impl Access {
    fn new(file: &File, direction: Direction, at: At, memory: Memory) -> Result<Self> {
        let (file, settings) = (file.0.clone(), file.settings());
        match direction {
            Direction::Read if !file.mode.read => {
                fail!(Access, "{:?} was opened with MPI_MODE_WRONLY", file.path)
            }
            Direction::Write => file.check_writable()?,
            Direction::Read => {}
        }
        if at != At::Shared {
            file.check_seekable()?;
        }
        let staged = Staged::new(memory, direction)?;
        Ok(Self { etypes: settings.view.etypes_in(staged.bytes.len())?, file, settings, direction, staged })
    }

    /// Finds the stretch of the view that this access covers, and moves the pointer past it.
    fn place(&self, at: At) -> Result<Range<usize>> {
        let stretch = |offset| self.settings.view.stretch(offset, self.etypes);
        stretch(match at {
            At::Offset(offset) => offset,
            At::Individual => self.file.position.fetch_add(self.etypes, Relaxed),
            At::Shared => self.advance_shared(self.etypes)?,
        })
    }

    fn advance_shared(&self, etypes: u64) -> Result<u64> {
        self.file.pointer.update(|offset| self.settings.view.stretch(offset, etypes).map(|_| offset + etypes))
    }

    /// As `place`, at the shared pointer and after all lower ranks.
    pub(crate) async fn place_in_order(&self, team: &Team) -> Result<Range<usize>> {
        let counts = team.allgather([self.etypes]).await?.concat();
        let start = team.lead(|| self.advance_shared(counts.iter().sum())).await?;
        self.settings.view.stretch(start + counts[..team.rank()].iter().sum::<u64>(), self.etypes)
    }

    pub(crate) fn alone(&self, stretch: &Range<usize>) -> (usize, Result<()>) {
        let Settings { view, is_atomic, .. } = &*self.settings;
        let lock = || self.file.disk.lock(self.direction, view.hull(stretch).unwrap_or_default());
        let _lock = match (*is_atomic && !stretch.is_empty()).then(lock).transpose() {
            Ok(lock) => lock,
            Err(cause) => return (0, Err(failure("lock, as atomic mode must,", &self.file.path, cause))),
        };
        let moved = self.batcher().transfer(view.strides(stretch), &self.staged.bytes);
        (moved.len, moved.result.map_err(|cause| self.failure(cause)))
    }

    pub fn batcher(&self) -> Batcher<'_> {
        let (disk, direction) = (&self.file.disk, self.direction);
        let is_wanted = self.settings.hints.sieve[direction as usize] != Choice::Disable;
        Batcher { disk, direction, is_on: is_wanted && (direction == Direction::Read || disk.is_local()) }
    }

    pub fn failure(&self, cause: io::Error) -> Error {
        failure(if self.direction == Direction::Read { "read" } else { "write" }, &self.file.path, cause)
    }
}
