//! Watches the host at the other end of a connection: names a silent one soon, and gives it up late.
//!
//! The peer's kernel answers however long its rank computes. Keep-alive alone would not do, since its probes stop
//! while data is in flight, and TCP_USER_TIMEOUT would also end a connection whose receiver's window is full.

use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use rustix::net::sockopt;

use super::calls::Socket;

/// The kernel's limit on the keep-alive probes that may go unanswered.
const MOST_PROBES: u8 = 127;
/// Packets lost in a row that are no accident.
const UNANSWERED: u8 = 3;

/// How long a connection is idle before its first probe.
fn idle_time(patience: Duration) -> Duration {
    Duration::from_secs((patience.as_secs() / 2).clamp(1, 5))
}

impl Socket {
    /// Turns off Nagle's delay, and has the kernel probe an idle connection for longer than a host may be silent.
    pub fn tune(&self) -> rustix::io::Result<()> {
        if self.is_tcp {
            let patience = self.context.options.patience;
            let interval = patience.as_secs().div_ceil((MOST_PROBES - 2 * UNANSWERED).into());
            sockopt::set_tcp_nodelay(&self.fd, true)?;
            sockopt::set_tcp_keepidle(&self.fd, idle_time(patience))?;
            sockopt::set_tcp_keepintvl(&self.fd, Duration::from_secs(interval.min(i16::MAX as u64)))?;
            sockopt::set_tcp_keepcnt(&self.fd, MOST_PROBES.into())?;
            sockopt::set_socket_keepalive(&self.fd, true)?;
        }
        Ok(())
    }

    /// An error is the reason to give the connection up.
    pub fn check_health(&mut self) -> Result<(), String> {
        let (now, patience, host) = (Instant::now(), self.context.options.patience, &self.host);
        if !self.is_tcp || host.is_empty() || Some(now) < self.sound_until {
            return Ok(());
        }
        // SAFETY: `tcp_info` is plain integers, and the kernel writes at most `len` bytes. If it fails, they stay zero.
        let info = unsafe {
            let mut info: libc::tcp_info = std::mem::zeroed();
            let (room, mut len) = ((&raw mut info).cast(), size_of_val(&info) as _);
            libc::getsockopt(self.fd.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, room, &mut len);
            info
        };
        let quiet = Duration::from_millis(info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv).into());
        self.sound_until = Some(now + idle_time(patience).saturating_sub(quiet));
        let (seconds, setting) = (patience.as_secs(), settings::HOST_TIMEOUT.name);
        match info.tcpi_retransmits.max(info.tcpi_probes) {
            0 => {}
            // The kernel's own probes are far apart, and this makes it send one at once.
            1..UNANSWERED => _ = sockopt::set_tcp_keepidle(&self.fd, idle_time(patience)),
            _ if quiet >= patience => return Err(format!("its host has not answered for {seconds} s")),
            _ if quiet >= settings::warning_delay(patience) => self.context.warn(format!(
                "host {host} has fallen silent on the ranks' network; waiting up to {seconds} seconds (see {setting})"
            )),
            _ => {}
        }
        Ok(())
    }
}
