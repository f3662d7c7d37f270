//! Agents that join a running pool, through an intercommunicator whose first rank on one side is
//! already an agent: the sponsor. The pool's other agents take no part, and may be in long tasks.

use bootstrap::seal::{self, PublicKey, Recipient, Sealed};
use engine::{Comm, Mode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Pool;
use crate::cards::{Pass, contact_of, who_is};
use crate::{Error, Options, Result};

/// The pool's key and secret, or why there are none.
type Invitation = std::result::Result<(u64, Sealed), String>;

fn other(cause: impl ToString) -> Error {
    Error::Other(cause.to_string())
}

fn private(bridge: &Comm) -> Result<Comm> {
    let text = "agents join a pool through an intercommunicator, such as spawning or connecting gives";
    bridge.remote_group().ok_or_else(|| Error::Invalid(text.to_owned()))?;
    Ok(bridge.private()?)
}

/// Synchronous, so that no step is taken before the one before it is known to the other side.
fn say(bridge: &Comm, to: u32, value: &impl Serialize) -> Result<()> {
    Ok(bridge.send_bytes(&postcard::to_allocvec(value).map_err(other)?, to, 0, Mode::Synchronous)?)
}

fn hear<T: DeserializeOwned>(bridge: &Comm, from: u32) -> Result<T> {
    postcard::from_bytes(&bridge.recv_bytes(from, 0)?).map_err(other)
}

impl Pool {
    /// Makes agents of the remote group, which calls [`Self::join`]. Every member of the local group
    /// calls this, and its first rank does the work.
    pub fn admit(&self, bridge: &Comm) -> Result<()> {
        let bridge = private(bridge)?;
        if bridge.rank() != 0 {
            return Ok(());
        }
        let text = "the pool was not created as joinable; set that option on every agent";
        let joinable = self.options.joinable.then_some(()).ok_or_else(|| Error::Invalid(text.to_owned()));
        let open = joinable.and(self.check_present());
        // One that dies meanwhile is simply not admitted.
        let invited: Vec<_> =
            (0..bridge.addressed().size()).filter(|&it| self.invite(&bridge, it, &open).is_ok()).collect();
        open?;
        let admitted = self.enrol(&bridge, &invited);
        let verdict = admitted.as_ref().map_err(Error::to_string);
        invited.into_iter().for_each(|rank| drop(say(&bridge, rank, &verdict)));
        admitted
    }

    fn invite(&self, bridge: &Comm, rank: u32, open: &Result<()>) -> Result<()> {
        let recipient: PublicKey = hear(bridge, rank)?;
        let sealed = open.as_ref().map_err(Error::to_string);
        let sealed =
            sealed.and_then(|()| seal::seal(&self.pass.secret, &recipient).map_err(|it| it.to_string()));
        let invitation: Invitation = sealed.map(|sealed| (self.pass.key, sealed));
        say(bridge, rank, &invitation)
    }

    fn enrol(&self, bridge: &Comm, ranks: &[u32]) -> Result<()> {
        let engine = bridge.engine();
        let card = |&rank: &u32| {
            let peer = bridge.addressed().peer(rank);
            let who = who_is(engine, peer);
            // One of this job has published its address by the time that it needs to.
            let contact = (peer >= engine.job().size).then(|| contact_of(engine, peer)).transpose()?;
            Ok((who, contact.map(|contact| self.pass.write_card(who, &contact)).unwrap_or_default()))
        };
        let joiners = ranks.iter().map(card).collect::<Result<_>>()?;
        let ticket = self.tell(|agent| agent.admit(joiners));
        let text = "every agent of the pool must be joinable, and none that joins may have been one before";
        let admitted = self.wait(None, |agent| agent.answer(ticket))? == Some(true);
        admitted.then_some(()).ok_or_else(|| Error::Invalid(text.to_owned()))
    }

    /// Joins the pool whose agent calls [`Self::admit`] on the other side of `bridge`.
    pub fn join(bridge: &Comm, options: Result<Options>) -> Result<Self> {
        let bridge = private(bridge)?;
        let refused = |why| Error::Invalid(format!("the pool has refused this agent: {why}"));
        let recipient = Recipient::new().map_err(other)?;
        say(&bridge, 0, &recipient.key)?;
        let (key, sealed) = hear::<Invitation>(&bridge, 0)?.map_err(refused)?;
        let pass = Pass { key, secret: recipient.open(&sealed).map_err(other)? };
        // If the sponsor has died, this agent may be admitted or not, and waits to be called.
        let admission =
            || hear::<std::result::Result<(), String>>(&bridge, 0).unwrap_or(Ok(())).map_err(refused);
        Self::start(bridge.session(), pass, &[], options, admission)
    }
}
