//! Kinds of file system, by how their caches treat a file that several hosts use.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const LUSTRE_SUPER_MAGIC: u32 = 0x0bd0_0bd0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileSystem {
    /// Every writer changes the same page.
    Local,
    /// Each host has its own copy of a page, which may be stale, and sends all of it when a part has been written.
    Nfs,
    /// Its own locks keep the hosts' copies true.
    Lustre,
    /// A host's copy may be stale until it syncs, as on BeeGFS and many FUSE file systems.
    Other,
}

impl FileSystem {
    fn found_by(statfs: impl FnOnce(&mut libc::statfs) -> i32) -> Self {
        // SAFETY: zeros are a valid `statfs`, and stay if the call fails.
        let mut about = unsafe { std::mem::zeroed() };
        statfs(&mut about);
        match about.f_type {
            libc::NFS_SUPER_MAGIC => Self::Nfs,
            libc::EXT4_SUPER_MAGIC
            | libc::XFS_SUPER_MAGIC
            | libc::BTRFS_SUPER_MAGIC
            | libc::TMPFS_MAGIC
            | libc::OVERLAYFS_SUPER_MAGIC => Self::Local,
            magic if magic as u32 == LUSTRE_SUPER_MAGIC => Self::Lustre,
            _ => Self::Other,
        }
    }

    pub fn of(file: &File) -> Self {
        // A device's node lies on a local file system too.
        if !file.metadata().is_ok_and(|about| about.is_file()) {
            return Self::Other;
        }
        // SAFETY: the call writes one `statfs`.
        Self::found_by(|about| unsafe { libc::fstatfs(file.as_raw_fd(), about) })
    }
}

/// NFS remembers for up to a minute what a name stood for, or that it was missing. Opening its folder makes it ask.
pub(crate) fn refresh_name(path: &Path) {
    let Some(folder) = path.parent() else { return };
    let Ok(name) = std::ffi::CString::new(folder.as_os_str().as_bytes()) else { return };
    // SAFETY: the call reads the name, and writes one `statfs`.
    if FileSystem::found_by(|about| unsafe { libc::statfs(name.as_ptr(), about) }) == FileSystem::Nfs {
        // What is wrong with the folder will be reported for the file.
        _ = File::open(folder);
    }
}
