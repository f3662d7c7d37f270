//! The sockets on which a process can be called.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use super::task::Local;
use crate::network::socket::{Address, Place, Socket, address::ADDRESS_LIMIT, interfaces};
use crate::network::{context::Context, descriptors::explain, interface::random};

/// Listens on a Unix socket and, unless all peers are on this host, on the chosen interfaces.
pub fn listen(context: &Arc<Context>) -> Result<(Vec<Socket>, Local), String> {
    let (local, host) = (u64::from_le_bytes(random()), interfaces::host_name());
    let failed = |error| format!("cannot listen for other processes on {host}: {}", explain(error));
    let mut sockets = vec![Socket::listen(Place::Unix(local), context).map_err(failed)?];
    let mut open = |ip: IpAddr| {
        sockets.push(Socket::listen(Place::Tcp((ip, 0).into()), context)?);
        SocketAddr::try_from(rustix::net::getsockname(&sockets[sockets.len() - 1].fd)?)
    };
    let (is_open, list, mut ports) = (!context.config.host_only, &context.options.interfaces, Vec::new());
    let all = if is_open { interfaces::all()? } else { Vec::new() };
    if is_open && list.is_empty() {
        let bound = open(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| open(Ipv4Addr::UNSPECIFIED.into()));
        let bound = bound.map_err(failed)?;
        let served = all.iter().filter(|found| bound.is_ipv6() || found.ip.is_ipv4());
        ports.extend(served.take(ADDRESS_LIMIT).map(|found| SocketAddr::new(found.ip, bound.port())));
    } else if is_open {
        for ip in interfaces::chosen(&all, list)?.into_iter().take(ADDRESS_LIMIT) {
            match open(ip) {
                // An IPv6 address cannot be bound while the kernel checks that it is unique.
                Err(rustix::io::Errno::ADDRNOTAVAIL) if !ports.is_empty() => {}
                bound => ports.push(bound.map_err(failed)?),
            }
        }
    }
    let address = Address { stack: interfaces::stack(), local, host, ports };
    Ok((sockets, Local { address, interfaces: all, ..Local::default() }))
}
