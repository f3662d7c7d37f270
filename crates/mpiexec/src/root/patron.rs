//! The process that has started this launcher to spawn for it.

use bootstrap::control::{Channel, Commission, RELEASE};

use crate::{Error, Result, refuse};

/// The process that started this launcher in order to spawn.
pub struct Patron {
    pub channel: Channel,
    pub secret: [u8; 32],
    pub(super) in_session: bool,
}

impl Patron {
    pub fn on_standard_input() -> Result<Self> {
        let greeted = rustix::stdio::stdin().try_clone_to_owned().and_then(|socket| {
            let mut channel = Channel::new(socket.into())?;
            Ok((channel.receive()?, channel))
        });
        match greeted.map_err(|cause| Error(format!("this is for the library to run: {cause}")))? {
            (Commission::Terms { release, secret }, channel) if release == RELEASE => {
                Ok(Self { channel, secret, in_session: true })
            }
            _ => refuse!(
                "this command is from Campion {RELEASE} and the library is not; put the library's own on PATH"
            ),
        }
    }
}
