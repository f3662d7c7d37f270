//! `FI_MR_RAW`: a key that is longer than a word, which a peer has to map to one of its own before use.

use super::abi::{FI_GET_RAW_MR, FI_MAP_RAW_MR, FI_UNMAP_KEY, fi_mr_map_raw, fi_mr_raw_attr};
use super::object::{Code, Object};
use crate::network::rdma::{RAW_KEY_LIMIT, RawKey};

impl RawKey {
    pub(super) fn of(region: &Object) -> Result<Self, Code> {
        let mut this = Self { len: RAW_KEY_LIMIT, ..Self::default() };
        let (base_addr, raw_key, key_size) =
            (&raw mut this.base, (&raw mut this.bytes).cast(), &raw mut this.len);
        let mut request = fi_mr_raw_attr { flags: 0, base_addr, raw_key, key_size };
        // SAFETY: fi_mr_raw_attr, which writes no more than it is told there is room for.
        unsafe { region.control(FI_GET_RAW_MR, (&raw mut request).cast()) }.map(|()| this)
    }

    /// A key for transfers in this domain, until [`Self::unmap`].
    pub(super) fn map(mut self, domain: &Object) -> Result<u64, Code> {
        let (mut key, raw_key, key_size) = (0, (&raw mut self.bytes).cast(), self.len.min(RAW_KEY_LIMIT));
        let mut request =
            fi_mr_map_raw { flags: 0, base_addr: self.base, raw_key, key_size, key: &raw mut key };
        // SAFETY: fi_mr_map_raw, on bytes that are there.
        unsafe { domain.control(FI_MAP_RAW_MR, (&raw mut request).cast()) }.map(|()| key)
    }

    /// # Safety
    /// The key was mapped in this domain, and no operation uses it now or later.
    pub(super) unsafe fn unmap(mut key: u64, domain: &Object) {
        // SAFETY: as the caller promises.
        _ = unsafe { domain.control(FI_UNMAP_KEY, (&raw mut key).cast()) };
    }
}
