//! One agent that this process has started, seen from above.

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use bootstrap::control::RELEASE;

use super::link::{FromAbove, FromBelow, Link, Route, Setup};
use crate::protocol::{Door, Down, HostId, Order, Outbox, Up};
use crate::reach::Reach;
use crate::source::{BranchSource, Source};
use crate::system::{Child, Exit, Watch};

/// Between the end of a link and the end of its command, whichever comes first.
const PARTING: Duration = Duration::from_millis(500);

pub struct Branch {
    /// Its own host, then those beneath it.
    hosts: Vec<(HostId, String)>,
    link: Link,
    open: bool,
    command: Option<Child>,
    exit: Option<Exit>,
    /// In a step of Slurm, the far end of a link that stays silent until the agent can be dialled.
    stand_in: Option<UnixStream>,
    dialled: Option<SocketAddr>,
    /// Orders that wait for the agent's hello.
    backlog: Option<Vec<Down>>,
    /// Whether the root has been told of its present silence.
    is_missed: bool,
    /// Whether its ranks are to be killed, so that nothing is gained by waiting for it.
    is_dismissed: bool,
    /// Why it is given up.
    fault: Option<String>,
    part_by: Option<Instant>,
}

impl Branch {
    pub fn start(hosts: &[(HostId, String)], route: &Route) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let (command, stand_in) = match &route.reach {
            Reach::Srun => (None, Some(theirs)),
            reach => (Some(reach.start(&hosts[0].1, route.start_limit, theirs.as_fd())?), None),
        };
        let (mut link, backlog) = (Link::to_child(ours.into())?, Some(Vec::new()));
        link.set_patience(route.patience);
        Ok(Self {
            hosts: hosts.to_vec(),
            link,
            open: true,
            command,
            exit: None,
            stand_in,
            dialled: None,
            backlog,
            is_missed: false,
            is_dismissed: false,
            fault: None,
            part_by: None,
        })
    }

    pub fn dial(&mut self, door: &Result<Door, String>, route: &Route) {
        let dial = |door: &Door| {
            self.dialled = Some(door.address);
            Link::through(door).map_err(|cause| format!("cannot connect to {}: {cause}", door.address))
        };
        match door.as_ref().map_err(String::clone).and_then(dial) {
            Ok(link) => (self.link, self.stand_in) = (link, None),
            Err(fault) => self.fault = Some(fault),
        }
        self.link.set_patience(route.patience);
    }

    pub fn send(&mut self, down: &Down) {
        self.is_dismissed |=
            down.host.is_none() && matches!(down.order, Order::Signal(libc::SIGKILL) | Order::Finish);
        match (&mut self.backlog, &down.order) {
            // A job that is being killed does not wait for a host that has yet to answer.
            (Some(_), _) if self.is_dismissed => self.fault = Some("it came too late".into()),
            (Some(backlog), _) => backlog.push(down.clone()),
            (None, order) => {
                self.link.observe(order);
                self.link.send(&FromAbove::Down(down.clone()));
                self.link.flush();
            }
        }
    }

    /// The silence after which the host is named, and after which it is given up.
    fn silence_limits(&self, route: &Route) -> (Duration, Duration) {
        let timeout = if self.backlog.is_some() { route.start_limit } else { route.patience };
        let warning = settings::warning_delay(timeout);
        (warning, if self.is_dismissed { warning } else { timeout * 9 / 10 })
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>, route: &Route) {
        let head = self.hosts[0].0;
        if self.open {
            self.link.watch(watch, BranchSource::Link(head));
        }
        watch.until(self.link.next_beat().filter(|_| self.backlog.is_none()));
        let (warning, limit) = self.silence_limits(route);
        watch.until(self.link.next_look(if self.is_missed { limit } else { warning }));
        watch.until(self.fault.as_ref().map(|_| Instant::now()).or(self.part_by));
    }

    pub fn reap(&mut self) {
        if let Some(command) = self.command.take_if(|command| command.has_ended()) {
            self.exit = Some(command.wait());
            self.part_by.get_or_insert(Instant::now() + PARTING);
        }
    }

    pub fn listen(&mut self, route: &Route, secret: &[u8; 32], outbox: &mut Outbox) {
        if !self.link.fill() {
            self.open = false;
            self.part_by.get_or_insert(Instant::now() + PARTING);
        }
        if let Err(fault) = self.hear(route, secret, outbox) {
            self.fault = Some(fault.to_string());
        }
    }

    fn hear(&mut self, route: &Route, secret: &[u8; 32], outbox: &mut Outbox) -> io::Result<()> {
        while let Some(message) = self.link.take()? {
            match message {
                FromBelow::Hello { release } if release != RELEASE => {
                    let advice = "install one release on all hosts";
                    return Err(io::Error::other(format!(
                        "it has Campion {release}, not {RELEASE}; {advice}"
                    )));
                }
                FromBelow::Offer(offer) => {
                    self.link.accept(&offer)?;
                    let (host, below, secret) = (self.hosts[0].0, self.hosts[1..].to_vec(), *secret);
                    self.link.send(&FromAbove::Setup(Setup { host, below, route: route.clone(), secret }));
                    self.backlog.take().unwrap_or_default().iter().for_each(|down| self.send(down));
                }
                FromBelow::Hello { .. } | FromBelow::Beat => {}
                FromBelow::Up(_) if self.backlog.is_some() => {
                    return Err(io::Error::other(encryption::Forged));
                }
                FromBelow::Up(up) => outbox.push_back(up),
            }
        }
        Ok(())
    }

    /// Says whether the branch is still there. Its end is always reported; the root knows whether
    /// any rank went with it.
    pub fn tick(&mut self, route: &Route, secret: &[u8; 32], outbox: &mut Outbox) -> bool {
        let is_past = |moment: Option<Instant>| moment.is_some_and(|moment| moment <= Instant::now());
        let (warning, _) = self.silence_limits(route);
        if self.open && self.link.silence() >= warning {
            // It may be this process that has not been listening.
            self.listen(route, secret, outbox);
        }
        let (silence, (warning, limit)) = (self.link.silence(), self.silence_limits(route));
        let setting = if self.backlog.is_some() { &settings::START_TIMEOUT } else { &settings::HOST_TIMEOUT };
        let how = if let Some(fault) = self.fault.take() {
            fault
        } else if is_past(self.part_by) || (!self.open && self.command.is_none()) {
            self.parting_words(route)
        } else if silence >= limit {
            format!("no answer for {:.1} seconds (see {})", silence.as_secs_f64(), setting.name)
        } else {
            if self.is_missed != (silence >= warning) {
                self.is_missed = !self.is_missed;
                let news = if self.is_missed {
                    let lack = match (&self.backlog, self.dialled) {
                        (None, _) => "been silent for".to_owned(),
                        (Some(_), None) => "not started its agent in".to_owned(),
                        (Some(_), Some(address)) => {
                            format!("not answered at {address}, as behind a firewall, for")
                        }
                    };
                    let (so_far, limit) = (silence.as_secs_f64(), limit.as_secs_f64());
                    format!("has {lack} {so_far:.0} seconds; waiting up to {limit:.0} (see {})", setting.name)
                } else {
                    "answers now".to_owned()
                };
                outbox.push_back(Up::Contact { host: self.hosts[0].0, is_missed: self.is_missed, news });
            }
            if self.backlog.is_none() {
                self.link.keep_alive(&FromAbove::Beat);
            }
            self.link.flush();
            return true;
        };
        let hosts = self.hosts.iter().map(|&(host, _)| host).collect();
        outbox.push_back(Up::Lost { hosts, how, ever_reached: self.backlog.is_none() });
        false
    }

    fn parting_words(&self, route: &Route) -> String {
        match (self.exit, self.dialled.filter(|_| self.backlog.is_some())) {
            (Some(exit), _) if self.backlog.is_some() => route.reach.explain(exit),
            (Some(exit), _) => exit.describe(route.reach.name()),
            (None, Some(address)) => {
                format!("its agent cannot be reached at {address}; open the firewall, or set CAMPION_SSH")
            }
            (None, None) => "the connection closed".to_owned(),
        }
    }
}
