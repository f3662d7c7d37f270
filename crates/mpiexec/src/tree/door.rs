//! Where an agent of a Slurm step waits for its parent. srun's input goes to all tasks alike, and stalls for all
//! when one host does, so it cannot carry the links. Each agent opens a port instead, and says on its output
//! where. With that goes a password that only the root can read, and which both ends then show that they know.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;

use bootstrap::control::frame;
use bootstrap::seal::{PublicKey, Sealed, keyed_hash, seal};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, connect, socket_with, sockopt};
use serde::{Deserialize, Serialize};

use crate::protocol::Door;
use crate::system::Watch;

/// Starts the line that holds a [`Notice`].
pub const NOTICE: &str = "campion-agent-at ";

/// Callers that may be slow to show the password. A further one pushes out the oldest.
const MOST_CALLERS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Notice {
    /// Slurm's name for the host, and its own.
    pub names: [String; 2],
    pub address: SocketAddr,
    pub password: Sealed,
}

impl Door {
    /// The parent's first bytes.
    pub fn knock(&self) -> [u8; 32] {
        keyed_hash(&self.password, b"parent")
    }

    /// The agent's first bytes.
    pub fn answer(&self) -> [u8; 32] {
        keyed_hash(&self.password, b"agent")
    }

    /// It does not wait for the connection to be made.
    pub fn dial(&self) -> io::Result<OwnedFd> {
        let family = if self.address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let socket =
            socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
        sockopt::set_tcp_nodelay(&socket, true)?;
        match connect(&socket, &self.address) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
            Err(error) => Err(error.into()),
        }
    }
}

/// The connection from this agent's parent and its password, or `None` if the job ends first, which closes standard input.
pub fn await_parent(root: &PublicKey) -> io::Result<Option<(OwnedFd, [u8; 32])>> {
    let listener = TcpListener::bind((own_address()?, 0))?;
    listener.set_nonblocking(true)?;
    let password = bootstrap::random().map_err(io::Error::other)?;
    let door = Door { address: listener.local_addr()?, password };
    let names = [std::env::var("SLURMD_NODENAME").unwrap_or_default(), bootstrap::host_name()];
    let notice =
        Notice { names, address: door.address, password: seal(&password, root).map_err(io::Error::other)? };
    writeln!(io::stdout(), "{NOTICE}{}", hex::encode(frame::encode(&notice)))?;

    let (input, mut callers) = (rustix::stdio::stdin(), VecDeque::<(TcpStream, Vec<u8>)>::new());
    loop {
        let mut watch = Watch::<bool>::new();
        watch.readable(&input, true);
        watch.readable(&listener, false);
        callers.iter().for_each(|(caller, _)| watch.readable(caller, false));
        if watch.wait().contains(&true) {
            return Ok(None);
        }
        if let Ok((caller, _)) = listener.accept() {
            caller.set_nonblocking(true)?;
            callers.push_front((caller, Vec::new()));
            callers.truncate(MOST_CALLERS);
        }
        for (mut caller, mut said) in std::mem::take(&mut callers) {
            match (&caller).take(32 - said.len() as u64).read_to_end(&mut said) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => callers.push_back((caller, said)),
                // Compared by their hashes, so that the time taken tells nothing.
                Ok(_) if keyed_hash(&password, &said) == keyed_hash(&password, &door.knock()) => {
                    caller.set_nodelay(true)?;
                    caller.write_all(&door.answer())?;
                    return Ok(Some((caller.into(), password)));
                }
                _ => {}
            }
        }
    }
}

/// This host's address on the network over which srun has reached it. No packet is sent.
fn own_address() -> io::Result<IpAddr> {
    let srun = std::env::var("SLURM_LAUNCH_NODE_IPADDR").ok().and_then(|text| text.parse::<IpAddr>().ok());
    let srun =
        srun.ok_or_else(|| io::Error::other("Slurm has not set SLURM_LAUNCH_NODE_IPADDR; set CAMPION_SSH"))?;
    let socket = UdpSocket::bind(if srun.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect((srun, 9))?;
    Ok(socket.local_addr()?.ip())
}
