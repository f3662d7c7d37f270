//! The doctor's rank on one host. It has a network, a *lane*, for each adapter and at least two, so that with each
//! partner every adapter is tried, against another than its namesake, and each of the two hosts calls the other.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use bootstrap::Job;
use transport::ProcessId;
use transport::network::{self, Config, Contact, Network, Options, survey};

use super::lane::{Lane, News, Order, Trial};
use super::record::{Brief, Record};
use super::{host, pairs};
use crate::{Error, Result, armour, refuse};

/// The argument that makes `campion` a probe.
pub const FLAG: &str = "--probe";

const MOST_LANES: usize = 16;
const LOOK: Duration = Duration::from_millis(20);

fn tell(job: &Job, record: Record) {
    // If this fails, the doctor has gone.
    _ = std::io::stdout().write_all(record.line(job.rank as usize).as_bytes());
}

pub fn run(arguments: &[OsString]) -> Result<u8> {
    let Some(brief) = arguments.first().and_then(|it| armour::decode::<Brief>(it.as_encoded_bytes())) else {
        refuse!("{FLAG} is for `campion doctor` alone, which must be the same release on all hosts");
    };
    let job = Arc::new(bootstrap::join()?);
    job.launcher.sessions_open(false);
    let options = Options {
        // So that the network's own account of a failure comes before the lane gives up.
        patience: brief.patience / 2,
        connect_timeout: (brief.patience / 4).min(settings::CONNECT_TIMEOUT.seconds()),
        ..Options::from_settings(false).among(brief.slots as usize, 0, &job.secret)
    };
    host::examine(&brief, &options, job.size as usize, |record| tell(&job, record));
    let lanes = survey::adapters(&options).iter().filter(|it| it.has_link).count().clamp(2, MOST_LANES);
    match (0..lanes).map(|lane| open(&job, lane, &options)).collect::<Result<Vec<_>>>() {
        Ok(networks) => {
            tell(&job, Record::Fact("transport".to_owned(), networks[0].name().to_owned()));
            try_links(&job, &brief, networks)?;
        }
        Err(reason) => tell(&job, Record::Problem(reason.0)),
    }
    tell(&job, Record::Finished);
    // A provider's exit handlers would pull it from under the lanes.
    signal_hook::low_level::exit(0)
}

fn id(job: &Job, host: usize, lane: usize) -> ProcessId {
    ProcessId { job: job.id, rank: (host * MOST_LANES + lane) as u32 }
}

/// The addresses of a host's lanes, once it has started. There are none if it has ended, or never will start.
fn addresses(job: &Job, host: usize) -> Result<Option<Vec<Vec<u8>>>> {
    Ok(job.launcher.address_of(host as u32)?.map(|text| armour::decode(&text).unwrap_or_default()))
}

fn open(job: &Arc<Job>, lane: usize, options: &Options) -> Result<Box<dyn Network>> {
    let (asker, teller) = (job.clone(), job.clone());
    let directory = Arc::new(move |peer: ProcessId| {
        let (host, lane) = (peer.rank as usize / MOST_LANES, peer.rank as usize % MOST_LANES);
        let contact = |all: Vec<Vec<u8>>| {
            let address = all.into_iter().nth(lane).ok_or("its probe has ended".to_owned())?;
            Ok(Contact { address, secret: asker.secret })
        };
        addresses(&asker, host).map_err(|error| error.0)?.map(contact).transpose()
    });
    let warn = Arc::new(move |text| tell(&teller, Record::Problem(text)));
    let config = Config {
        me: id(job, job.rank as usize, lane),
        secret: job.secret,
        host_only: false,
        directory,
        warn,
    };
    network::open_with(config, &Options { turn: lane, ..options.clone() }).map_err(Error)
}

/// The trials with each partner, as soon as it has started.
struct Plan<'a> {
    job: &'a Job,
    lanes: Vec<(Sender<Order>, Receiver<News>)>,
    partners: Vec<usize>,
    /// Each with the lane that it is on.
    trials: BTreeMap<usize, Vec<(usize, Trial)>>,
}

impl Plan<'_> {
    /// Every partner is called at once and kept informed, so one that is silent costs its time limit only once,
    /// and nobody takes a host that is busy with others for silent.
    fn look_for_partners(&mut self) -> Result<()> {
        for &partner in &self.partners {
            if !self.trials.contains_key(&partner)
                && let Some(theirs) = addresses(self.job, partner)?
            {
                let (count, is_lower) =
                    (theirs.len().min(self.lanes.len()), (self.job.rank as usize) < partner);
                let trial = |number: usize| {
                    let next = (number + 1) % count;
                    let (ours, theirs) = if is_lower { (number, next) } else { (next, number) };
                    let is_caller = is_lower == number.is_multiple_of(2);
                    let trial = Trial { peer: id(self.job, partner, theirs), is_caller };
                    _ = self.lanes[ours].0.send(Order::Expect(trial));
                    (ours, trial)
                };
                let trials = (0..count).map(trial).collect();
                self.trials.insert(partner, trials);
            }
        }
        Ok(())
    }
}

fn try_links(job: &Job, brief: &Brief, networks: Vec<Box<dyn Network>>) -> Result<()> {
    let ours: Vec<_> = networks.iter().map(|network| network.address()).collect();
    job.launcher.publish_address(armour::encode(&ours).as_bytes())?;
    let start = |network| {
        let ((orders, their_orders), (their_news, news)) = (channel(), channel());
        let lane = Lane::new(network, their_orders, their_news, brief.patience);
        std::thread::spawn(|| lane.serve());
        (orders, news)
    };
    let partners = pairs::partners(job.rank as usize, job.size as usize);
    let lanes = networks.into_iter().map(start).collect();
    let (mut plan, started) = (Plan { job, lanes, partners, trials: BTreeMap::new() }, Instant::now());
    for partner in plan.partners.clone() {
        plan.look_for_partners()?;
        while !plan.trials.contains_key(&partner) && started.elapsed() < brief.start_limit {
            std::thread::sleep(LOOK);
            plan.look_for_partners()?;
        }
        for (lane, trial) in plan.trials.entry(partner).or_default().clone() {
            _ = plan.lanes[lane].0.send(Order::Run(trial));
            let mut pulse = Instant::now();
            let outcome = loop {
                match plan.lanes[lane].1.recv_timeout(LOOK) {
                    Ok(News::Over(outcome)) => break outcome,
                    Ok(News::Pulse) => pulse = Instant::now(),
                    Err(_) if pulse.elapsed() < brief.patience => plan.look_for_partners()?,
                    Err(_) => refuse!("a call to its network does not return"),
                }
            };
            outcome.into_iter().for_each(|outcome| tell(job, Record::Link(partner, outcome)));
        }
    }
    Ok(())
}
