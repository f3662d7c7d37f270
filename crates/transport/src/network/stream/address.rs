//! Where a process listens, and the order in which another tries those places.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use super::interfaces::Interface;
use crate::network::cursor::{Cursor, put_text};

/// The most addresses that a process announces.
pub const ADDRESS_LIMIT: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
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

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(name) => write!(f, "@{}", unix_name(*name)),
            Self::Tcp(address) => address.fmt(f),
        }
    }
}

pub fn unix_name(name: u64) -> String {
    format!("campion-{name:016x}")
}

/// Fits an address of the streams into `limit` bytes, at least 128, by leaving out its slowest places.
pub fn abridge(address: &[u8], limit: usize) -> Vec<u8> {
    let Some(mut address) = Address::decode(address) else { return Vec::new() };
    while address.encode().len() > limit && address.ports.pop().is_some() {}
    address.encode()
}

impl Address {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = [self.stack.to_le_bytes(), self.local.to_le_bytes()].concat();
        put_text(&mut out, &self.host);
        for port in &self.ports {
            match port.ip() {
                IpAddr::V4(ip) => out.extend([4].into_iter().chain(ip.octets())),
                IpAddr::V6(ip) => out.extend([6].into_iter().chain(ip.octets())),
            }
            out.extend(port.port().to_le_bytes());
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = Cursor(bytes);
        let (stack, local, host) = (fields.u64()?, fields.u64()?, fields.text()?);
        let mut ports = Vec::new();
        while let Some(family) = fields.u8() {
            let ip = match family {
                _ if ports.len() == ADDRESS_LIMIT => return None,
                4 => IpAddr::from(fields.array::<4>()?),
                6 => IpAddr::from(fields.array::<16>()?),
                _ => return None,
            };
            ports.push(SocketAddr::new(ip, fields.u16()?));
        }
        Some(Self { stack, local, host, ports })
    }

    /// The places worth trying from a process on `stack` with these interfaces, best first.
    pub fn places(&self, stack: u64, ours: &[Interface], force_tcp: bool) -> Vec<Place> {
        let mut ports = self.ports.clone();
        if stack == self.stack {
            if !force_tcp || ports.is_empty() {
                return vec![Place::Unix(self.local)];
            }
            if ports.iter().any(|port| port.ip().is_loopback()) {
                ports.retain(|port| port.ip().is_loopback());
            }
        } else {
            // An address that this host has too, such as a container bridge's, would lead back here.
            ports.retain(|port| !port.ip().is_loopback() && ours.iter().all(|our| our.ip != port.ip()));
            ports.sort_by_key(|port| !ours.iter().any(|our| our.subnet().contains(&port.ip())));
        }
        ports.into_iter().map(Place::Tcp).collect()
    }
}
