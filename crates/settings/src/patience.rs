//! How long silence is borne, the same for the launcher and for the ranks' own connections.

use std::time::Duration;

use crate::HOST_TIMEOUT;

/// The default for those who have asked to go on without a host, and so lose little by a mistake.
const SURVIVORS_PATIENCE: Duration = Duration::from_secs(10);

/// With the time that it takes to notice and to report, this stays under ten seconds.
const WARNING_DELAY: Duration = Duration::from_secs(7);

/// The silence after which a host is given up, in a job that does or does not `survive` that.
pub fn host_timeout(survive: bool) -> Duration {
    if survive && !HOST_TIMEOUT.is_given() { SURVIVORS_PATIENCE } else { HOST_TIMEOUT.seconds() }
}

/// The silence after which a host is named, if it is given up after `timeout`.
pub fn warning_delay(timeout: Duration) -> Duration {
    WARNING_DELAY.min(timeout * 7 / 10)
}
