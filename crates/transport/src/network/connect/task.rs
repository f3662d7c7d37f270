//! What the futures that make connections wait with. The connector polls one when a socket with its key is ready,
//! or an alarm of its own is due.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use rustix::event::epoll::EventFlags;
use rustix::io::{Errno, Result};
use rustix::net::{RecvFlags, SendFlags};

use super::handshake::{self, CROWDED, Keys, Wire};
use crate::ProcessId;
use crate::network::context::Context;
use crate::network::socket::{Address, Socket, interfaces::Interface};

pub const HEALTH_CHECK: Duration = Duration::from_millis(500);

/// What all tasks share.
#[derive(Default)]
pub struct Local {
    pub address: Address,
    /// All of this host's, chosen or not.
    pub interfaces: Vec<Interface>,
    /// For each other host, the address that has worked.
    pub proven: Mutex<HashMap<u64, std::net::IpAddr>>,
    pub alarms: Mutex<BTreeSet<(Instant, u64)>>,
}

pub struct Task {
    pub key: u64,
    /// Who is being called, or who has signed the hello.
    pub peer: OnceLock<ProcessId>,
    /// A caller that is still unknown may wait no longer.
    pub is_pushed_out: AtomicBool,
    pub context: Arc<Context>,
    pub local: Arc<Local>,
}

pub fn poll_once<T>(future: std::pin::Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Option<T> {
    let context = &mut std::task::Context::from_waker(Waker::noop());
    if let Poll::Ready(value) = future.poll(context) { Some(value) } else { None }
}

impl Task {
    pub fn wake_at(&self, time: Instant) {
        self.local.alarms.lock().unwrap().insert((time, self.key));
    }

    /// Waits until `step` gives a value, for at most `limit`. The step comes first, so that it does not count against
    /// a peer if this process has not polled for long.
    pub async fn within<T>(&self, limit: Duration, mut step: impl FnMut() -> Option<T>) -> Option<T> {
        let deadline = Instant::now() + limit;
        let wait = std::future::poll_fn(|_| match step() {
            None if Instant::now() < deadline => (self.wake_at(deadline), Poll::Pending).1,
            value => Poll::Ready(value),
        });
        wait.await
    }

    /// The same for a system call, until it no longer says to try again.
    pub async fn retry(&self, limit: Duration, mut call: impl FnMut() -> Result<usize>) -> Result<usize> {
        self.within(limit, || Some(call()).filter(|it| *it != Err(Errno::AGAIN))).await.ok_or(Errno::TIME)?
    }

    pub async fn answer(&self, socket: Socket) -> Result<Socket> {
        let (config, mut attempt) = (&self.context.config, Attempt::new(self, socket)?);
        let keys = handshake::answer(&mut attempt, config.me, &config.secret).await?;
        attempt.chosen(keys).await
    }

    pub async fn sleep(&self, time: Duration) {
        self.within(time, || None::<()>).await;
    }
}

/// A connection that is not yet proven and chosen. Waits on it have no time limit, since a process that has picked
/// up and says nothing may be computing.
pub struct Attempt<'a> {
    task: &'a Task,
    pub socket: Socket,
}

impl<'a> Attempt<'a> {
    pub fn new(task: &'a Task, socket: Socket) -> Result<Self> {
        socket.watch(task.key, EventFlags::IN | EventFlags::OUT | EventFlags::ET)?;
        socket.tune().map(|()| Self { task, socket })
    }

    async fn receive(&mut self, room: &mut [u8], flags: RecvFlags) -> Result<usize> {
        let task = self.task;
        let is_last_try = || task.is_pushed_out.load(Relaxed) && task.peer.get().is_none();
        loop {
            let receive = || match self.socket.receive(room, flags) {
                Err(Errno::AGAIN) if is_last_try() => Err(CROWDED),
                received => received,
            };
            match task.retry(HEALTH_CHECK, receive).await {
                Err(Errno::TIME) => self.socket.check_health().map_err(|_| Errno::TIMEDOUT)?,
                received => return received,
            }
        }
    }

    /// Two processes may have several connections under way, from either side and to several addresses. The one
    /// with the lower name takes the first that is proven, and the other takes the one on which it is greeted.
    pub async fn chosen(mut self, keys: Keys) -> Result<Socket> {
        if self.task.peer.get() < Some(&self.task.context.config.me) {
            self.receive(&mut [0], RecvFlags::PEEK).await?;
        }
        keys.into_iter().for_each(|keys| self.socket.encrypt_with(keys));
        Ok(self.socket)
    }
}

impl Wire for Attempt<'_> {
    async fn read(&mut self, bytes: &mut [u8]) -> Result<()> {
        let mut len = 0;
        while len < bytes.len() {
            len += self.receive(&mut bytes[len..], RecvFlags::empty()).await?;
        }
        Ok(())
    }

    /// A new connection always has room for the few bytes of a handshake.
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        (self.socket.send(bytes, SendFlags::empty())? == bytes.len()).then_some(()).ok_or(Errno::NOBUFS)
    }

    fn is_trusted(&self) -> bool {
        self.socket.is_trusted()
    }

    fn introduce(&mut self, caller: ProcessId) {
        self.task.peer.get_or_init(|| caller);
        self.socket.host = self.socket.peer_ip().map(|ip| ip.to_string()).unwrap_or_default();
    }
}
