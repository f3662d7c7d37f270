//! Spawning: the parent opens a port and has the launcher start a job, which connects as it starts.

use std::time::{Duration, Instant};

use bootstrap::control::{Answer, Question, Spawn};

use super::Offspring;
use super::port::Port;
use crate::construct::Swap;
use crate::{Class, Comm, Result};

/// How often the launcher is asked whether the new job is still on its way.
const ENQUIRY: Duration = Duration::from_millis(50);

impl Comm {
    /// Starts a job and gives the intercommunicator to it. `offspring` is called on `root` alone.
    pub fn spawn(
        &self,
        call: &'static str,
        root: u32,
        offspring: impl FnOnce() -> Result<Vec<Offspring>>,
    ) -> Result<Self> {
        self.check_intra().and(self.root(root.cast_signed().into()))?;
        let (engine, offspring) = (self.engine(), (self.rank() == root).then(offspring).transpose());
        let elsewhere = offspring.iter().flatten().flatten().any(names_other_hosts);
        let mut remote = [u8::from(elsewhere || !engine.is_host_only())];
        self.bcast_values(call, &mut remote, root)?;
        let remote = remote[0] != 0;
        self.all_succeed(call, engine.open_to_other_jobs(!remote))?;
        self.meet_through(call, Class::Spawn, root, || self.start_job(offspring?.unwrap_or_default(), remote))
    }

    fn start_job(&self, mut offspring: Vec<Offspring>, remote: bool) -> Result<Swap<'_>> {
        let (engine, here) = (self.engine(), std::env::current_dir());
        let here = here.map_err(|cause| error!(Spawn, "cannot find the current folder: {cause}"))?;
        for child in &mut offspring {
            child.folder = here.join(&child.folder).components().collect();
            child.hostfile = child.hostfile.as_ref().map(|file| here.join(file));
        }
        let port = Port::open_as(engine, !remote, true)?;
        let spawn =
            Spawn { offspring, environment: std::env::vars_os().collect(), port: port.name().into(), remote };
        let Answer::World(world) = engine.ask(Class::Spawn, Question::Spawn(spawn))? else {
            return Err(error!(Intern, "the launcher named no job"));
        };
        let mut asked = Instant::now();
        port.await_caller(engine, || {
            if asked.elapsed() > ENQUIRY {
                engine.ask(Class::Spawn, Question::IsStarting { world })?;
                asked = Instant::now();
            }
            Ok(())
        })
    }

    /// On the world of a spawned job, once: the intercommunicator to the group that spawned it.
    pub fn meet_parent(&self, call: &'static str) -> Result<Option<Self>> {
        let Some(port) = &self.engine().job().parent_port else { return Ok(None) };
        let parent = self.connect(call, 0, || Ok((port.clone(), Some(Duration::MAX))))?;
        parent.set_name("MPI_COMM_PARENT");
        Ok(Some(parent))
    }
}

fn names_other_hosts(child: &Offspring) -> bool {
    let is_here = |entry: &str| bootstrap::is_this_host(entry.trim().split(':').next().unwrap_or_default());
    child.hostfile.is_some() || child.hosts.as_ref().is_some_and(|list| !list.split(',').all(is_here))
}
