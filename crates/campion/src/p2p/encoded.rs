//! Values that serde encodes, in the postcard format.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Comm, Error, Message, Result, Status};

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let name = std::any::type_name::<T>();
    postcard::to_allocvec(value).map_err(|cause| Error::invalid(format!("cannot encode a {name}: {cause}")))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8], rank: usize) -> Result<T> {
    let cause = match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => return Ok(value),
        Ok((_, rest)) => format!("{} bytes are left over", rest.len()),
        Err(cause) => cause.to_string(),
    };
    let message = format!("what rank {rank} sent is not an encoded {}: {cause}", std::any::type_name::<T>());
    Err(Error::Mismatch { rank: Some(rank), message })
}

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
