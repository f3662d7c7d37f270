//! A Lustre file's layout, by the ioctls of `lustre_user.h`, so that no library of Lustre's is needed.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use bytemuck::{Pod, Zeroable};

/// `O_LOV_DELAY_CREATE`: a new file is left with no layout. Other file systems ignore these flags on a plain file.
pub(crate) const DELAY_LAYOUT: i32 = libc::O_NOCTTY | libc::O_ASYNC;

const SET_STRIPE: libc::Ioctl = libc::_IOW::<libc::c_long>(b'f' as u32, 154);
const GET_STRIPE: libc::Ioctl = libc::_IOW::<libc::c_long>(b'f' as u32, 155);
const MAGIC_V1: u32 = 0x0bd1_0bd0;
/// It has a pool's name before its stripes.
const MAGIC_V3: u32 = 0x0bd3_0bd0;
const POOL_NAME_WORDS: usize = 4;
/// A stripe's last word is its target.
const STRIPE_WORDS: usize = 6;
const MOST_STRIPES: u16 = 2000;
/// As a count, all targets. As the first target, any.
const WILDCARD: u16 = u16::MAX;
/// A stripe's size is a multiple of this.
const GRAIN: u64 = 64 << 10;

/// How a file is dealt out to the storage targets, as far as that is known or asked for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Striping {
    pub unit: Option<u32>,
    pub factor: Option<u16>,
    pub first_target: Option<u16>,
}

/// `struct lov_user_md_v1`, with the room that Lustre may fill whatever count it is given.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Layout {
    magic: u32,
    pattern: u32,
    object: [u32; 4],
    stripe_size: u32,
    stripe_count: u16,
    /// Only for setting: what is read here is a generation.
    stripe_offset: u16,
    rest: [u32; POOL_NAME_WORDS + STRIPE_WORDS * MOST_STRIPES as usize],
}

impl Layout {
    fn new(stripe_size: u32, stripe_count: u16, stripe_offset: u16) -> Self {
        Self {
            magic: MAGIC_V1,
            pattern: 0,
            object: [0; 4],
            stripe_size,
            stripe_count,
            stripe_offset,
            rest: [u32::MAX; _],
        }
    }

    fn ioctl(&mut self, file: &File, request: libc::Ioctl) -> io::Result<()> {
        // SAFETY: Lustre reads and writes no more than the longest layout.
        match unsafe { libc::ioctl(file.as_raw_fd(), request, std::ptr::from_mut(self)) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Striping {
    /// Takes a hint if it is one of these and makes sense, as the nearest value that Lustre allows.
    pub fn take(&mut self, key: &str, value: i64) {
        match (key, value) {
            ("striping_unit", 1..) => {
                self.unit = Some((value as u64).next_multiple_of(GRAIN).min((1 << 32) - GRAIN) as u32)
            }
            ("striping_factor", 1..) => self.factor = Some(value.min(MOST_STRIPES.into()) as u16),
            ("striping_factor", -1) => self.factor = Some(WILDCARD),
            ("start_iodevice" | "romio_lustre_start_iodevice", 0..0xffff) => {
                self.first_target = Some(value as u16)
            }
            _ => {}
        }
    }

    pub fn pairs(self) -> impl Iterator<Item = (&'static str, String)> {
        let values = [self.unit, self.factor.map(u32::from), self.first_target.map(u32::from)];
        let pairs = ["striping_unit", "striping_factor", "start_iodevice"].into_iter().zip(values);
        pairs.filter_map(|(key, value)| Some((key, value?.to_string())))
    }

    /// Gives it to a file that was opened with [`DELAY_LAYOUT`]. One that has a layout keeps it.
    pub fn give_to(self, file: &File) -> io::Result<()> {
        let Self { unit, factor, first_target } = self;
        let mut layout =
            Layout::new(unit.unwrap_or(0), factor.unwrap_or(0), first_target.unwrap_or(WILDCARD));
        match layout.ioctl(file, SET_STRIPE) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            result => result,
        }
    }

    /// Of a layout with several components, Lustre gives the last that has data, or for an empty file the last.
    pub fn of(file: &File) -> Self {
        let mut layout = Layout::new(0, MOST_STRIPES, 0);
        if layout.ioctl(file, GET_STRIPE).is_err() || ![MAGIC_V1, MAGIC_V3].contains(&layout.magic) {
            return Self::default();
        }
        let stripes = &layout.rest[if layout.magic == MAGIC_V3 { POOL_NAME_WORDS } else { 0 }..];
        Self {
            unit: Some(layout.stripe_size).filter(|&size| size > 0),
            factor: Some(layout.stripe_count).filter(|count| (1..=MOST_STRIPES).contains(count)),
            first_target: stripes[STRIPE_WORDS - 1].try_into().ok(),
        }
    }

    /// As one word, to tell other ranks.
    pub fn encode(self) -> u64 {
        let [factor, first] =
            [self.factor.unwrap_or(0), self.first_target.unwrap_or(WILDCARD)].map(u64::from);
        u64::from(self.unit.unwrap_or(0)) << 32 | factor << 16 | first
    }

    pub fn decode(word: u64) -> Self {
        Self {
            unit: Some((word >> 32) as u32).filter(|&unit| unit > 0),
            factor: Some((word >> 16) as u16).filter(|&factor| factor > 0),
            first_target: Some(word as u16).filter(|&first| first != WILDCARD),
        }
    }
}
