//! Ports. Each is a small network of its own, with its own secret, so that its name can be handed
//! about without giving away the job's.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bootstrap::seal::keyed_hash;
use os::Silence;
use rustc_hash::FxHashMap;
use transport::network::{self, Event, Network};

use crate::{Class, Contact, Engine, Error, ProcessId, Result};

/// The longest name, which with its terminator fits `MPI_MAX_PORT_NAME` of both ABIs.
pub const PORT_NAME_LIMIT: usize = 255;

/// The name of a port for anyone, and of one for this launcher's jobs alone.
const PREFIXES: [&str; 2] = ["campion-port:", "campion-kin:"];
const KEY: usize = 16;
const OWNER: ProcessId = ProcessId { job: 0, rank: 0 };

fn port_error(text: impl ToString) -> Error {
    Error::new(Class::Port, text.to_string())
}

fn secret_of(engine: &Engine, key: &[u8], for_kin: bool) -> [u8; 32] {
    keyed_hash(key, if for_kin { &engine.job().secret } else { b"port" })
}

#[derive(Default)]
struct Party {
    messages: VecDeque<Vec<u8>>,
    partial: Vec<u8>,
    lost: Option<String>,
}

/// One end's network, and what has come over it.
struct Line {
    network: Box<dyn Network>,
    parties: FxHashMap<ProcessId, Party>,
    /// Callers that nobody has accepted yet, oldest first.
    waiting: VecDeque<ProcessId>,
}

impl Line {
    fn open(me: ProcessId, secret: [u8; 32], host_only: bool, owner: Option<Contact>) -> Result<Port> {
        let directory = Arc::new(move |_| Ok(owner.clone()));
        let config = network::Config { me, secret, host_only, directory, warn: Arc::new(drop) };
        let network = network::open_streams(config).map_err(port_error)?;
        let line = Self { network, parties: FxHashMap::default(), waiting: VecDeque::new() };
        Ok(Port { name: String::new(), line: Arc::new(Mutex::new(Some(line))) })
    }

    /// A frame's first byte says whether it ends a message.
    fn poll(&mut self) {
        self.network.poll(&mut |event| match event {
            Event::Frame(from, [last, bytes @ ..]) => {
                let party = self.parties.entry(from).or_insert_with(|| {
                    self.waiting.push_back(from);
                    Party::default()
                });
                party.partial.extend_from_slice(bytes);
                party.messages.extend((*last != 0).then(|| std::mem::take(&mut party.partial)));
            }
            Event::Lost(from, _) if self.waiting.contains(&from) => {
                self.waiting.retain(|&caller| caller != from);
                self.parties.remove(&from);
            }
            Event::Lost(from, reason) => {
                self.parties.entry(from).and_modify(|party| party.lost = Some(reason));
            }
            Event::Frame(..) | Event::Fetched(..) => {}
        });
    }
}

/// Where another job can connect. Clones are the same port, and it closes with the last of them.
#[derive(Clone)]
pub struct Port {
    name: String,
    /// `None` once it is closed.
    line: Arc<Mutex<Option<Line>>>,
}

impl Port {
    pub fn open(engine: &Engine) -> Result<Self> {
        Self::open_as(engine, engine.is_host_only(), false)
    }

    pub(super) fn open_as(engine: &Engine, host_only: bool, for_kin: bool) -> Result<Self> {
        let key: [u8; KEY] = bootstrap::random().map_err(port_error)?;
        let port = Line::open(OWNER, secret_of(engine, &key, for_kin), host_only, None)?;
        let prefix = PREFIXES[usize::from(for_kin)];
        let address = port.lock().as_ref().map(|line| line.network.address()).unwrap_or_default();
        let address = network::abridge(&address, (PORT_NAME_LIMIT - prefix.len()) * 3 / 4 - KEY);
        Ok(Self { name: prefix.to_owned() + &URL_SAFE_NO_PAD.encode([&key, &address[..]].concat()), ..port })
    }

    /// Whoever knows it can connect.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Closes it now, failing any thread that accepts on it.
    pub fn close(&self) {
        *self.lock() = None;
    }

