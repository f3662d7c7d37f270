//! How this process names and reaches the processes of any job, and is reached by them.

use std::sync::Arc;

use bootstrap::Report;
use transport::network::{self, Config};

use crate::{Contact, Engine, Error, PeerId, ProcessId, Result};

impl Engine {
    /// The name by which all processes know one.
    pub fn process(&self, peer: PeerId) -> ProcessId {
        let own = (peer < self.job.size).then_some(ProcessId { job: self.job.id, rank: peer });
        own.unwrap_or_else(|| self.lanes.first.lock().peers.process(peer))
    }

    /// This process's number for one that may be of another job. It can be sent to only once it has
    /// a contact, or has sent here.
    pub fn introduce(&self, process: ProcessId, contact: Option<Contact>) -> PeerId {
        self.connections.contacts.lock().unwrap().extend(contact.map(|contact| (process, contact)));
        self.lanes.first.lock().peers.identify(process)
    }

    /// How a process of another job can reach this one; that starts the network if need be.
    pub fn own_contact(&self) -> Result<Contact> {
        self.open_to_other_jobs(self.is_host_only())?;
        let address = self.lanes.first.lock().links.network.as_mut().map(|it| it.address_for_other_jobs());
        let address = address.transpose().map_err(Error::other)?.unwrap_or_default();
        Ok(Contact { address, secret: self.job.secret })
    }

    /// Whether other jobs are met without opening a network port.
    pub(crate) fn is_host_only(&self) -> bool {
        self.job.placement.hosts() <= 1
            && settings::TRANSPORT.text() == "auto"
            && !settings::REMOTE_PEERS.is_on()
    }

    pub(crate) fn open_to_other_jobs(&self, host_only: bool) -> Result<()> {
        let (mut has_network, secret) = (self.has_opened_network.lock().unwrap(), self.job.secret);
        if !*has_network {
            let (me, launcher) = (self.process(self.me()), self.job.launcher.clone());
            let warn = Arc::new(move |text| launcher.report(Report::Warning(text)));
            let config = Config { me, secret, host_only, directory: self.directory(), warn };
            let job = &self.job;
            let turn = job.localities.turn_of(job.rank).unwrap_or_else(|| job.local_rank());
            let options = network::Options::from_settings(job.survive);
            let options = options.among(job.universe_size.max(job.size) as usize, turn, &secret);
            let network = os::idle::ignoring_new_threads(|| network::open_with(config, &options))
                .map_err(Error::other)?;
            self.job.launcher.publish_address(&network.address()).map_err(Error::other)?;
            *has_network = true;
            self.lanes.adopt(network);
        }
        Ok(())
    }

    fn directory(&self) -> network::Directory {
        let (job, contacts) = (self.job.clone(), self.connections.contacts.clone());
        Arc::new(move |process| {
            let known = contacts.lock().unwrap().get(&process).cloned();
            if known.is_some() || process.job != job.id {
                return Ok(known);
            }
            let address = job.launcher.address_of(process.rank).map_err(|error| error.to_string())?;
            Ok(address.map(|address| Contact { address, secret: job.secret }))
        })
    }

    /// How to reach a process, if that is known.
    pub fn contact_of(&self, peer: PeerId) -> Result<Option<Contact>> {
        self.directory()(self.process(peer)).map_err(Error::other)
    }
}
