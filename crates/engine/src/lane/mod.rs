//! A lane joins one protocol machine to its transport endpoints, under a lock of its own. Each communicator
//! belongs to one, so threads on different lanes share no cache line.

mod actions;
mod doorbell;
mod handle;
mod links;
mod lock;
mod news;
mod poll;
mod post;
mod seals;
mod set;
mod state;
mod summons;
mod tasks;

use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, RawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use bootstrap::{Job, Report};
use node_table::{Bell, NodeTable, Release};
use os::{Span, window};
use transport::network::Network;
use transport::shm::{Direct, Endpoint, Haste, Segment};
use transport::ways::{Way, Ways};
use transport::{ProcessId, SPAN_LIMIT};

use crate::matching::{Key, Place};
use crate::{members::Members, options::Options};
use crate::{prelude::*, protocol::*, request::*};

pub(crate) use self::{actions::*, doorbell::*, handle::*, lock::*, poll::*, set::*, state::*, tasks::*};
use self::{links::*, seals::*, summons::*};
