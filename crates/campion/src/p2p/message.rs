//! Messages that are matched first and received afterwards.

use std::any::type_name;
use std::fmt;
use std::future::poll_fn;
use std::task::Poll;

use engine::{HEAD_LIMIT, HeadRoom, Headed, Matched};

use crate::comm::narrow;
use crate::data::{self, buffer_of, mended};
use crate::process::{self, without_unwinding};
use crate::{Comm, Data, RecvBuf, Request, Result, Status};

/// A message that is matched but not yet received. No other receive can take it until it is dropped, which
/// puts it back in its place.
///
/// ```
/// # let world = campion::init()?;
/// world.send("text", 0, 1)?;
/// let message = world.message(campion::ANY_SOURCE, campion::ANY_TAG)?;
/// match message.status().tag {
///     0 => println!("{:?}", message.recv_vec::<f64>()?.0),
///     _ => assert_eq!(message.recv_vec::<u8>()?.0, b"text"),
/// }
/// # Ok::<(), campion::Error>(())
/// ```
#[must_use = "dropping a message puts it back"]
pub struct Message(Matched);

/// # Matched messages
impl Comm {
    /// Waits for a message, and reserves it.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send(1u8, 0, 0)?;
    /// let message = world.message(0, 0)?;
    /// assert_eq!((message.status().bytes, world.try_probe(0, 0)?), (1, None));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn message(&self, source: usize, tag: u32) -> Result<Message> {
        Ok(Message(self.live()?.mprobe(narrow(source)?, tag)?))
    }

    /// As [`message`](Self::message), but `None` at once if no message is there.
    ///
    /// ```
    /// assert!(campion::init()?.try_message(0, 0)?.is_none());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn try_message(&self, source: usize, tag: u32) -> Result<Option<Message>> {
        Ok(self.live()?.improbe(narrow(source)?, tag)?.map(Message))
    }

    /// As [`message`](Self::message), as a future. It matches nothing until it is ready, so no message is lost
    /// when `select!` or a timeout drops it.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// # tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
    /// let soon = std::time::Duration::from_millis(1);
    /// assert!(tokio::time::timeout(soon, world.next_message(0, 0)).await.is_err());
    ///
    /// world.send(7, 0, 0)?;
    /// let (numbers, _) = world.next_message(0, 0).await?.irecv_vec::<i32>()?.await?;
    /// assert_eq!(numbers, [7]);
    /// # Ok::<(), campion::Error>(()) })?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub async fn next_message(&self, source: usize, tag: u32) -> Result<Message> {
        poll_fn(|context| match self.live()?.poll_mprobe(narrow(source)?, tag, context)? {
            Poll::Ready(matched) => Poll::Ready(Ok(Message(matched))),
            Poll::Pending => {
                process::keep_moving().map_or_else(|error| Err(error).into(), |()| Poll::Pending)
            }
        })
        .await
    }
}

