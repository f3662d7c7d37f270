//! libfabric: frames in reliable datagrams, and fetches by RDMA reads.
//!
//! Datagrams have no connection to prove, and providers differ in whether they notice a death. So a pair keeps its
//! socket, which proves the job's secret, carries the endpoint's name and a pass for its packets, ends when the peer
//! does, and carries the traffic itself where the fabric does not reach.

pub mod adapters;
mod channel;
pub mod choice;
pub mod libfabric;
pub mod packet;
pub mod providers;

use std::time::{Duration, Instant};

pub use self::channel::{Channel, cut};
use self::libfabric::{Code, Endpoint, Region, TRY_AGAIN};
use super::{Options, context::Context, interface::random, record::FabricAddress};

/// How long a rank goes on polling a provider that cannot wake it.
const POLLING_PERIOD: Duration = Duration::from_millis(100);

pub const MEMORY_ADVICE: &str = "raise `ulimit -v`, or set CAMPION_TRANSPORT=tcp, which needs less memory";

/// A provider gets its buffers only when a post needs them, and if it cannot, says to try again for ever.
/// None asks for so much at once: `ofi_rxm` grows by 17 MiB.
pub fn is_short_of_memory() -> bool {
    os::Mapping::private(64 << 20).is_err()
}

pub struct Fabric {
    pub name: String,
    pub endpoint: Endpoint,
    /// The peer to which each pass was given.
    pub passes: rustc_hash::FxHashMap<u64, usize>,
    /// A software provider's read from a silent host neither ends nor can be cancelled, except by closing the
    /// endpoint. So where a job goes on without a host, fetches use the socket.
    pub may_read: bool,
    /// When this rank first wanted to sleep, since anything last moved.
    pub idle_since: Option<Instant>,
}

impl Fabric {
    pub fn open(options: &Options) -> Result<Self, String> {
        let endpoint = choice::open(options).map_err(|reason| match is_short_of_memory() {
            true => format!("{reason}. Memory is short: {MEMORY_ADVICE}"),
            false => reason,
        })?;
        let (offer, strict) = (&endpoint.offer, options.strict);
        let name = format!("ofi ({}{})", offer.provider, if strict { ", strict" } else { "" });
        let may_read = !options.survive || strict || choice::is_hardware(offer);
        Ok(Self { name, endpoint, passes: Default::default(), may_read, idle_since: None })
    }

    /// Our address, with a new pass for this peer.
    pub fn invite(&mut self, peer: usize) -> FabricAddress {
        let (Endpoint { offer, domain, .. }, pass) = (&self.endpoint, u64::from_le_bytes(random()));
        self.passes.insert(pass, peer);
        FabricAddress { dialect: offer.dialect.clone(), name: domain.name.clone(), pass }
    }

    /// The handle and the pass for a peer's address, or why it is of no use.
    pub fn resolve(&self, theirs: FabricAddress) -> Result<(u64, u64), String> {
        let Endpoint { offer, domain, .. } = &self.endpoint;
        if theirs.dialect != offer.dialect {
            return Err(format!("one runs {}, and the other {}", offer.dialect, theirs.dialect));
        }
        Ok((domain.resolve(theirs.name).map_err(|code| self.explain(code))?, theirs.pass))
    }

    pub fn explain(&self, code: Code) -> String {
        format!("{} reports: {}", self.endpoint.offer.provider, self.endpoint.offer.library.explain(code))
    }

    /// Registers memory for one transfer, so that no registration outlives the mapping that it was made for.
    /// Providers for which that is costly keep a cache of their own, and watch for changes to the address space.
    pub fn register(&self, spans: &[os::Span], access: u64, context: &Context) -> Option<Vec<Region>> {
        let Endpoint { offer, domain, .. } = &self.endpoint;
        let regions = spans.iter().filter_map(|&span| domain.register(span, access).transpose());
        let remedy = "so its message is copied; check `ulimit -l`";
        let warn = |reason| context.warn(format!("libfabric cannot register a buffer ({reason}), {remedy}"));
        regions.collect::<Result<_, _>>().map_err(|code| warn(offer.library.explain(code))).ok()
    }

    /// `has_refusal` says that a post waits to be tried again, for which only a completion would wake this rank.
    pub fn may_sleep(&mut self, has_refusal: bool) -> bool {
        let must_poll = has_refusal && self.endpoint.under_way() == 0;
        match (self.endpoint.post_receives(), self.endpoint.domain.may_sleep()) {
            (Err(TRY_AGAIN), _) | (_, Some(false)) => false,
            (_, Some(true)) if !must_poll => true,
            _ => self.idle_since.get_or_insert_with(Instant::now).elapsed() >= POLLING_PERIOD,
        }
    }
}
