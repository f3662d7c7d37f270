//! This host's network interfaces, and the user's choice among them.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;

use if_addrs::{IfAddr, Ifv4Addr, Ifv6Addr};
use ipnet::IpNet;
use itertools::Itertools;

pub struct Interface {
    pub name: String,
    pub ip: IpAddr,
    pub subnet: IpNet,
}

impl Interface {
    /// Whether a word of the setting names this interface, or a subnet that it is on.
    fn is_named_by(&self, word: &str) -> bool {
        let is_in_subnet = word.parse::<IpNet>().is_ok_and(|subnet| subnet.contains(&self.ip));
        is_in_subnet || word.eq_ignore_ascii_case(&self.name) || word.parse() == Ok(self.ip)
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
    let found = if_addrs::get_if_addrs().map_err(|why| format!("cannot list network interfaces: {why}"))?;
    let (up, mut all) = (found.into_iter().filter(|it| it.is_oper_up() || it.is_loopback()), Vec::new());
    // A link-local IPv6 address means nothing without the other host's name for the link.
    for found in up.filter(|found| !(found.is_link_local() && found.ip().is_ipv6())) {
        let (IfAddr::V4(Ifv4Addr { prefixlen, .. }) | IfAddr::V6(Ifv6Addr { prefixlen, .. })) = found.addr;
        let ip = found.ip();
        all.push(Interface { name: found.name, ip, subnet: IpNet::new(ip, prefixlen).unwrap_or(ip.into()) });
    }
    all.sort_by_cached_key(|found| (!found.ip.is_loopback(), Reverse(found.speed()), found.ip.is_ipv6()));
    Ok(all)
}

/// The addresses among `all` that a list of names, addresses and subnets picks, in its order.
pub fn chosen(all: &[Interface], list: &str) -> Result<Vec<IpAddr>, String> {
    let named = |word| all.iter().filter(move |found| found.is_named_by(word)).map(|found| found.ip);
    let chosen = list.split([',', ' ', '\t']).flat_map(named).unique().collect_vec();
    if chosen.is_empty() {
        let (setting, host, all) = (settings::TCP_INTERFACES.name, host_name(), describe(all));
        return Err(format!("{setting} is {list:?}, which names nothing on {host}; it has {all}"));
    }
    Ok(chosen)
}

pub fn describe(interfaces: &[Interface]) -> String {
    let each: Vec<_> = interfaces.iter().map(|found| format!("{} {}", found.name, found.subnet)).collect();
    if each.is_empty() { "no interface that is up".to_owned() } else { each.join(", ") }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Tells this kernel and network namespace from all others.
pub fn stack() -> u64 {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| host_name());
    let namespace = std::fs::metadata("/proc/thread-self/ns/net").map_or(0, |found| found.ino());
    rustc_hash::FxBuildHasher.hash_one((boot, namespace))
}
