//! What the end of a rank's process means for the job.

use crate::protocol::{Ending, Fate, Stage};
use crate::system::{Exit, describe_signal};

pub struct Verdict {
    pub status: u8,
    pub fate: Fate,
    /// How it died, if it did.
    pub death: Option<String>,
}

impl Verdict {
    pub fn of(Ending { exit, stage, .. }: Ending) -> Self {
        let (status, death) = match (exit, stage) {
            (Exit::Signal(signal), _) => {
                let hint = if signal == libc::SIGKILL { ", as when memory runs out" } else { "" };
                (128 + signal as u8, Some(format!("was killed by {}{hint}", describe_signal(signal))))
            }
            (Exit::Status(status), Stage::InSession) => {
                (status.max(1), Some(format!("exited with status {status} without calling MPI_Finalize")))
            }
            (Exit::Unseen, Stage::InSession) => (1, Some("ended without calling MPI_Finalize".to_owned())),
            (Exit::Status(status @ 1..), Stage::NeverJoined) => {
                (status, Some(format!("exited with status {status}")))
            }
            (Exit::Status(status), _) => (status, None),
            (Exit::Unseen, _) => (0, None),
        };
        // All that a finalized rank sent still arrives, however its process ends.
        let fate = if death.is_some() && stage != Stage::Finalized { Fate::Failed } else { Fate::Exited };
        Self { status, fate, death }
    }
}
