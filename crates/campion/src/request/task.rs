//! Running futures with no thread.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use engine::Outcome;

use super::{Held, Request};
use crate::Result;
use crate::process::{driven, engine};

/// Runs a future on this thread, which makes progress meanwhile and sleeps when there is none to make.
///
/// # Panics
/// If the process has not joined its job.
///
/// ```
/// # let world = campion::launch(2)?;
/// let other = 1 - world.rank();
/// let theirs = campion::block_on(async {
///     let receive = world.irecv(0usize, other, 0)?;
///     world.isend(world.rank(), other, 0)?.await?;
///     receive.await
/// })?;
/// assert_eq!(theirs.0, other);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn block_on<F: Future>(future: F) -> F::Output {
    driven(|| engine().block_on("block_on", future))
}

/// Makes a request of a future: your own non-blocking operation, with no thread.
///
/// Its first steps are taken at once. It goes on whenever this rank tests, waits or blocks in any call, so it
/// should await rather than block. A panic in it comes out where the request is waited for.
///
/// # Panics
/// If the process has not joined its job.
///
/// ```
/// # let world = campion::launch(2)?;
/// let (comm, other) = (world.private()?, 1 - world.rank());
/// let swap = campion::start(async move {
///     comm.isend(comm.rank(), other, 0)?.await?;
///     Ok(comm.irecv(0usize, other, 0)?.await?.0)
/// });
/// world.barrier()?;
/// assert_eq!(swap.wait()?, other);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn start<T: Send + 'static>(future: impl Future<Output = Result<T>> + Send + 'static) -> Request<T> {
    let mailbox = Arc::default();
    let held = Some(Held::Promised(Arc::clone(&mailbox)));
    let id = engine().spawn(async move {
        // The task runs inside other calls, which its panic must not unwind.
        #[expect(clippy::redundant_async_block, reason = "it drops the future within its last poll")]
        let mut future = pin!(async { future.await });
        let result = poll_fn(|context| {
            let poll = catch_unwind(AssertUnwindSafe(|| driven(|| future.as_mut().poll(context))));
            poll.map_or_else(|panic| Poll::Ready(Err(panic)), |poll| poll.map(Ok))
        });
        let result = result.await;
        *mailbox.lock().unwrap() = Some(result);
        Outcome::EMPTY
    });
    Request { id, held, receipt: None }
}

/// Lets other work run once. An operation that must poll something, such as a device, loops on this.
///
/// ```
/// # let _world = campion::init()?;
/// let end = std::time::Instant::now() + std::time::Duration::from_millis(1);
/// let timer = campion::start(async move {
///     while std::time::Instant::now() < end {
///         campion::yield_now().await;
///     }
///     Ok(())
/// });
/// timer.wait()?;
/// # Ok::<(), campion::Error>(())
/// ```
pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
