//! The transport that reaches past a job's shared memory, by sockets and by libfabric.
//!
//! The public modules are the parsers of what peers send. They do no I/O, so they can be fuzzed.

mod connect;
mod context;
mod descriptors;
mod frames;
mod interface;
mod ofi;
mod options;
mod queue;
pub mod rdma;
pub mod record;
mod routes;
mod socket;
pub mod survey;
mod transport;

pub use self::connect::handshake;
pub use self::interface::{Config, Contact, Directory, Event, Network, Path, Sink, Traffic};
pub use self::ofi::{greeting, packet};
pub use self::options::{Choice, Options, Trust};
pub use self::socket::address::{self, abridge};
pub use self::survey::survey;
use self::{ofi::Fabric, routes::Routes, transport::table::Transport};
use crate::ways::Ways;

/// Each network's table.
pub fn ways() -> [(&'static str, Ways); 2] {
    [("tcp", Ways::of_network(record::FRAME_LIMIT)), ("ofi", Ways::of_network(packet::FRAME_LIMIT))]
}

/// Starts sockets alone, for a few messages that are not worth a fabric.
pub fn open_streams(config: Config) -> Result<Box<dyn Network>, String> {
    Ok(Box::new(Transport::open(config, Options::from_settings(false))?))
}

/// Starts the best network that the options allow.
pub fn open_with(config: Config, options: &Options) -> Result<Box<dyn Network>, String> {
    let setting = settings::TRANSPORT.name;
    let open = || Fabric::new(config.clone(), options.clone(), ofi::open(options)?);
    let fabric = match options.choice {
        _ if config.host_only => None,
        Choice::Tcp => None,
        Choice::Ofi => Some(open().map_err(|why| format!("{setting} is ofi, but {why}"))?),
        Choice::Auto => {
            let named = [&options.provider, &options.adapters].into_iter().find(|it| !it.is_empty()).cloned();
            let remedy = format!("To use TCP without this warning, set {setting}=tcp");
            let warn = |faster, reason| (config.warn)(format!("using TCP, not {faster}: {reason}. {remedy}"));
            let faster = ofi::choice::linked_adapters(options).into_iter().next().or(named);
            faster.and_then(|faster| open().map_err(|reason| warn(faster, reason)).ok())
        }
    };
    Ok(match fabric {
        Some(fabric) => Box::new(Routes::open(fabric)?),
        None => Box::new(Transport::open(config, options.clone())?),
    })
}
