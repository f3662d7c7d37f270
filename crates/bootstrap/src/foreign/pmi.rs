//! The wire protocols of PMI-1 (MPICH's and Intel's launchers, Flux) and PMI-2 (Slurm).
//!
//! Both are requests and replies made of `key=value` fields. In PMI-1 spaces part the fields and a
//! newline ends the message. In PMI-2 semicolons end the fields, after six characters of length.

use std::env::var;
use std::io::{self, BufRead, BufReader, Read};
use std::net::TcpStream;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{SendFlags, send, sockopt};

use super::store::{Identity, Store, offer};
use crate::error::{Context, Error, Result};

/// Far above any reply to this client's requests.
const LONGEST: u64 = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    One,
    Two,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn read(version: Version, input: &mut impl BufRead) -> io::Result<Self> {
        let mut text = String::new();
        let (separator, whole) = match version {
            Version::One => (' ', input.take(LONGEST).read_line(&mut text).map(|_| text.ends_with('\n'))?),
            Version::Two => {
                let mut head = [0; 6];
                input.read_exact(&mut head)?;
                let len: u64 = String::from_utf8_lossy(&head).trim().parse().map_err(io::Error::other)?;
                (';', input.take(len.min(LONGEST)).read_to_string(&mut text)? as u64 == len)
            }
        };
        if !whole {
            return Err(io::Error::other("its reply was cut short"));
        }
        let fields = text.trim_end().split(separator).filter_map(|field| field.split_once('='));
        Ok(Self(fields.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    fn text(&self, key: &str) -> Result<String> {
        self.get(key)
            .map(str::to_owned)
            .ok_or_else(|| Error(format!("the PMI server left out {key}: {:?}", self.0)))
    }

    /// `None` also for -1, which stands for unknown.
    fn number(&self, key: &str) -> Option<u32> {
        self.get(key)?.parse().ok()
    }
}

struct Client {
    /// Only read and written, so it may as well be a TCP socket.
    socket: BufReader<UnixStream>,
    version: Version,
    /// The name of the job's store.
    space: String,
    is_finalized: bool,
}

pub fn connect() -> Result<(Box<dyn Store>, Identity)> {
    let socket = match offer("PMI_FD") {
        Ok(number) => inherited(&number).context(&format!("PMI_FD={number} is not the launcher's socket"))?,
        Err(_) => {
            let place = var("PMI_PORT").unwrap_or_default();
            TcpStream::connect(&place).context(&format!("cannot reach PMI_PORT={place}"))?.into()
        }
    };
    let socket = BufReader::new(socket.into());
    let mut client = Client { socket, version: Version::One, space: String::new(), is_finalized: false };
    // Slurm, which prefers PMI-2, is the one launcher that names the job in advance.
    let identity = match var("PMI_JOBID") {
        Ok(job) => client.start_two(&job)?,
        Err(_) => client.start_one()?,
    };
    Ok((Box::new(client), identity))
}

fn inherited(number: &str) -> io::Result<OwnedFd> {
    let fd = number.parse::<u16>().map_err(io::Error::other)?.into();
    // SAFETY: the descriptor is only asked about, which is harmless if it is closed.
    sockopt::socket_type(unsafe { BorrowedFd::borrow_raw(fd) })?;
    // SAFETY: it is open, the launcher left it for this purpose, and a process joins once.
    let socket = unsafe { OwnedFd::from_raw_fd(fd) };
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    Ok(socket)
}

fn number_in(variable: &str) -> Result<u32> {
    var(variable).unwrap_or_default().parse().context(&format!("{variable} is not a number"))
}

impl Client {
    fn start_one(&mut self) -> Result<Identity> {
        let (rank, size) = if offer("PMI_FD").is_ok() {
            (number_in("PMI_RANK")?, number_in("PMI_SIZE")?)
        } else {
            self.call("initack", &[("pmiid", &number_in("PMI_ID")?.to_string())])?;
            let (size, rank, _debug) =
                (self.reply()?.number("size"), self.reply()?.number("rank"), self.reply()?);
            rank.zip(size).ok_or_else(|| Error("the PMI server gave no rank".to_owned()))?
        };
        self.call("init", &[("pmi_version", "1"), ("pmi_subversion", "1")])?;
        self.space = self.call("get_my_kvsname", &[])?.text("kvsname")?;
        let appnum = self.call("get_appnum", &[])?.number("appnum").unwrap_or(0);
        let universe_size = self.call("get_universe_size", &[])?.number("size").unwrap_or(size);
        Ok(Identity { rank, size, appnum, universe_size })
    }

    fn start_two(&mut self, job: &str) -> Result<Identity> {
        self.call("init", &[("pmi_version", "2"), ("pmi_subversion", "0")])?;
        self.version = Version::Two;
        let (rank, size) = (number_in("PMI_RANK")?, number_in("PMI_SIZE")?);
        let fields = [("pmijobid", job), ("pmirank", &rank.to_string()), ("threaded", "FALSE")];
        let appnum = self.call("fullinit", &fields)?.number("appnum").unwrap_or(0);
        self.space = self.call("job-getid", &[])?.text("jobid")?;
        Ok(Identity { rank, size, appnum, universe_size: size })
    }

    fn send(&mut self, command: &str, fields: &[(&str, &str)]) -> Result<()> {
        let fields = [("cmd", command)].into_iter().chain(fields.iter().copied());
        let fields: Vec<_> = fields.map(|(key, value)| format!("{key}={value}")).collect();
        let message = match self.version {
            Version::One => fields.join(" ") + "\n",
            Version::Two => {
                let body = fields.join(";") + ";";
                format!("{:<6}{body}", body.len())
            }
        };
        let mut rest = message.as_bytes();
        while !rest.is_empty() {
            let sent = retry_on_intr(|| send(self.socket.get_ref(), rest, SendFlags::NOSIGNAL));
            rest = &rest[sent.context("cannot write to the PMI server")?..];
        }
        Ok(())
    }

    fn reply(&mut self) -> Result<Fields> {
        Fields::read(self.version, &mut self.socket).context("cannot read from the PMI server")
    }

    fn call(&mut self, command: &str, fields: &[(&str, &str)]) -> Result<Fields> {
        self.send(command, fields)?;
        let reply = self.reply()?;
        match reply.get("rc") {
            None | Some("0") => Ok(reply),
            Some(_) => Err(Error(format!("the PMI server refused {command}: {:?}", reply.0))),
        }
    }
}

impl Store for Client {
    fn put(&mut self, key: &str, value: &str) -> Result<()> {
        let space = self.space.clone();
        match self.version {
            Version::One => {
                self.call("put", &[("kvsname", &space), ("key", key), ("value", value)]).map(drop)
            }
            Version::Two => self.call("kvs-put", &[("key", key), ("value", value)]).map(drop),
        }
    }

    fn fence(&mut self) -> Result<()> {
        self.call(if self.version == Version::One { "barrier_in" } else { "kvs-fence" }, &[]).map(drop)
    }

    fn get(&mut self, owner: u32, key: &str) -> Result<String> {
        let space = self.space.clone();
        let reply = match self.version {
            Version::One => self.call("get", &[("kvsname", &space), ("key", key)]),
            Version::Two => {
                self.call("kvs-get", &[("jobid", &space), ("srcid", &owner.to_string()), ("key", key)])
            }
        };
        reply?.text("value")
    }

    fn abort(&mut self, status: u8) {
        let _ = match self.version {
            Version::One => self.send("abort", &[("exitcode", &status.to_string())]),
            Version::Two => self.send("abort", &[("isworld", "TRUE"), ("msg", "abort")]),
        };
    }

    fn finalize(&mut self) {
        if !std::mem::replace(&mut self.is_finalized, true) {
            let _ = self.call("finalize", &[]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_read_whole_or_refused() {
        let read = |version, text: &str| Fields::read(version, &mut text.as_bytes());
        let one = read(Version::One, "cmd=get_result  rc=0 value=a=b\ncmd=next\n").unwrap();
        assert_eq!((one.get("value"), one.get("cmd")), (Some("a=b"), Some("get_result")));
        assert_eq!(read(Version::Two, "14    cmd=x;rank=-1;rest").unwrap().get("rank"), Some("-1"));
        assert!(read(Version::One, "cmd=get_result rc=0").is_err());
        assert!(read(Version::Two, "15    cmd=x;").is_err() && read(Version::Two, "-1    ").is_err());
    }
}
