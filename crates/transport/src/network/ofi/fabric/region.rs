//! Memory that is registered with the provider.

use os::Span;

use super::object::Object;

/// Registered memory. It must be dropped before its endpoint.
pub struct Region {
    pub(super) object: Object,
    pub(super) span: Span,
    pub(super) access: u64,
    /// What a peer calls the first byte.
    pub base: u64,
    pub key: u64,
}
