//! Starting ranks, joining the job and leaving it.

use std::ops::Deref;

#[cfg(feature = "launch")]
use mpiexec::{Launch, Program};

#[cfg(feature = "launch")]
use crate::Error;
use crate::family::meet_parent;
use crate::{Comm, Result, process};

/// This rank's membership of the job. It dereferences to the communicator of all ranks.
///
/// Dropping it finalizes the rank. That is no barrier: the process can end while the others carry on, and
/// all that it sent still arrives. If it is dropped by a panic, the whole job ends. `std::process::exit`
/// drops nothing, so drop this first.
///
/// ```
/// let world = campion::launch(2)?;
/// if world.rank() == 1 {
///     world.send(7u32, 0, 0)?;
///     drop(world);
/// } else {
///     assert_eq!(world.recv::<u32>(1, 0)?.0, 7);
/// }
/// # Ok::<(), campion::Error>(())
/// ```
///
/// What is left of this rank's communicators and receives then gives errors:
///
/// ```
/// let world = campion::init()?;
/// let (comm, receive) = (world.clone(), world.irecv(0, 0, 0)?);
/// drop(world);
/// assert!(comm.barrier().is_err() && receive.wait().is_err());
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping the World finalizes this rank"]
pub struct World(Comm);

/// Joins the job that this process was started in, once. With no launcher it is a job of one.
///
/// ```
/// let world = campion::init()?;
/// assert_eq!((world.rank(), world.size()), (0, 1));
/// # Ok::<(), campion::Error>(())
/// ```
pub fn init() -> Result<World> {
    process::open(meet_parent).map(|comm| World(Comm::new(comm)))
}

/// As [`init`], but with no launcher this process becomes one.
///
/// It then starts its own program `ranks` times on this host, with the same arguments, and exits with the
/// job's status: only the ranks return. Call it early, since what comes before runs in all of them too.
/// Under `mpiexec` or `srun`, the launcher decides the number of ranks.
///
/// ```
/// let world = campion::launch(3)?;
/// assert_eq!(world.size(), 3);
/// # Ok::<(), campion::Error>(())
/// ```
#[cfg(feature = "launch")]
pub fn launch(ranks: usize) -> Result<World> {
    if bootstrap::is_launched() || process::has_joined() {
        return init();
    }
    let outcome = copies_of_this_program(ranks)?.run().map_err(Error::other)?;
    std::process::exit(outcome.status.into())
}

#[cfg(feature = "launch")]
pub(crate) fn copies_of_this_program(ranks: usize) -> Result<Launch> {
    let count = u32::try_from(ranks).ok().filter(|&count| count > 0);
    let count = count.ok_or_else(|| Error::invalid(format!("a job cannot have {ranks} ranks")))?;
    let program = std::env::current_exe()
        .map_err(|cause| Error::other(format!("cannot find this program's file: {cause}; use mpiexec")))?;
    Ok(Launch::new(Program::new(program).args(std::env::args_os().skip(1)).ranks(count)))
}

impl Deref for World {
    type Target = Comm;

    #[inline]
    fn deref(&self) -> &Comm {
        &self.0
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            process::abort_for_panic();
        }
        process::close(self.0.raw.session());
    }
}
