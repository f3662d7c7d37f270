//! Serde values as bytes.
//!
//! The format describes itself, as tagged, untagged and flattened types need. JSON, CBOR and MessagePack do too, but
//! they turn `Some(None)` and `Some(())` into `None`; this one keeps all of serde's data model.

mod reader;
mod tags;
mod writer;

use std::any::type_name;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    writer::write(value)
        .map_err(|cause| Error::invalid(format!("cannot encode a {}: {cause}", type_name::<T>())))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8], rank: usize) -> Result<T> {
    reader::read(bytes).map_err(|cause| {
        let message = format!("what rank {rank} sent is not an encoded {}: {cause}", type_name::<T>());
        Error::Mismatch { rank: Some(rank), message }
    })
}
