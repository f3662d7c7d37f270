//! Users' buffers, as the provider and the peers reach them.

use os::Span;

use super::libfabric::{Endpoint, Region};
use super::table::Fabric;

impl Fabric {
    /// Registers memory for one transfer, so that no registration outlives the mapping that it was made for.
    /// Providers for which that is costly keep a cache of their own, and watch for changes to the address space.
    pub(super) fn register(&self, spans: &[Span], access: u64) -> Option<Vec<Region>> {
        let Endpoint { offer, domain, .. } = self.endpoint.as_ref().filter(|_| self.may_use_rdma())?;
        let regions = spans.iter().filter_map(|&span| domain.register(span, access).transpose());
        let remedy = "so its bytes are copied; check `ulimit -l`";
        let warn =
            |reason| self.context.warn(format!("libfabric cannot register a buffer ({reason}), {remedy}"));
        regions.collect::<Result<_, _>>().map_err(|code| warn(offer.library.explain(code))).ok()
    }
}
