//! Locks on ranges of a file. They belong to the descriptor, so closing another one of the same file leaves them be.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use engine::Result;
use os::retried;

use crate::team::Team;

/// A byte that no access reaches.
const FAR: Range<usize> = isize::MAX as usize - 2..isize::MAX as usize - 1;

fn fcntl(file: &File, command: i32, kind: i32, range: &Range<usize>) -> io::Result<()> {
    let (l_start, l_len) = (range.start as i64, range.len() as i64);
    let lock = libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 };
    // SAFETY: the call only reads `lock`.
    retried(|| unsafe { libc::fcntl(file.as_raw_fd(), command, &lock) } as isize).map(drop)
}

/// Waits until the range can be given this kind of lock.
pub(crate) fn set(file: &File, kind: i32, range: &Range<usize>) -> io::Result<()> {
    fcntl(file, libc::F_OFD_SETLKW, kind, range)
}

/// Finds out by trying whether a writable file's locks hold only within each host, which a mount does not report.
/// The inner error is that of a rank that got past rank 0's lock.
pub(crate) async fn check_reach(team: &Team, file: &File) -> Result<io::Result<()>> {
    let take = |kind| fcntl(file, libc::F_OFD_SETLK, kind, &FAR).is_ok();
    let is_held = team.lead(|| Ok(take(libc::F_WRLCK).into())).await? == 1;
    let got_past = is_held && team.rank() > 0 && take(libc::F_WRLCK);
    let all_tried = team.agree(Ok(())).await;
    if got_past || (is_held && team.rank() == 0) {
        take(libc::F_UNLCK);
    }
    let cause = "its locks do not reach other hosts; mount NFS without nolock or local_lock, Lustre with flock, \
                 or BeeGFS with tuneUseGlobalFileLocks";
    all_tried.map(|()| if got_past { Err(io::Error::other(cause)) } else { Ok(()) })
}
