//! Ports. Each is a small network of its own, with its own secret, so that its name can be handed
//! about without giving away the job's.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bootstrap::seal::keyed_hash;
use os::Silence;
use rustc_hash::FxHashMap;
use transport::network::{self, Event, Network};

use crate::construct::Swap;
use crate::{Contact, Engine, Error, ProcessId, Result};

/// The longest name, which with its terminator fits `MPI_MAX_PORT_NAME` of both ABIs.
pub const PORT_NAME_LIMIT: usize = 255;

/// The name of a port for anyone, and of one for this launcher's jobs alone.
const PREFIXES: [&str; 2] = ["campion-port:", "campion-kin:"];
const KEY: usize = 16;
const OWNER: ProcessId = ProcessId { job: 0, rank: 0 };

fn port_error(cause: impl std::fmt::Display) -> Error {
    error!(Port, "{cause}")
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
    fn open(me: ProcessId, secret: [u8; 32], host_only: bool, owner: Option<Contact>) -> Result<Self> {
        let parties = owner.iter().map(|_| (OWNER, Party::default())).collect();
        let directory = Arc::new(move |_| Ok(owner.clone()));
        let config = network::Config { me, secret, host_only, directory, warn: Arc::new(drop) };
        Ok(Self { network: network::open_streams(config).map_err(port_error)?, parties, waiting: [].into() })
    }

    /// A frame's first byte says whether it ends a message.
    fn poll(&mut self) {
        self.network.poll(&mut |event| match event {
            Event::Frame(from, [last, bytes @ ..]) => {
                self.waiting.extend((!self.parties.contains_key(&from)).then_some(from));
                let party = self.parties.entry(from).or_default();
                party.partial.extend_from_slice(bytes);
                party.messages.extend((*last != 0).then(|| std::mem::take(&mut party.partial)));
            }
            Event::Lost(from, _) if self.waiting.contains(&from) => {
                self.waiting.retain(|&caller| caller != from);
                self.parties.remove(&from);
            }
            Event::Lost(from, reason) => _ = self.parties.entry(from).and_modify(|it| it.lost = Some(reason)),
            Event::Deferred(call) => call(),
            Event::Frame(..) | Event::Fetched(..) | Event::Aborted(_) => {}
        });
    }

    /// Sends as much of a message as there is room for, and gives the rest.
    fn send<'a>(&mut self, to: ProcessId, mut unsent: &'a [u8]) -> &'a [u8] {
        for part in unsent.chunks(self.network.frame_limit() - 1) {
            let Some([last, bytes @ ..]) = self.network.reserve(to, part.len() + 1) else { break };
            unsent = &unsent[part.len()..];
            *last = unsent.is_empty().into();
            bytes.copy_from_slice(part);
            self.network.commit(to, false);
        }
        unsent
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
        let (key, prefix) = (bootstrap::random::<KEY>().map_err(port_error)?, PREFIXES[usize::from(for_kin)]);
        let line = Line::open(OWNER, secret_of(engine, &key, for_kin), host_only, None)?;
        let room = (PORT_NAME_LIMIT - prefix.len()) * 3 / 4 - KEY;
        let bytes = [&key[..], &network::abridge(&line.network.address(), room)].concat();
        Ok(Self {
            name: prefix.to_owned() + &URL_SAFE_NO_PAD.encode(bytes),
            line: Arc::new(Some(line).into()),
        })
    }

    /// Whoever knows it can connect.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Closes it now, failing any thread that accepts on it.
    pub fn close(&self) {
        *self.line.lock().unwrap() = None;
    }

    /// Keeps this port and the engine going until `step` gives a value or an error.
    fn until<T>(&self, engine: &Engine, mut step: impl FnMut(&mut Line) -> Result<Option<T>>) -> Result<T> {
        loop {
            let mut open = self.line.lock().unwrap();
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
    pub(super) fn await_caller(
        self,
        engine: &Engine,
        mut check: impl FnMut() -> Result<()>,
    ) -> Result<Swap<'_>> {
        let next = |line: &mut Line| {
            line.waiting.pop_front().map_or_else(|| check().and(Ok(None)), |it| Ok(Some(it)))
        };
        let talk = Talk { other: self.until(engine, next)?, port: self };
        Ok(Box::new(move |ours| talk.swap(engine, &ours, None)))
    }

    /// The first swap waits for the port's owner to accept, up to the limit or else as long as the setting says.
    pub(super) fn call<'a>(engine: &'a Engine, name: &str, limit: Option<Duration>) -> Result<Swap<'a>> {
        let parse = |(prefix, for_kin)| {
            let bytes = URL_SAFE_NO_PAD.decode(name.trim().strip_prefix(prefix)?).ok()?;
            let (key, address) = bytes.split_at_checked(KEY)?;
            Some(Contact { address: address.to_vec(), secret: secret_of(engine, key, for_kin) })
        };
        let owner = PREFIXES.into_iter().zip([false, true]).find_map(parse);
        let owner = owner.ok_or_else(|| error!(Port, "{name:?} is not a name that MPI_Open_port gave"))?;
        let mut limit = limit.or(Some(Duration::from_secs(settings::ACCEPT_TIMEOUT.number())));
        let me = ProcessId { job: u64::from_ne_bytes(bootstrap::random().map_err(port_error)?), rank: 1 };
        let line = Arc::new(Some(Line::open(me, owner.secret, engine.is_host_only(), Some(owner))?).into());
        let talk = Talk { port: Self { name: name.to_owned(), line }, other: OWNER };
        Ok(Box::new(move |ours| talk.swap(engine, &ours, limit.take())))
    }
}

/// Two leaders that are connected through a port, or about to be.
struct Talk {
    port: Port,
    other: ProcessId,
}

impl Talk {
    /// A call that has yet to be answered has a `limit`.
    fn swap(&self, engine: &Engine, mut unsent: &[u8], limit: Option<Duration>) -> Result<Vec<u8>> {
        let (other, mut silence) = (self.other, Silence::new(Instant::now(), Duration::from_secs(1)));
        self.port.until(engine, |line| {
            unsent = line.send(other, unsent);
            let party = line.parties.entry(other).or_default();
            // The port may be closed as soon as this returns.
            let is_sent = party.lost.is_some() || (unsent.is_empty() && line.network.is_drained(other));
            match (&party.lost, limit) {
                _ if !party.messages.is_empty() => Ok(is_sent.then(|| party.messages.pop_front()).flatten()),
                (Some(reason), Some(_)) => Err(error!(Port, "the port is closed or out of reach: {reason}")),
                (Some(reason), None) => Err(error!(Port, "lost the other side of the port: {reason}")),
                (None, Some(limit)) if silence.look(Instant::now()) > limit => {
                    let remedy = format!("the info key timeout or {} sets it", settings::ACCEPT_TIMEOUT.name);
                    Err(error!(Port, "nobody accepted on the port within {limit:?}; {remedy}"))
                }
                _ => Ok(None),
            }
        })
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        if let Some(line) = self.port.line.lock().unwrap().as_mut() {
            line.network.abandon(self.other);
            line.parties.remove(&self.other);
        }
    }
}
