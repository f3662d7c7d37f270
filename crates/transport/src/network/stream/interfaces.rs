//! This host's network interfaces, and the user's choice among them.

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;

use if_addrs::IfAddr;
use ipnet::IpNet;

#[derive(Debug, Clone)]
pub struct Interface {
    pub name: String,
    pub ip: IpAddr,
    pub prefix: u8,
}

impl Interface {
    pub fn subnet(&self) -> IpNet {
        IpNet::new(self.ip, self.prefix).unwrap_or(self.ip.into())
    }

    /// Whether a word of the setting names this interface, or a subnet that it is on.
    fn is_named_by(&self, word: &str) -> bool {
        word.eq_ignore_ascii_case(&self.name)
            || word.parse() == Ok(self.ip)
            || word.parse::<IpNet>().is_ok_and(|subnet| subnet.contains(&self.ip))
    }

    /// In Mbit/s. Virtual devices claim speeds that mean nothing, and count as slowest.
    fn speed(&self) -> u64 {
        let folder = std::path::Path::new("/sys/class/net").join(&self.name);
        let is_real = ["device", "bonding"].iter().any(|entry| folder.join(entry).exists());
        let speed = || std::fs::read_to_string(folder.join("speed")).ok()?.trim().parse().ok();
        if is_real { speed().unwrap_or(1) } else { 0 }
    }
}

/// The addresses of the interfaces that are up, fastest first, and IPv4 before IPv6.
pub fn all() -> Result<Vec<Interface>, String> {
    let found =
        if_addrs::get_if_addrs().map_err(|error| format!("cannot list network interfaces: {error}"))?;
    let usable = found.into_iter().filter(|found| {
        // A link-local IPv6 address means nothing without the other host's name for the link.
        (found.is_oper_up() || found.is_loopback()) && !(found.is_link_local() && found.ip().is_ipv6())
    });
    let mut all: Vec<_> = usable
        .map(|found| {
            let prefix = match &found.addr {
                IfAddr::V4(address) => address.prefixlen,
                IfAddr::V6(address) => address.prefixlen,
            };
            Interface { ip: found.ip(), name: found.name, prefix }
        })
        .collect();
    all.sort_by_cached_key(|found| (!found.ip.is_loopback(), Reverse(found.speed()), found.ip.is_ipv6()));
    Ok(all)
}

/// Those of `all` that a list of names, addresses and subnets picks, in its order.
pub fn chosen(all: &[Interface], list: &str) -> Result<Vec<Interface>, String> {
    let mut chosen: Vec<Interface> = Vec::new();
    for word in list.split([',', ' ', '\t']).filter(|word| !word.is_empty()) {
        for found in all.iter().filter(|found| found.is_named_by(word)) {
            if chosen.iter().all(|earlier| earlier.ip != found.ip) {
                chosen.push(found.clone());
            }
        }
    }
    if chosen.is_empty() {
        let (setting, host) = (settings::TCP_INTERFACES.name, host_name());
        return Err(format!(
            "{setting} is {list:?}, which names nothing on {host}; it has {}",
            describe(all)
        ));
    }
    Ok(chosen)
}

pub fn describe(interfaces: &[Interface]) -> String {
    let each: Vec<_> = interfaces.iter().map(|found| format!("{} {}", found.name, found.subnet())).collect();
    if each.is_empty() { "no interface that is up".to_owned() } else { each.join(", ") }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Tells this kernel and network namespace from all others.
pub fn stack() -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| host_name());
    let namespace = std::fs::metadata("/proc/thread-self/ns/net").map_or(0, |found| found.ino());
    (boot, namespace).hash(&mut hasher);
    hasher.finish()
}
