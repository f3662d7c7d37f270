//! Watches the hosts at the other end of connections: names a silent one soon, and gives it up late.

use std::time::{Duration, Instant};

use super::address::Address;
use super::socket::{Health, Socket};
use crate::ProcessId;
use crate::network::Options;
use crate::network::interface::{Config, Directory, Warner};

pub struct Sentry {
    directory: Directory,
    patience: Duration,
    warner: Warner,
}

impl Sentry {
    pub fn new(config: &Config, options: &Options) -> Self {
        Self { directory: config.directory.clone(), patience: options.patience, warner: Warner::new(config) }
    }

    /// An error is the reason to give the connection up.
    pub fn examine(&mut self, peer: ProcessId, socket: &mut Socket, now: Instant) -> Result<(), String> {
        let (health, seconds) = (socket.health(now, self.patience), self.patience.as_secs());
        if health == Health::Sound {
            return Ok(());
        } else if health == Health::CutOff {
            return Err(format!("its host has not answered for {seconds} s"));
        }
        // Asked for at the first doubt, since the directory may have to fetch it.
        let address = (self.directory)(peer).ok().flatten().and_then(|it| Address::decode(&it.address));
        if health == Health::Silent
            && let Some(host) = address.map(|it| it.host).or_else(|| Some(socket.peer_ip()?.to_string()))
        {
            self.warner.warn(format!(
                "host {host} has fallen silent on the ranks' network; waiting up to {seconds} seconds (see {})",
                settings::HOST_TIMEOUT.name
            ));
        }
        Ok(())
    }
}
