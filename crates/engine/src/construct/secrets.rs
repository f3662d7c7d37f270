//! Two groups learn the secrets of each other's jobs, none of which crosses a network in the clear.
//!
//! The leaders seal them for each other. Each then tells its group, under a pad made from its own
//! job's secret, which every member knows already since it can reach the leader.

use std::collections::BTreeMap;

use bootstrap::seal::{Recipient, Sealed, keyed_hash, seal};

use crate::{Class, Comm, Error, PeerId, Result};

/// By job.
pub type Secrets = BTreeMap<u64, [u8; 32]>;

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(Class::Other, format!("cannot exchange keys with the other group: {cause}"))
}

impl Comm {
    pub(super) fn trade_secrets(
        &self,
        call: &'static str,
        leader: u32,
        swap: impl FnMut(Vec<u8>) -> Result<Vec<u8>>,
    ) -> Result<Secrets> {
        let key = self.secret_of(self.group().peer(leader));
        let mask = |nonce: &[u8; 16], secrets: &mut Secrets| {
            for (job, secret) in secrets {
                let pad = keyed_hash(&key.clone()?, &[nonce, &job.to_le_bytes()[..]].concat());
                secret.iter_mut().zip(pad).for_each(|(byte, pad)| *byte ^= pad);
            }
            Ok::<_, Error>(())
        };
        let lead = || {
            let (nonce, mut secrets) = (bootstrap::random().map_err(failed)?, self.swap_secrets(swap)?);
            mask(&nonce, &mut secrets)?;
            postcard::to_allocvec(&(nonce, secrets)).map_err(failed)
        };
        let told =
            self.bcast_list(call, if self.rank() == leader { lead() } else { Ok(Vec::new()) }, leader)?;
        let (nonce, mut secrets) = postcard::from_bytes(&told).map_err(failed)?;
        mask(&nonce, &mut secrets).map(|()| secrets)
    }

    fn secret_of(&self, member: PeerId) -> Result<[u8; 32]> {
        let (engine, job) = (self.engine(), self.engine().job());
        if engine.process(member).job == job.id {
            return Ok(job.secret);
        }
        engine.contact_of(member)?.map(|contact| contact.secret).ok_or_else(|| failed("a member is unknown"))
    }

    fn swap_secrets(&self, mut swap: impl FnMut(Vec<u8>) -> Result<Vec<u8>>) -> Result<Secrets> {
        let recipient = Recipient::new().map_err(failed)?;
        let their_key = swap(recipient.key.to_vec())?.try_into().map_err(|_| failed("its key is damaged"))?;
        let jobs: BTreeMap<_, _> =
            self.group().peers().map(|peer| (self.engine().process(peer).job, peer)).collect();
        let sealed = |(job, member)| Ok((job, seal(&self.secret_of(member)?, &their_key).map_err(failed)?));
        let ours = jobs.into_iter().map(sealed).collect::<Result<Vec<_>>>()?;
        let theirs = swap(postcard::to_allocvec(&ours).map_err(failed)?)?;
        let theirs: Vec<(u64, Sealed)> = postcard::from_bytes(&theirs).map_err(failed)?;
        theirs.iter().map(|(job, sealed)| Ok((*job, recipient.open(sealed).map_err(failed)?))).collect()
    }
}
