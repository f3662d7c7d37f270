//! What every rank of `campion run` is told.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub retries: u8,
    pub time_limit: Option<Duration>,
    /// On the collector's host: the commands to run, where their results go, and the terminal if there is one.
    pub pending: OsString,
    pub folder: OsString,
    pub terminal: Option<OsString>,
}
