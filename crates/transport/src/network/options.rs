//! The settings that concern networks.

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Auto,
    Tcp,
    Ofi,
}

/// Where sockets need no encryption.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Nothing,
    Loopback,
    Network,
}

#[derive(Debug, Clone)]
pub struct Options {
    pub choice: Choice,
    pub trust: Trust,
    /// Names, addresses and subnets; empty for all interfaces.
    pub interfaces: String,
    /// How long another host's kernel may take to pick up one call.
    pub connect_timeout: Duration,
    /// How long a host may be silent.
    pub patience: Duration,
    /// Whether the job goes on after it has given up a host, which may yet come back.
    pub survive: bool,
    /// The name or path of libfabric.
    pub library: String,
    /// Empty for the best that libfabric offers.
    pub provider: String,
    /// Names; empty for all adapters on the best network.
    pub adapters: String,
    pub strict: bool,
    /// Whether windows use the provider's atomics; `None` leaves it to the provider's kind.
    pub atomics: Option<bool>,
    /// Where the kernel describes the hardware.
    pub sysfs: std::path::PathBuf,
    /// How many processes this one may come to talk to.
    pub peers: usize,
    /// Its number among the ranks that lie as it does, by which they spread over equal adapters.
    pub turn: usize,
    /// The same for the jobs of one launcher, and no secret.
    pub job_key: u128,
}

impl Options {
    /// For a job that does or does not `survive` the loss of a host.
    pub fn from_settings(survive: bool) -> Self {
        Self {
            choice: match settings::TRANSPORT.text().as_str() {
                "tcp" => Choice::Tcp,
                "ofi" => Choice::Ofi,
                _ => Choice::Auto,
            },
            trust: match settings::TRUST.text().as_str() {
                "network" => Trust::Network,
                "nothing" => Trust::Nothing,
                _ => Trust::Loopback,
            },
            interfaces: settings::TCP_INTERFACES.text(),
            connect_timeout: settings::CONNECT_TIMEOUT.seconds(),
            patience: settings::host_timeout(survive),
            survive,
            library: settings::OFI_LIBRARY.text(),
            provider: settings::OFI_PROVIDER.text(),
            adapters: settings::OFI_ADAPTERS.text(),
            strict: settings::OFI_STRICT.is_on(),
            atomics: Some(settings::OFI_ATOMICS.text()).filter(|it| it != "auto").map(|it| it == "on"),
            sysfs: "/sys".into(),
            peers: 0,
            turn: 0,
            job_key: 0,
        }
    }

    /// For one of `peers` processes that share a secret.
    pub fn among(self, peers: usize, turn: usize, secret: &[u8; 32]) -> Self {
        let digest = encryption::keyed_hash(secret, b"campion job key");
        Self { peers, turn, job_key: bytemuck::pod_read_unaligned(&digest[..16]), ..self }
    }
}
