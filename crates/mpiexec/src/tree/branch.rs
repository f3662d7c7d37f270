//! One agent that this process has started, seen from above.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use bootstrap::control::RELEASE;
use bootstrap::seal::seal;

use super::link::{FromAbove, FromBelow, Link, Setup};
use super::{Route, Source};
use crate::node::{self, Outbox};
use crate::protocol::{Down, Exit, HostId, Order, Up};
use crate::system::{Child, Watch, describe_signal};

/// Between the end of a link and the end of its command, whichever comes first.
const PARTING: Duration = Duration::from_millis(500);

pub struct Branch {
    /// Its own host, then those beneath it.
    hosts: Vec<(HostId, String)>,
    link: Link,
    open: bool,
    command: Option<Child>,
    exit: Option<Exit>,
    /// Orders that wait for the agent's hello.
    backlog: Option<Vec<Down>>,
    /// Why it is given up.
    fault: Option<String>,
    part_by: Option<Instant>,
}

impl Branch {
    pub fn start(hosts: &[(HostId, String)], route: &Route) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let command = Some(route.reach.start(&hosts[0].1, route.patience, theirs.as_fd())?);
        let (link, backlog) = (Link::to_child(ours.into())?, Some(Vec::new()));
        Ok(Self {
            hosts: hosts.to_vec(),
            link,
            open: true,
            command,
            exit: None,
            backlog,
            fault: None,
            part_by: None,
        })
    }

    pub fn send(&mut self, down: &Down) {
        match (&mut self.backlog, &down.order) {
            // A job that is being killed does not wait for a host that has yet to answer.
            (Some(_), Order::Signal(libc::SIGKILL) | Order::Finish) => {
                self.fault = Some("it came too late".into())
            }
            (Some(backlog), _) => backlog.push(down.clone()),
            (None, order) => {
                self.link.observe(order);
                self.link.send(&FromAbove::Down(down.clone()));
                self.link.flush();
            }
        }
    }

    fn silence_limit(&self, route: &Route) -> Duration {
        if self.backlog.is_some() { route.start_limit } else { route.patience * 9 / 10 }
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, node::Source>, route: &Route) {
        let head = self.hosts[0].0;
        if self.open {
            self.link.watch(watch, Source::Link(head));
        }
        if let Some(command) = &self.command {
            watch.readable(command, Source::Command(head));
        }
        watch.until(self.link.next_beat(route.patience).filter(|_| self.backlog.is_none()));
        watch.until(self.link.silent_at(self.silence_limit(route)));
        watch.until(self.fault.as_ref().map(|_| Instant::now()).or(self.part_by));
    }

    pub fn reap(&mut self) {
        self.exit = self.command.take().map(Child::wait);
        self.part_by.get_or_insert(Instant::now() + PARTING);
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
                FromBelow::Hello { release, .. } if release != RELEASE => {
                    let advice = "install one release on all hosts";
                    return Err(io::Error::other(format!(
                        "it has Campion {release}, not {RELEASE}; {advice}"
                    )));
                }
                FromBelow::Hello { key, .. } => {
                    let secret = seal(secret, &key).map_err(io::Error::other)?;
                    let (host, below) = (self.hosts[0].0, self.hosts[1..].to_vec());
                    self.link.send(&FromAbove::Setup(Setup { host, below, route: route.clone(), secret }));
                    self.backlog.take().unwrap_or_default().iter().for_each(|down| self.send(down));
                }
                FromBelow::Beat => {}
                FromBelow::Up(up) => outbox.push_back(up),
            }
        }
        Ok(())
    }

    /// Says whether the branch is still there. Its end is always reported; the root knows whether
    /// any rank went with it.
    pub fn tick(&mut self, route: &Route, secret: &[u8; 32], outbox: &mut Outbox) -> bool {
        let is_past = |moment: Option<Instant>| moment.is_some_and(|moment| moment <= Instant::now());
        let limit = self.silence_limit(route);
        if is_past(self.link.silent_at(limit)) {
            // It may be this process that has not been listening.
            self.listen(route, secret, outbox);
        }
        let how = if let Some(fault) = self.fault.take() {
            fault
        } else if is_past(self.part_by) || (!self.open && self.command.is_none()) {
            self.parting_words(route)
        } else if is_past(self.link.silent_at(limit)) {
            let setting =
                if self.backlog.is_some() { &settings::START_TIMEOUT } else { &settings::HOST_TIMEOUT };
            format!("no answer for {:.1} seconds (see {})", limit.as_secs_f64(), setting.name)
        } else {
            if self.backlog.is_none() {
                self.link.keep_alive(&FromAbove::Beat, route.patience);
            }
            self.link.flush();
            return true;
        };
        let hosts = self.hosts.iter().map(|&(host, _)| host).collect();
        outbox.push_back(Up::Lost { hosts, how, ever_reached: self.backlog.is_none() });
        false
    }

    fn parting_words(&self, route: &Route) -> String {
        let command = route.reach.name();
        let advice = match self.exit {
            _ if self.backlog.is_none() => "",
            Some(Exit::Status(126 | 127)) => "; install Campion at the same path on every host",
            Some(Exit::Status(255)) => "; check that it can log in there without a password",
            _ => "",
        };
        match self.exit {
            Some(Exit::Status(status)) => format!("{command} exited with status {status}{advice}"),
            Some(Exit::Signal(signal)) => format!("{command} was killed by {}", describe_signal(signal)),
            Some(Exit::Unseen) | None => "the connection closed".to_owned(),
        }
    }
}