    fn lock(&self) -> MutexGuard<'_, Option<Line>> {
        self.line.lock().unwrap()
    }

    /// Keeps this port and the engine going until `step` gives a value or an error.
    fn until<T>(&self, engine: &Engine, mut step: impl FnMut(&mut Line) -> Result<Option<T>>) -> Result<T> {
        loop {
            let mut open = self.lock();
            let line = open.as_mut().ok_or_else(|| port_error("the port has been closed"))?;
            line.poll();
            if let Some(value) = step(line)? {
                return Ok(value);
            }
            let source = line.network.prepare_sleep();
            drop(open);
            engine.idle_beside(source);
        }
    }

    /// Waits for the next caller, for as long as `check` finds no reason not to.
    pub(super) fn await_caller(self, engine: &Engine, mut check: impl FnMut() -> Result<()>) -> Result<Talk> {
        let other = self.until(engine, |line| match line.waiting.pop_front() {
            None => check().map(|()| None),
            caller => Ok(caller),
        })?;
        Ok(Talk { port: self, other, calling: None })
    }
}

/// Two leaders that are connected through a port, or about to be.
pub(super) struct Talk {
    port: Port,
    other: ProcessId,
    /// Until a call is answered: when it was made, and how long it may wait.
    calling: Option<(Silence, Duration)>,
}

impl Talk {
    pub fn call(engine: &Engine, name: &str, limit: Option<Duration>) -> Result<Self> {
        let parse = |(prefix, for_kin)| {
            let bytes = URL_SAFE_NO_PAD.decode(name.trim().strip_prefix(prefix)?).ok()?;
            let (key, address) = bytes.split_at_checked(KEY)?;
            Some(Contact { address: address.to_vec(), secret: secret_of(engine, key, for_kin) })
        };
        let owner = PREFIXES.into_iter().zip([false, true]).find_map(parse);
        let owner =
            owner.ok_or_else(|| port_error(format!("{name:?} is not a name that MPI_Open_port gave")))?;
        let limit = limit.unwrap_or_else(|| Duration::from_secs(settings::ACCEPT_TIMEOUT.number()));
        let me = ProcessId { job: u64::from_ne_bytes(bootstrap::random().map_err(port_error)?), rank: 1 };
        let port = Line::open(me, owner.secret, engine.is_host_only(), Some(owner))?;
        port.lock().iter_mut().for_each(|line| drop(line.parties.insert(OWNER, Party::default())));
        Ok(Self {
            port,
            other: OWNER,
            calling: Some((Silence::new(Instant::now(), Duration::from_secs(1)), limit)),
        })
    }

    pub fn swap(&mut self, engine: &Engine, ours: &[u8]) -> Result<Vec<u8>> {
        let (other, mut calling, mut unsent) = (self.other, self.calling.take(), Some(ours));
        self.port.until(engine, |line| {
            while let Some(rest) = unsent {
                let (part, rest) = rest.split_at(rest.len().min(line.network.frame_limit() - 1));
                let Some(frame) = line.network.reserve(other, part.len() + 1) else { break };
                frame[0] = rest.is_empty().into();
                frame[1..].copy_from_slice(part);
                line.network.commit(other, false);
                unsent = Some(rest).filter(|rest| !rest.is_empty());
            }
            let party = line.parties.entry(other).or_default();
            // The port may be closed as soon as this returns.
            let sent = party.lost.is_some() || (unsent.is_none() && line.network.is_drained(other));
            if let Some(theirs) = sent.then(|| party.messages.pop_front()).flatten() {
                return Ok(Some(theirs));
            }
            let waited = calling.as_mut().map(|(silence, limit)| (silence.look(Instant::now()), *limit));
            match (&party.lost, waited) {
                (Some(reason), Some(_)) => {
                    Err(port_error(format!("the port is closed or out of reach: {reason}")))
                }
                (Some(reason), None) => Err(port_error(format!("lost the other side of the port: {reason}"))),
                (None, Some((waited, limit))) if waited > limit && party.messages.is_empty() => {
                    let remedy = format!("the info key timeout or {} sets it", settings::ACCEPT_TIMEOUT.name);
                    Err(port_error(format!("nobody accepted on the port within {limit:?}; {remedy}")))
                }
                _ => Ok(None),
            }
        })
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        if let Some(line) = self.port.lock().as_mut() {
            line.network.abandon(self.other);
            line.parties.remove(&self.other);
        }
    }
}
