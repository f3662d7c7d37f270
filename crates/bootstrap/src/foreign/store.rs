//! What every such launcher provides: an identity, and a key-value store with a barrier.

use std::env::{VarError, var};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Result};

/// The variables by which a launcher offers its services.
pub const OFFERS: [&str; 3] = ["PMI_FD", "PMI_PORT", "PMIX_RANK"];

/// The bytes in one value. As hex they stay under every server's limit of 1,024.
const CHUNK: usize = 400;

pub struct Identity {
    pub rank: u32,
    pub size: u32,
    pub appnum: u32,
    pub universe_size: u32,
}

/// A launcher's store. What is put before a fence can be got by all after it.
pub trait Store: Send {
    fn put(&mut self, key: &str, value: &str) -> Result<()>;
    fn fence(&mut self) -> Result<()>;
    fn get(&mut self, owner: u32, key: &str) -> Result<String>;
    fn abort(&mut self, status: u8);
    /// Tells the launcher that this process may end. A second call does nothing.
    fn finalize(&mut self);
    /// Whether [`Self::abort`] still works after that.
    fn aborts_after_finalize(&self) -> bool {
        false
    }
}

impl dyn Store + '_ {
    pub(super) fn write(&mut self, owner: u32, name: &str, value: &impl Serialize) -> Result<()> {
        let bytes = postcard::to_allocvec(value).context("cannot encode a value")?;
        let last = bytes.len().saturating_sub(1) / CHUNK;
        for (index, chunk) in bytes.chunks(CHUNK).enumerate() {
            let mark = if index == last { 'z' } else { 'm' };
            self.put(&format!("campion-{name}-{owner}-{index}"), &format!("{mark}{}", hex::encode(chunk)))?;
        }
        Ok(())
    }

    pub(super) fn read<T: DeserializeOwned>(&mut self, owner: u32, name: &str) -> Result<T> {
        const DAMAGED: &str = "the launcher's store gave a damaged value";
        let mut bytes = Vec::new();
        for index in 0.. {
            let text = self.get(owner, &format!("campion-{name}-{owner}-{index}"))?;
            bytes.extend(hex::decode(text.get(1..).unwrap_or_default()).context(DAMAGED)?);
            if !text.starts_with('m') {
                break;
            }
        }
        postcard::from_bytes(&bytes).context(DAMAGED)
    }
}

/// A launcher's variable, unless it is the decoy of Campion's own.
pub(super) fn offer(name: &str) -> std::result::Result<String, VarError> {
    var(name).ok().filter(|value| !crate::decoy::is_decoy(name, value.as_ref())).ok_or(VarError::NotPresent)
}