impl Message {
    /// Its sender, tag and length.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send((), 0, 9)?;
    /// assert_eq!(world.message(0, campion::ANY_TAG)?.status().tag, 9);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn status(&self) -> Status {
        Status::of(self.0.status())
    }

    /// The value that it starts with, which takes at most 256 bytes.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send((7u32, "and the rest"), 0, 0)?;
    /// assert_eq!(world.message(0, 0)?.head::<u32>()?, 7);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn head<H: Data>(&self) -> Result<H> {
        let bytes = &mut [0; HEAD_LIMIT][..head_len::<H>()];
        if self.0.read_head(bytes) < bytes.len() {
            return Err(self.status().is_not::<H>("enough for a head of type"));
        }
        Ok(data::unpacked(bytes))
    }

    /// Receives all of it into a buffer, as [`Comm::recv_into`] does.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send(7, 0, 0)?;
    /// let mut number = 0;
    /// world.message(0, 0)?.recv_into(&mut number)?;
    /// assert_eq!(number, 7);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_into(self, into: &mut (impl RecvBuf + ?Sized)) -> Result<Status> {
        // SAFETY: the receive ends within this call.
        mended(self.recv(&unsafe { into.writable() }), into)
    }

    fn recv(self, into: &datatype::Buffer) -> Result<Status> {
        process::check_open()?;
        Status::at_end(without_unwinding(|| self.0.recv(into)))
    }

    /// Receives it into a new vector.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send([1, 2], 0, 0)?;
    /// assert_eq!(world.message(0, 0)?.recv_vec::<i32>()?.0, [1, 2]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_vec<T: Data>(self) -> Result<(Vec<T>, Status)> {
        let (count, this) = self.check(Self::count::<T>)?;
        let mut items = Vec::<T>::with_capacity(count);
        // SAFETY: the receive ends within this call, and only what it has filled counts as length.
        unsafe {
            let status = this.recv(&buffer_of(items.as_mut_ptr(), count))?;
            items.set_len(status.count::<T>().unwrap_or(0));
            items.mend();
            Ok((items, status))
        }
    }

    /// Receives a head and an array, as [`Comm::recv_with`] does.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send((1usize, [5, 6]), 0, 0)?;
    /// let mut all = [0; 4];
    /// world.message(0, 0)?.recv_with(|start: usize, len| &mut all[start..start + len])?;
    /// assert_eq!(all, [0, 5, 6, 0]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_with<'a, H: Data, T: Data>(
        mut self,
        place: impl FnOnce(H, usize) -> &'a mut [T],
    ) -> Result<(H, Status)> {
        process::check_open()?;
        land(self.0.headed(&mut HeadRoom::default(), head_len::<H>()), place)
    }

    /// Starts to receive it into a buffer, as [`Comm::irecv`] does.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send(7, 0, 0)?;
    /// assert_eq!(world.message(0, 0)?.irecv(0)?.wait()?.0, 7);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn irecv<B: RecvBuf + Send + 'static>(self, into: B) -> Result<Request<(B, Status)>> {
        process::check_open()?;
        Request::receiving(into, |into| Ok(self.0.irecv(into)))
    }

    /// Starts to receive it into a new vector.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send([1, 2], 0, 0)?;
    /// assert_eq!(world.message(0, 0)?.irecv_vec::<i32>()?.wait()?.0, [1, 2]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn irecv_vec<T: Data>(self) -> Result<Request<(Vec<T>, Status)>> {
        let (count, this) = self.check(Self::count::<T>)?;
        this.irecv(vec![data::zeroed(); count])
    }

    /// Uses it up without receiving it.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send(7, 0, 0)?;
    /// world.message(0, 0)?.discard();
    /// assert_eq!(world.try_probe(0, 0)?, None);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn discard(self) {
        self.0.discard();
    }

    /// A message that does not fit is used up, as by any receive, so that a server does not meet it for ever.
    fn check<T>(self, fit: impl FnOnce(&Self) -> Result<T>) -> Result<(T, Self)> {
        match fit(&self) {
            Ok(value) => Ok((value, self)),
            Err(error) => {
                self.discard();
                Err(error)
            }
        }
    }

    fn count<T: Data>(&self) -> Result<usize> {
        self.status().count::<T>().ok_or_else(|| self.status().is_not::<T>("a whole number of"))
    }
}

pub(super) const fn head_len<H: Data>() -> usize {
    const { assert!(H::SHAPE.packed <= HEAD_LIMIT, "a head takes at most 256 bytes") };
    H::SHAPE.packed
}

/// Receives a message's array where `place` says.
#[inline]
pub(super) fn land<'a, H: Data, T: Data>(
    message: Headed<'_>,
    place: impl FnOnce(H, usize) -> &'a mut [T],
) -> Result<(H, Status)> {
    let len = data::count_in::<T>(message.array_len()).filter(|_| message.head().len() == H::SHAPE.packed);
    let Some(len) = len else {
        let (head, item) = (type_name::<H>(), type_name::<T>());
        let reason = format!(
            "that is not one {head} and a whole number of {item}; receive it as the types that were sent"
        );
        return Err(message.refuse(&reason).into());
    };
    let head = data::unpacked::<H>(message.head());
    let into = place(head, len);
    process::check_open()?;
    // SAFETY: the receive ends within this call.
    let landed = without_unwinding(|| message.land(unsafe { into.writable() }));
    Ok((head, Status::at_end(mended(landed, into).into())?))
}

impl fmt::Debug for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Message").field(&self.status()).finish()
    }
}
