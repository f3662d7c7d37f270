//! Messages of values that serde encodes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::encoding::{decode, encode};
use crate::{Comm, Message, Request, Result, Status};

/// # Encoded values
/// These need the `serde` feature.
impl Comm {
    /// Sends any value that serde can encode.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send_serde(&vec![Some("a"), None], 0, 0)?;
    /// assert_eq!(world.recv_serde::<Vec<Option<String>>>(0, 0)?.0, [Some("a".into()), None]);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn send_serde<T: Serialize + ?Sized>(&self, value: &T, dest: usize, tag: u32) -> Result<()> {
        self.send(encode(value)?, dest, tag)
    }

    /// Encodes a value, and starts to send it. The request owns the bytes.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// let request = world.isend_serde("text", 0, 0)?;
    /// assert_eq!(world.recv_serde::<String>(0, 0)?.0, "text");
    /// request.wait()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn isend_serde<T: Serialize + ?Sized>(
        &self,
        value: &T,
        dest: usize,
        tag: u32,
    ) -> Result<Request<Vec<u8>>> {
        self.isend(encode(value)?, dest, tag)
    }

    /// Receives what [`send_serde`](Self::send_serde) sent.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send_serde(&(true, 'x'), 0, 0)?;
    /// assert_eq!(world.recv_serde::<(bool, char)>(0, 0)?.0, (true, 'x'));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_serde<T: DeserializeOwned>(&self, source: usize, tag: u32) -> Result<(T, Status)> {
        self.message(source, tag)?.recv_serde()
    }
}

impl Message {
    /// Receives what [`Comm::send_serde`] sent. It needs the `serde` feature.
    ///
    /// ```
    /// # let world = campion::init()?;
    /// world.send_serde("text", 0, 0)?;
    /// assert_eq!(world.message(0, 0)?.recv_serde::<String>()?.0, "text");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn recv_serde<T: DeserializeOwned>(self) -> Result<(T, Status)> {
        let (bytes, status) = self.recv_vec::<u8>()?;
        Ok((decode(&bytes, status.source)?, status))
    }
}
