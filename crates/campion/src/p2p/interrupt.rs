//! Ending other threads' receives.

use crate::comm::narrow;
use crate::data::mended;
use crate::process::{self, without_unwinding};
use crate::{Comm, Error, RecvBuf, Result, Status};

/// Ends receives that other threads are blocked in, so that they can shut down.
///
/// ```
/// use campion::{ANY_SOURCE, Error, Interrupt};
///
/// # let world = campion::init()?;
/// let stop = Interrupt::new();
/// std::thread::scope(|threads| {
///     let server = threads.spawn(|| world.recv_until(&stop, &mut [0u8; 64], ANY_SOURCE, 0));
///     stop.raise();
///     assert_eq!(server.join().unwrap(), Err(Error::Interrupted));
/// });
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Interrupt(engine::Interrupt);

impl Interrupt {
    /// One that is not raised.
    ///
    /// ```
    /// static STOP: campion::Interrupt = campion::Interrupt::new();
    /// assert!(!STOP.is_raised());
    /// ```
    pub const fn new() -> Self {
        Self(engine::Interrupt::new())
    }

    /// Ends every [`Comm::recv_until`] with this, now and later. One that has matched a message finishes.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let stop = campion::Interrupt::new();
    /// stop.raise();
    /// assert_eq!(world.recv_until(&stop, &mut 0, 0, 0), Err(campion::Error::Interrupted));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn raise(&self) {
        self.0.raise(|| process::engine());
    }

    /// Whether it has been raised.
    ///
    /// ```
    /// let stop = campion::Interrupt::new();
    /// stop.raise();
    /// assert!(stop.is_raised());
    /// ```
    pub fn is_raised(&self) -> bool {
        self.0.is_raised()
    }
}

impl Comm {
    /// As [`recv_into`](Self::recv_into), but it ends with [`Error::Interrupted`] once `stop` is raised, and
    /// then has taken no message.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let (stop, mut number) = (campion::Interrupt::new(), 0);
    /// world.send(7, 0, 0)?;
    /// world.recv_until(&stop, &mut number, 0, 0)?;
    /// assert_eq!(number, 7);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_until(
        &self,
        stop: &Interrupt,
        into: &mut (impl RecvBuf + ?Sized),
        source: usize,
        tag: u32,
    ) -> Result<Status> {
        if stop.is_raised() {
            return Err(Error::Interrupted);
        }
        // SAFETY: the receive ends within this call.
        let (comm, buffer, source) = (self.live()?, unsafe { into.writable() }, narrow(source)?);
        let outcome = without_unwinding(|| comm.recv_until("recv_until", &stop.0, &buffer, source, tag));
        let status = mended(outcome, into).into_result()?;
        if status.cancelled { Err(Error::Interrupted) } else { Ok(Status::of(status)) }
    }
}
