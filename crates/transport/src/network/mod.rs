//! Transports that reach past a job's shared memory.

mod cursor;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod interface;
mod ofi;
mod options;
mod queue;
mod stream;
mod survey;

pub use self::interface::{Config, Contact, Directory, Event, Network, Traffic};
use self::ofi::Ofi;
pub use self::options::{Choice, Options};
use self::stream::Streams;
pub use self::stream::abridge;
pub use self::survey::survey;
use crate::ways::Ways;

/// Starts the best network that the settings allow.
pub fn open(config: Config, survive: bool) -> Result<Box<dyn Network>, String> {
    open_with(config, &Options::from_settings(survive))
}

/// Each network's table.
pub fn ways() -> [(&'static str, Ways); 2] {
    [("tcp", stream::wire::FRAME_LIMIT), ("ofi", ofi::wire::FRAME_LIMIT)]
        .map(|(name, limit)| (name, Ways::of_network(limit)))
}

/// Starts sockets alone, for a few messages that are not worth a fabric.
pub fn open_streams(config: Config) -> Result<Box<dyn Network>, String> {
    Ok(Box::new(Streams::open(config, &Options::from_settings(false))?))
}

pub fn open_with(config: Config, options: &Options) -> Result<Box<dyn Network>, String> {
    match options.choice {
        _ if config.host_only => {}
        Choice::Tcp => {}
        Choice::Ofi => {
            let forced = |reason| format!("{} is ofi, but {reason}", settings::TRANSPORT.name);
            return Ok(Box::new(Ofi::open(config, options).map_err(forced)?));
        }
        Choice::Auto => {
            let mut faster = ofi::choice::adapters();
            faster.extend((!options.provider.is_empty()).then(|| options.provider.clone()));
            if let Some(faster) = faster.first() {
                match Ofi::open(config.clone(), options) {
                    Ok(ofi) => return Ok(Box::new(ofi)),
                    Err(reason) => (config.warn)(format!(
                        "using TCP, not {faster}: {reason}. To use TCP without this warning, set {}=tcp",
                        settings::TRANSPORT.name
                    )),
                }
            }
        }
    }
    Ok(Box::new(Streams::open(config, options)?))
}
