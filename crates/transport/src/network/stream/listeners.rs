//! The sockets on which a process can be called.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use rustix::io::Errno;

use super::address::{ADDRESS_LIMIT, Address, Place};
use super::interfaces::{self, Interface};
use super::socket::{Socket, explain};
use crate::network::Options;
use crate::network::interface::random;

pub struct Listeners {
    pub sockets: Vec<Socket>,
    pub address: Address,
    /// All of this host's, chosen or not.
    pub interfaces: Vec<Interface>,
}

impl Listeners {
    /// With `host_only`, no network port opens.
    pub fn open(host_only: bool, options: &Options) -> Result<Self, String> {
        let (local, host) = (u64::from_le_bytes(random()), interfaces::host_name());
        let failed = |error| format!("cannot listen for other processes on {host}: {}", explain(error));
        let mut this = Self {
            sockets: vec![Socket::listen(Place::Unix(local)).map_err(failed)?],
            address: Address { stack: interfaces::stack(), local, host: host.clone(), ports: Vec::new() },
            interfaces: Vec::new(),
        };
        if host_only {
            return Ok(this);
        }
        this.interfaces = interfaces::all()?;
        if options.interfaces.is_empty() {
            let mut ips: Vec<_> = this.interfaces.iter().map(|found| found.ip).collect();
            let port = this.listen(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| {
                ips.retain(IpAddr::is_ipv4);
                this.listen(Ipv4Addr::UNSPECIFIED.into())
            });
            let port = port.map_err(failed)?;
            this.address.ports =
                ips.iter().take(ADDRESS_LIMIT).map(|&ip| SocketAddr::new(ip, port)).collect();
        } else {
            for chosen in
                interfaces::chosen(&this.interfaces, &options.interfaces)?.iter().take(ADDRESS_LIMIT)
            {
                match this.listen(chosen.ip) {
                    Ok(port) => this.address.ports.push(SocketAddr::new(chosen.ip, port)),
                    // An IPv6 address cannot be bound while the kernel checks that it is unique.
                    Err(Errno::ADDRNOTAVAIL) if !this.address.ports.is_empty() => {}
                    Err(error) => return Err(failed(error)),
                }
            }
        }
        Ok(this)
    }

    fn listen(&mut self, ip: IpAddr) -> Result<u16, Errno> {
        let socket = Socket::listen(Place::Tcp(SocketAddr::new(ip, 0)))?;
        let port = socket.port()?;
        self.sockets.push(socket);
        Ok(port)
    }
}
