//! Where a process listens, and the order in which another tries those places.

use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::interfaces::Interface;
use crate::network::record::encode;

/// The most addresses that a process announces.
pub const ADDRESS_LIMIT: usize = 16;

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// The same for processes that share a loopback interface and abstract sockets.
    pub stack: u64,
    /// Names the abstract Unix socket.
    pub local: u64,
    /// Only for messages: names are never resolved.
    pub host: String,
    /// Fastest interface first.
    pub ports: Vec<SocketAddr>,
}

/// One place to try.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Unix(u64),
    Tcp(SocketAddr),
}

impl Place {
    pub fn ip(self) -> Option<IpAddr> {
        if let Self::Tcp(address) = self { Some(address.ip()) } else { None }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unix(name) => write!(f, "@campion-{name:016x}"),
            Self::Tcp(address) => address.fmt(f),
        }
    }
}

/// Fits an encoded address into `limit` bytes, at least 128, by leaving out its slowest places.
pub fn abridge(address: &[u8], limit: usize) -> Vec<u8> {
    let Some(mut address) = Address::decode(address) else { return Vec::new() };
    while encode(&address).len() > limit && address.ports.pop().is_some() {}
    encode(&address)
}

impl Address {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes::<Self>(bytes).ok().filter(|address| address.ports.len() <= ADDRESS_LIMIT)
    }

    /// The places worth trying from a process on `stack` with these interfaces, best first.
    pub fn places(&self, stack: u64, ours: &[Interface], force_tcp: bool) -> Vec<Place> {
        let mut ports = self.ports.clone();
        if stack == self.stack {
            if !force_tcp || ports.is_empty() {
                return vec![Place::Unix(self.local)];
            }
            let has_loopback = ports.iter().any(|port| port.ip().is_loopback());
            ports.retain(|port| port.ip().is_loopback() == has_loopback);
        } else {
            // An address that this host has too, such as a container bridge's, would lead back here.
            ports.retain(|port| !port.ip().is_loopback() && ours.iter().all(|our| our.ip != port.ip()));
            ports.sort_by_key(|port| !ours.iter().any(|our| our.subnet.contains(&port.ip())));
        }
        ports.into_iter().map(Place::Tcp).collect()
    }
}
