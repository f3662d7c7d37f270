//! The providers that Campion knows, and what each needs.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::network::Options;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adapters {
    /// It has a domain for each adapter, named after it, and leaves the choice to the caller.
    Offered,
    /// It picks a near adapter itself.
    Picked,
    /// The same, but it takes to sockets if it can open no adapter.
    PickedOrNone,
    /// It runs over sockets.
    None,
}

#[derive(Clone, Copy)]
pub struct Provider<'a> {
    pub name: &'a str,
    pub adapters: Adapters,
    /// The variable that keeps jobs apart. Endpoints reach each other only if its first value is the same.
    pub partition: Option<&'static str>,
    /// It keeps a cache of registrations only for a caller that leaves local buffers to it.
    pub caches_if_unregistered: bool,
    /// A post to a dead peer crashes the process.
    pub dies_with_peers: bool,
    /// Its adapters do atomics. The others have the target emulate them, which gains nothing over a window's server.
    pub has_atomics: bool,
}

const fn provider(name: &str, adapters: Adapters) -> Provider<'_> {
    Provider {
        name,
        adapters,
        partition: None,
        caches_if_unregistered: false,
        dies_with_peers: false,
        has_atomics: false,
    }
}

/// Best first. Those without adapters are slower than Campion's own TCP.
pub const KNOWN: [Provider; 9] = [
    Provider { partition: Some("SLINGSHOT_VNIS"), has_atomics: true, ..provider("cxi", Adapters::Offered) },
    Provider { caches_if_unregistered: true, ..provider("efa", Adapters::Offered) },
    Provider { partition: Some("FI_OPX_UUID"), ..provider("opx", Adapters::Picked) },
    Provider { partition: Some("FI_PSM2_UUID"), ..provider("psm2", Adapters::Picked) },
    provider("verbs;ofi_rxm", Adapters::Offered),
    Provider { dies_with_peers: true, ..provider("ucx", Adapters::Picked) },
    Provider { partition: Some("FI_PSM3_UUID"), ..provider("psm3", Adapters::PickedOrNone) },
    provider("tcp;ofi_rxm", Adapters::None),
    provider("tcp", Adapters::None),
];

impl<'a> Provider<'a> {
    /// Whichever utility provider lies on top.
    pub fn named(name: &'a str) -> Self {
        let core = |name: &str| name.split(';').next().unwrap_or_default().trim().to_lowercase();
        let known = KNOWN.into_iter().find(|known| core(known.name) == core(name));
        Self { name, ..known.unwrap_or(provider(name, Adapters::None)) }
    }

    pub fn is_hardware(&self) -> bool {
        self.adapters != Adapters::None
    }
}

/// Sets what libfabric takes only from the environment, before it first looks. The user's own values stand.
pub fn prepare_environment(options: &Options, has_hardware: bool) {
    // Registered memory counts as locked.
    let maximum = getrlimit(Resource::Memlock).maximum;
    has_hardware.then(|| setrlimit(Resource::Memlock, Rlimit { current: maximum, maximum }));

    let key = format!("{:032x}", options.job_key);
    let uuid = [&key[..8], &key[8..12], &key[12..16], &key[16..20], &key[20..]].join("-");
    // `ofi_rxm` gives its completion queue 256 entries for each expected peer, and a queue that overruns is lost.
    // The default is 256 peers or 1,024, by release. Adapters refuse a queue of 4 Mi entries.
    let universe = options.peers.clamp(1024, 8192).to_string();
    let patience = options.patience.as_secs().clamp(10, i32::MAX as u64).to_string();
    let for_hardware = [
        // The defaults are the same for all jobs, or else differ between hosts that are reached by ssh.
        ("FI_OPX_UUID", &*key),
        ("FI_PSM2_UUID", &uuid),
        ("FI_PSM3_UUID", &uuid),
        // Each would listen on a port, for a service that Campion does not use.
        ("FI_PSM2_NAME_SERVER", "0"),
        ("FI_PSM3_NAME_SERVER", "0"),
        // Each connects inside the first send to a peer, and aborts the process if that takes 5 or 10 seconds.
        ("FI_PSM2_CONN_TIMEOUT", &patience),
        ("FI_PSM3_CONN_TIMEOUT", &patience),
        // Each would move the rank to a core of its own choice.
        ("HFI_NO_CPUAFFINITY", "1"),
        ("PSM3_NO_CPUAFFINITY", "1"),
        // UCX would take to TCP if it could open no adapter.
        ("FI_UCX_TLS", "^tcp"),
        // Its injection spins until there is room, which may need the peer.
        ("FI_UCX_INJECT_LIMIT", "0"),
        // Closing would wait for ever on a lost peer. What must arrive has been acknowledged by then.
        ("FI_UCX_EP_FLUSH", "0"),
        // Campion has its own shared memory, and with EFA's a rank could not sleep on a descriptor.
        ("FI_EFA_ENABLE_SHM_TRANSFER", "0"),
    ];
    let large = (options.peers > 256).then_some(("FI_UNIVERSE_SIZE", &*universe));
    // With this, removing a lost peer's address ends its transfers.
    let for_all = [("FI_AV_REMOVE_CLEANUP", "1")];
    // With atomics, `ofi_rxm` fails on a key that the cache gives twice, and then forgets the first use of it too.
    let uncached = (options.atomics == Some(true)).then_some(("FI_MR_CACHE_MAX_COUNT", "0"));
    let variables =
        for_hardware.into_iter().chain(large).chain(uncached).filter(|_| has_hardware).chain(for_all);
    for (name, value) in variables.filter(|it| std::env::var_os(it.0).is_none()) {
        // SAFETY: only a thread that reads the environment past Rust's lock at this moment is at risk, as it is from
        // the providers themselves, several of which set variables as they start.
        unsafe { std::env::set_var(name, value) }
    }
}
